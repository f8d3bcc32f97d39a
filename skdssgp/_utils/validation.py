"""Checks on parameters, with errors that name the parameter and what it may be.

They also run on each visit that a strategy yields, where scikit-learn's ``check_scalar`` would be
eight times slower.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

_INTEGERS = (int, np.integer)
_NUMBERS = (float, int, np.floating, np.integer)


def is_list(value: Any) -> bool:
    """Return whether a value is a collection of items, other than a text or a dict."""
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> None:
    """Raise unless the value is an integer from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, _INTEGERS) or not low <= value <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {bounds}; got {value!r}.")


def check_number(name: str, value: Any, low: float, high: float, *, strict: bool = False) -> None:
    """Raise unless the value is a number within the bounds, which ``strict`` excludes."""
    number = value if isinstance(value, _NUMBERS) and not isinstance(value, bool) else math.nan
    if not (low < number < high if strict else low <= number <= high):
        interval = f"({low}, {high})" if strict else f"[{low}, {high}]"
        raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def check_option(name: str, value: Any, options: Collection[str]) -> None:
    """Raise unless the value is one of the options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    """Raise unless the value is a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def checked_names(name: str, value: Any) -> list[str]:
    """Return one name, a sequence of names or None as a list, and raise for anything else."""
    if value is None:
        return []
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str) and item for item in names):
        raise ValueError(f"{name} must be a name or a sequence of names; got {value!r}.")
    return names
