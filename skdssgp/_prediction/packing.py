"""The door through which a table's cells reach the kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data import Window
from .._kernels.layout import CATEGORY, FEATURE, MISSING, NUMERIC, FlatCells
from .._model.features import CategoryFeature, Feature, MissingFeature


def _read_only(cells: NDArray[Any]) -> NDArray[Any]:
    """A flat view. Always read-only, so that memory maps need no second compilation."""
    flat = np.asarray(cells).ravel(order="K")
    flat.flags.writeable = False
    return flat


_NO_SINGLES, _NO_DOUBLES = _read_only(np.empty(0, np.float32)), _read_only(np.empty(0))


def flatten(window: Window) -> FlatCells:
    cells, rows, columns = window
    flat = _read_only(cells)
    if cells.flags.c_contiguous:
        offsets = rows * cells.shape[1], columns * 1
    else:
        offsets = rows * 1, columns * cells.shape[0]
    if flat.dtype == np.float32:
        return FlatCells(flat, _NO_DOUBLES, *offsets)
    return FlatCells(_NO_SINGLES, flat, *offsets)


def aligned_zeros(size: int, dtype: type[np.floating]) -> NDArray[Any]:
    """Starts on a cache line; a vector that straddles two takes twice as long to move."""
    spare = np.zeros(size + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size]


class Inputs:
    """Features in the form that the kernels read."""

    def __init__(self, features: Sequence[Feature]) -> None:
        records: list[tuple[float, ...]] = []
        lookup: list[float] = []
        for f in features:
            if isinstance(f, CategoryFeature):
                records.append((CATEGORY, len(lookup), len(f.values), f.missing, 0, 0, f.unseen, 1))
                lookup += f.values
            elif isinstance(f, MissingFeature):
                records.append((MISSING, 0, 0, 0, 0, 0, 0, 1))
            else:
                records.append((NUMERIC, 0, 0, f.fill, f.low, f.high, f.centre, f.scale))
        self.features = np.array(records, FEATURE)
        self.lookup = np.array(lookup, np.float64)
        self.columns = np.array([f.column for f in features], np.int64)
