"""Packing the data and the feature definitions into flat arrays for numba."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data import Table, Window
from ..._kernels.lanes import WIDTH
from ..._kernels.layout import CATEGORY, FEATURE, MISSING, NUMERIC, FlatCells
from ..._kernels.loading import load_features
from ..._model.features import CategoryFeature, Feature, MissingFeature, NumericFeature
from ..._utils.typing import Floats32, Indices


def _read_only(cells: NDArray[Any]) -> NDArray[Any]:
    """Return a flat, read-only view, so that memory maps need no second compilation."""
    flat = np.asarray(cells).ravel(order="K")
    flat.flags.writeable = False
    return flat


# The kernels take an array of each precision, of which one is empty.
_NO_FLOAT32 = _read_only(np.empty(0, np.float32))
_NO_FLOAT64 = _read_only(np.empty(0))


def flatten(window: Window) -> FlatCells:
    """Return a window as a flat array with the offsets of its rows and columns."""
    cells, rows, columns, folds, strides = window
    flat = _read_only(cells)
    # Multiplying by 1 makes a contiguous, writable copy, so that the kernels see one signature.
    if cells.flags.c_contiguous:
        offsets = rows * cells.shape[1], columns * 1
    else:
        offsets = rows * 1, columns * cells.shape[0]
    if flat.dtype == np.float32:
        return FlatCells(flat, _NO_FLOAT64, *offsets, folds, strides)
    return FlatCells(_NO_FLOAT32, flat, *offsets, folds, strides)


class PackedFeatures:
    """Feature definitions as the record array and lookup table that the kernels read."""

    def __init__(self, features: Sequence[Feature]) -> None:
        records: list[tuple[float, ...]] = []
        lookups = [np.empty(0)]
        n_values = 0
        # The fields of `FEATURE` are kind, first, count, fill, low, high, centre and scale.
        for feature in features:
            match feature:
                case NumericFeature(_, fill, low, high, centre, scale):
                    records.append((NUMERIC, 0, 0, fill, low, high, centre, scale))
                case CategoryFeature(_, values, missing, unseen):
                    records.append((CATEGORY, n_values, len(values), missing, 0, 0, unseen, 1))
                    lookups.append(feature.lookup)
                    n_values += len(values)
                case MissingFeature():
                    records.append((MISSING, 0, 0, feature.missing, 0, 0, feature.present, 1))
        self.features = np.array(records, FEATURE)
        self.lookup = np.concatenate(lookups)
        self.columns = np.array([feature.column for feature in features], np.int64)

    def values(self, table: Table, rows: Indices, n_spare: int = 0) -> Floats32:
        """Return the features by feature and row, and after them room for ``n_spare`` more."""
        padded = np.append(rows, rows[-1:].repeat(-len(rows) % WIDTH))
        values = np.empty((len(self.columns) + n_spare, len(padded)), np.float32)
        cells = flatten(table.window(padded, self.columns))
        loaded = values[: len(self.columns)]
        load_features(cells, self.features, self.lookup, loaded, np.zeros(WIDTH))
        return values[:, : len(rows)]
