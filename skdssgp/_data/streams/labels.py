"""Labels, weights and groups that are given as the names of columns."""

from typing import Any

from ..._model.features import Naming
from ..._utils.warnings import listing
from .. import Source


def check_by_row(source: Source, parameter: str, value: Any, is_lazy: bool) -> None:
    """Raise if a parameter that has a value for each row is a wrong name, or must be a name."""
    if not isinstance(value, str):
        if is_lazy and (value is not None or parameter == "y"):
            raise ValueError(
                f"X is a lazy table, so {parameter} must be the name of one of its columns; "
                f"got {type(value).__name__}."
            )
    elif source.naming is not Naming.NAMES:
        raise ValueError(f"{parameter} is {value!r:.80}, but the columns of X have no names.")
    elif value not in source.names:
        raise ValueError(
            f"{parameter} is {value!r:.80}, which is not among the columns of X: "
            f"{listing(source.names)}."
        )


def named_columns(
    source: Source, y: Any, sample_weight: Any, groups: Any = None, is_lazy: bool = False
) -> list[str]:
    """Return those of the arguments that are names, or raise if they are wrong."""
    for parameter, value in ("y", y), ("sample_weight", sample_weight), ("groups", groups):
        check_by_row(source, parameter, value, is_lazy)
    return list(
        dict.fromkeys(value for value in (y, sample_weight, groups) if isinstance(value, str))
    )


def split_off(source: Source, *given: Any) -> tuple[Any, ...]:
    """Return the features' columns, and then the labels, weights and any groups, for names."""
    others = source.without([*named_columns(source, *given), *source.index_names])
    return others, *(source.values(own) if isinstance(own, str) else own for own in given)
