"""A view of a matrix that hands over a few rows at a time, and never copies it whole."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._model.features import Column

Indices = NDArray[np.int64]


class Window(NamedTuple):
    """The wanted cells are ``cells[np.ix_(rows, columns)]``, of a contiguous float array."""

    cells: NDArray[Any]
    rows: Indices
    columns: Indices


def chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Successive runs of rows, short enough to be converted at once and for Ctrl-C to be seen."""
    size = min(max(2**21 // max(n_columns, 1), 1024), 2**15)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def category_codes(values: NDArray[Any], categories: NDArray[np.float64]) -> NDArray[np.float64]:
    """The place of each number among the sorted categories, -1 if it has none, NaN for NaN."""
    places = categories.searchsorted(values)
    known = np.append(categories, np.nan)[places] == values
    return np.where(known, places, np.where(np.isnan(values), np.nan, -1))


@dataclass(frozen=True, eq=False)
class Table:
    """Column ``c`` is ``matrix[rows, places[c]]``; None stands for all, in order.

    The matrix holds the codes of categories, except in the ``uncoded`` columns, which hold the
    categories themselves. In a column with a stride, a code is moved by that much for each of
    the row's ``folds``, so that each fold can look up its own values.
    """

    matrix: Any
    columns: tuple[Column, ...]
    named: bool
    rows: Indices | None = None
    places: Indices | None = None
    uncoded: Mapping[int, NDArray[np.float64]] = field(default_factory=dict)
    strides: Mapping[int, int] = field(default_factory=dict)
    folds: NDArray[np.uint8] | None = None

    @property
    def n_rows(self) -> int:
        return int(self.matrix.shape[0]) if self.rows is None else len(self.rows)

    def original(self, rows: Indices) -> Indices:
        """Where these rows are in the user's data."""
        return rows if self.rows is None else self.rows[rows]

    def take(self, rows: Indices) -> "Table":
        folds = None if self.folds is None else self.folds[rows]
        return replace(self, rows=self.original(rows), folds=folds)

    def window(self, rows: Indices, columns: Indices) -> Window:
        matrix = self.matrix
        if self.uncoded or self.strides or not _is_readable(matrix):
            return Window(self.cells(rows, columns), np.arange(len(rows)), np.arange(len(columns)))
        return Window(matrix, self.original(rows), self._places(columns))

    def cells(self, rows: Indices, columns: Indices) -> NDArray[np.float64]:
        """A copy of some cells."""
        own, places = self.original(rows), self._places(columns)
        if sparse.issparse(self.matrix):
            cells = self.matrix[own][:, places].toarray()
        elif 4 * len(places) < self.matrix.shape[1]:
            cells = self.matrix[np.ix_(own, places)]
        else:
            cells = self.matrix[own].take(places, axis=1)
        cells = np.ascontiguousarray(cells, np.float64)
        for k, column in enumerate(columns.tolist()):
            if column in self.uncoded:
                cells[:, k] = category_codes(cells[:, k], self.uncoded[column])
            if column in self.strides and self.folds is not None:
                cells[:, k] += (cells[:, k] >= 0) * self.folds[rows] * float(self.strides[column])
        return cells

    def extent(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """The least and the greatest value in each column of the matrix, and if any is missing."""
        width = self.matrix.shape[1]
        low, high, missing = np.full(width, np.nan), np.full(width, np.nan), np.zeros(width, bool)
        if sparse.issparse(self.matrix):
            own = self.matrix if self.rows is None else self.matrix[self.rows]
            values = own.data.astype(np.float64)
            has_zero = np.bincount(own.indices, minlength=width) < own.shape[0]
            low[has_zero] = high[has_zero] = 0
            np.fmin.at(low, own.indices, values)
            np.fmax.at(high, own.indices, values)
            missing[own.indices[np.isnan(values)]] = True
            return low, high, missing
        for chunk in chunks(self.n_rows, width):
            part = np.asarray(self.matrix[chunk if self.rows is None else self.rows[chunk]])
            if part.flags.c_contiguous and len(part) % 32 == 0:
                part = part.reshape(-1, 32 * width)  # long rows make the reductions vector work
            least, most = part.min(axis=0), part.max(axis=0)
            if (gaps := np.isnan(least)).any():
                missing |= gaps.reshape(-1, width).any(axis=0)
                least, most = np.fmin.reduce(part), np.fmax.reduce(part)
            low = np.fmin(low, np.fmin.reduce(least.reshape(-1, width)), dtype=np.float64)
            high = np.fmax(high, np.fmax.reduce(most.reshape(-1, width)), dtype=np.float64)
        return low, high, missing

    def _places(self, columns: Indices) -> Indices:
        return columns if self.places is None else self.places[columns]


def _is_readable(matrix: Any) -> bool:
    """Whether the kernels can read it where it is."""
    return (
        isinstance(matrix, np.ndarray)
        and matrix.dtype in (np.float32, np.float64)
        and matrix.flags.forc
        and matrix.flags.aligned
    )
