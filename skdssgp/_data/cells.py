"""One column's cells, as numbers or as text, whatever Python objects they came as."""

import datetime
import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.typing import Floats

_DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_NUMBERS = (numbers.Real, np.bool_, Decimal)


class Text(NamedTuple):
    """A dictionary-encoded column: cell ``i`` is ``values[codes[i]]``, or missing for code -1."""

    codes: NDArray[np.intp]
    values: list[str]


Cells = Floats | Text


def is_missing(value: Any) -> bool:
    """Return whether a cell is None, NaN, ``pd.NA`` or ``pd.NaT``."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def refuse_dates(name: str) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or durations. Turn it into numbers first, such as days "
        "since a fixed date or the day of the week, or drop it."
    )


def spelling(value: Any) -> str:
    """Return a cell as text. A whole number is spelt alike as an integer and as a float."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def from_distinct(name: str, codes: NDArray[np.intp], values: Sequence[Any], label: bool) -> Cells:
    """Return the cells ``values[codes]``. With ``label``, any object may be a category."""
    present = [value for value in values if not is_missing(value)]
    is_text = any(isinstance(value, str | bytes) for value in present)
    for value in present:
        if isinstance(value, (str, bytes, *_NUMBERS)) and not isinstance(value, _DATES):
            continue
        if label:
            is_text = True
        elif isinstance(value, _DATES):
            raise refuse_dates(name)
        elif isinstance(value, numbers.Complex):
            raise ValueError(f"Complex data not supported, in column {name!r}.")
        else:
            _as_number(name, value)
    if not is_text:
        return np.array([*(np.nan if is_missing(v) else float(v) for v in values), np.nan])[codes]
    places: dict[str, int] = {}
    moved = [-1 if is_missing(v) else places.setdefault(spelling(v), len(places)) for v in values]
    return Text(np.array([*moved, -1], np.intp)[codes], list(places))


def from_objects(name: str, objects: list[Any], label: bool = False) -> Cells:
    """Return the cells of a list of Python objects."""
    if set(map(type, objects)) <= {float, int, bool}:
        return np.array(objects, np.float64)
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(objects))}
    except TypeError:  # unhashable cells, which from_distinct names
        return from_distinct(name, np.arange(len(objects)), objects, label)
    codes = np.fromiter(map(places.__getitem__, objects), np.intp, len(objects))
    return from_distinct(name, codes, list(places), label)


def _as_number(name: str, value: Any) -> float:
    try:
        return float(value)
    except TypeError as error:
        raise TypeError(f"Column {name!r} holds neither numbers nor text: {error}") from None
