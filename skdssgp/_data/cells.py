"""One column's cells, as an array of numbers or as distinct Python objects."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._model.categories import NUMBER_TYPES, is_missing
from .._model.features import MIN_SHARED_ROWS, Kind
from .._utils.typing import Floats
from .temporal import array_seconds, temporal_kind


class Numbers(NamedTuple):
    """A column as float64, with NaN for missing cells."""

    values: Floats
    kind: Kind


class Distinct(NamedTuple):
    """A dictionary-encoded column: cell ``i`` is ``values[codes[i]]``, or missing for code -1."""

    codes: NDArray[np.intp]
    values: list[Any]

    @classmethod
    def of(cls, codes: NDArray[np.intp], values: Sequence[Any]) -> "Distinct":
        """Return the cells ``values[codes]``, with the code -1 for those whose value is missing."""
        is_present = np.array([type(v) is str or not is_missing(v) for v in values], bool)
        if not is_present.all():
            new_codes = np.where(is_present, is_present.cumsum() - 1, -1)
            codes = np.append(new_codes, -1)[codes]
        return cls(codes, list(compress(values, is_present)))

    def with_common(self, values: Sequence[Any]) -> "Distinct":
        """Return these cells, followed by enough copies of each value to keep it as a category."""
        added = len(self.values) + np.arange(len(values)).repeat(MIN_SHARED_ROWS)
        return Distinct(np.append(self.codes, added), [*self.values, *values])

    def counts(self) -> NDArray[np.intp]:
        """Return the number of cells that have each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def mapped(self, numbers: Iterable[float]) -> Floats:
        """Return a number for each cell, given one for each value; NaN where it is missing."""
        return np.array([*numbers, np.nan], np.float64)[self.codes]


Cells = Numbers | Distinct

# Integers below this are counted, which is several times faster than sorting them.
_MAX_COUNTED = 2**10


def unmasked(values: Any) -> Any:
    """Return a masked array with NaN or None in its masked cells, and anything else as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    # Objects keep large integers exact.
    gap: Any = np.nan if values.dtype.kind == "f" else None
    return np.where(values.mask, gap, values.data) if np.ma.is_masked(values) else values.data


def from_objects(objects: list[Any]) -> Distinct:
    """Return the cells of a list of Python objects."""
    try:
        code_of = {value: code for code, value in enumerate(dict.fromkeys(objects))}
    except TypeError:
        # Unhashable cells, such as the dicts in which Arrow gives intervals, are compared as text.
        texts = list(map(repr, objects))
        by_text = dict(zip(texts, objects, strict=True))
        return Distinct.of(from_objects(texts).codes, list(by_text.values()))
    codes = np.fromiter(map(code_of.__getitem__, objects), np.intp, len(objects))
    return Distinct.of(codes, list(code_of))


def from_array(array: NDArray[Any], exact: bool) -> Cells:
    """Return the cells of an array. With ``exact``, numbers keep their type and precision."""
    kind = array.dtype.kind
    if kind not in "biufmM":
        objects = array.tolist()
        if exact or not set(map(type, objects)) <= {float, int}:
            return from_objects(objects)
        return Numbers(np.array(objects, np.float64), Kind.NUMBER)
    if exact and kind in "biu" and len(array) and 0 <= array.min() <= array.max() < _MAX_COUNTED:
        integers = array.astype(np.intp)
        is_present = np.bincount(integers) > 0
        values = np.flatnonzero(is_present).astype(array.dtype)
        return Distinct((is_present.cumsum() - 1)[integers], list(values))
    if exact:
        values, codes = np.unique(array, return_inverse=True)
        return Distinct.of(codes, list(values))
    if kind in "mM":
        return Numbers(array_seconds(array), Kind.DURATION if kind == "m" else Kind.DATE)
    return Numbers(np.asarray(array, np.float64), Kind.BOOLEAN if kind == "b" else Kind.NUMBER)


def kind_of(name: str, value: Any) -> Kind:
    """Return the kind of a cell of the column ``name``, or raise if it cannot be read."""
    if isinstance(value, str | bytes) or _is_interval(value):
        return Kind.TEXT
    if kind := temporal_kind(name, value):
        return kind
    if isinstance(value, NUMBER_TYPES):
        return Kind.BOOLEAN if isinstance(value, bool | np.bool_) else Kind.NUMBER
    if isinstance(value, complex | np.complexfloating):
        raise ValueError(f"Complex data not supported, in column {name!r}.")
    try:
        float(value)
    except TypeError as error:
        raise TypeError(f"Column {name!r} holds neither numbers nor text: {error}") from None
    return Kind.NUMBER


def _is_interval(value: Any) -> bool:
    """Return whether a cell is an interval of ``pandas.cut``, or Arrow's dict for one."""
    if isinstance(value, dict):
        return list(value) == ["left", "right"]
    return type(value).__name__ == "Interval"
