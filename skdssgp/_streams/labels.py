"""Labels and weights that are given as the names of columns."""

from typing import Any

from .._data import Source
from .._model.features import Naming
from .._utils.warnings import listing


def named_columns(source: Source, y: Any, sample_weight: Any, is_lazy: bool = False) -> list[str]:
    """Return those of ``y`` and ``sample_weight`` that are names, or raise if they are wrong."""
    for parameter, value in ("y", y), ("sample_weight", sample_weight):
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
    return list(dict.fromkeys(value for value in (y, sample_weight) if isinstance(value, str)))


def split_off(source: Source, y: Any, sample_weight: Any) -> tuple[Source, Any, Any]:
    """Return the other columns, and the labels and weights in place of any names."""
    others = source.without(named_columns(source, y, sample_weight))
    y, sample_weight = (source.values(v) if isinstance(v, str) else v for v in (y, sample_weight))
    return others, y, sample_weight
