"""Labels, weights and groups that are given as the names of columns."""

from typing import Any

from ..._model.features import Naming
from ..._utils.warnings import listing
from .. import Source


def check_row_parameter(source: Source, parameter: str, value: Any, is_lazy: bool) -> None:
    """Check a parameter, such as ``y``, that has a value for each row or names a column.

    A name must be among the source's columns, and a lazy table takes only names.
    """
    if isinstance(value, str):
        if source.naming is not Naming.NAMES:
            raise ValueError(f"{parameter} is {value!r:.80}, but the columns of X have no names.")
        if value not in source.names:
            raise ValueError(
                f"{parameter} is {value!r:.80}, which is not among the columns of X: "
                f"{listing(source.names)}."
            )
    elif is_lazy and (value is not None or parameter == "y"):
        raise ValueError(
            f"X is a lazy table, so {parameter} must be the name of one of its columns; "
            f"got {type(value).__name__}."
        )


def named_columns(
    source: Source, y: Any, sample_weight: Any, groups: Any = None, is_lazy: bool = False
) -> list[str]:
    """Return the columns that the labels, weights and groups name, or raise if one is wrong."""
    given = {"y": y, "sample_weight": sample_weight, "groups": groups}
    for parameter, value in given.items():
        check_row_parameter(source, parameter, value, is_lazy)
    return [value for value in given.values() if isinstance(value, str)]


def split_features(source: Source, *given: Any) -> tuple[Any, ...]:
    """Return the source of the features, and then the ``given`` labels, weights and any groups.

    Each of those that is the name of a column is replaced by that column's values.
    """
    features = source.without([*named_columns(source, *given), *source.index_names])
    return features, *(source.values(value) if isinstance(value, str) else value for value in given)
