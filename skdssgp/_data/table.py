"""A view of a matrix that hands over a few rows at a time, and never copies it whole."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._model.features import Column, Naming
from .._utils.memory import chunks
from .._utils.sampling import subsample_indices
from .._utils.typing import Floats, Indices, Mask
from .cells import from_array
from .encoding import encode

# A sample without the hard rows counts as no more than this many rows, or its own length.
_LARGE_SAMPLE = 2**19
# Reductions take this many rows as one, since long rows make them vector work.
_JOINED_ROWS = 32


class Window(NamedTuple):
    """A selection of cells: ``cells[np.ix_(rows, columns)]``, of a contiguous float array.

    If there are ``folds``, the code of a category is raised by its row's fold times its column's
    entry in ``strides``.
    """

    cells: NDArray[Any]
    rows: Indices
    columns: Indices
    folds: NDArray[np.uint8] = np.empty(0, np.uint8)
    strides: Indices = np.empty(0, np.int64)

    @classmethod
    def of(cls, cells: Floats) -> Self:
        """Return all of some cells."""
        return cls(cells, np.arange(cells.shape[0]), np.arange(cells.shape[1]))


@dataclass(frozen=True, eq=False)
class Table:
    """A numeric view of the user's table: column ``c`` is ``matrix[rows, places[c]]``.

    None stands for all rows or columns, in order. The matrix holds the codes of categories, except
    in the ``uncoded`` columns, which hold the categories themselves. If the matrix is a sample,
    ``expansion`` has for each of its rows the number of the user's rows that it stands for,
    and ``has_hard_rows`` says that it was drawn by difficulty.
    """

    matrix: Any
    columns: tuple[Column, ...]
    naming: Naming
    rows: Indices | None = None
    places: Indices | None = None
    uncoded: frozenset[int] = frozenset()
    expansion: Floats | None = None
    has_hard_rows: bool = False

    @property
    def n_rows(self) -> int:
        return int(self.matrix.shape[0]) if self.rows is None else len(self.rows)

    @cached_property
    def n_represented(self) -> int:
        """The number of the user's rows that the rows stand for."""
        if self.expansion is None:
            return self.n_rows
        return round(self.expansion_of(np.arange(self.n_rows)).sum())

    @property
    def n_equivalent(self) -> float:
        """The number of ordinary rows that hold about as much evidence as these.

        A sample favours the most informative rows, so it is worth more than its length, though
        less than the whole table. A large sample gains so only if it has the hard rows.
        """
        geometric_mean = math.sqrt(self.n_rows * self.n_represented)
        if self.has_hard_rows:
            return geometric_mean
        return max(min(geometric_mean, _LARGE_SAMPLE), self.n_rows)

    def expansion_of(self, rows: Indices) -> Floats:
        """Return the number of the user's rows that each of these stands for."""
        return np.ones(len(rows)) if self.expansion is None else self.expansion[self.original(rows)]

    def typical_rows(self, size: int) -> Indices:
        """Return up to ``size`` rows that are like a uniform sample of the user's table."""
        if self.expansion is None:
            return subsample_indices(self.n_rows, size)
        # One row is drawn from each of ``size`` equal stretches of the user's table.
        cumulative = self.expansion_of(np.arange(self.n_rows)).cumsum()
        size = min(size, self.n_rows)
        marks = np.arange(size) + np.random.default_rng(0).random(size)
        return cumulative.searchsorted(marks * (cumulative[-1] / size))

    def original(self, rows: Indices) -> Indices:
        """Return the positions of these rows in the matrix."""
        return rows if self.rows is None else self.rows[rows]

    def take(self, rows: Indices) -> Self:
        """Return a view of some rows."""
        return replace(self, rows=self.original(rows))

    def window(self, rows: Indices, columns: Indices) -> Window:
        """Return some cells for the kernels, without a copy where they can read the matrix."""
        if not self.is_readable_in_place():
            return Window.of(self.cells(rows, columns))
        return Window(self.matrix, self.original(rows), self._places(columns))

    def cells(self, rows: Indices, columns: Indices) -> Floats:
        """Return a float64 copy of some cells, with categories as codes."""
        rows = self.original(rows)
        places = self._places(columns)
        # The dense cases give the same cells, each by the quickest way for its number of columns.
        if sparse.issparse(self.matrix):
            cells = self.matrix[rows][:, places].toarray()
        elif len(places) == 1:
            cells = self.matrix[rows, places[0]][:, None]
        elif 4 * len(places) < self.matrix.shape[1]:
            cells = self.matrix[np.ix_(rows, places)]
        else:
            cells = self.matrix[rows].take(places, axis=1)
        numbers = np.ascontiguousarray(cells, np.float64)
        for k, column in enumerate(columns.tolist()):
            if column in self.uncoded:
                numbers[:, k] = encode(self.columns[column], from_array(cells[:, k], exact=True))
        return numbers

    def extent(self, report: Callable[[int], None]) -> tuple[Floats, Floats, Mask]:
        """Return each column's minimum and maximum, and whether it has a missing value.

        ``report`` is told how many rows have been read.
        """
        width = self.matrix.shape[1]
        low = np.full(width, np.nan)
        high = np.full(width, np.nan)
        missing = np.zeros(width, bool)
        if sparse.issparse(self.matrix):
            matrix = self.matrix if self.rows is None else self.matrix[self.rows]
            values = matrix.data.astype(np.float64)
            has_zero = np.bincount(matrix.indices, minlength=width) < matrix.shape[0]
            low[has_zero] = high[has_zero] = 0
            np.fmin.at(low, matrix.indices, values)
            np.fmax.at(high, matrix.indices, values)
            missing[matrix.indices[np.isnan(values)]] = True
            return low, high, missing
        for chunk in chunks(self.n_rows, width):
            part = np.asarray(self.matrix[chunk if self.rows is None else self.rows[chunk]])
            if part.flags.c_contiguous and len(part) % _JOINED_ROWS == 0:
                part = part.reshape(-1, _JOINED_ROWS * width)
            least = part.min(axis=0)
            most = part.max(axis=0)
            has_nan = np.isnan(least)
            if has_nan.any():
                missing |= has_nan.reshape(-1, width).any(axis=0)
                least = np.fmin.reduce(part)
                most = np.fmax.reduce(part)
            low = np.fmin(low, np.fmin.reduce(least.reshape(-1, width)), dtype=np.float64)
            high = np.fmax(high, np.fmax.reduce(most.reshape(-1, width)), dtype=np.float64)
            report(chunk.stop)
        return low, high, missing

    def _places(self, columns: Indices) -> Indices:
        return columns if self.places is None else self.places[columns]

    def is_readable_in_place(self) -> bool:
        """Return whether the kernels can read the matrix without a copy."""
        matrix = self.matrix
        return (
            not self.uncoded
            and isinstance(matrix, np.ndarray)
            and matrix.dtype in (np.float32, np.float64)
            and matrix.flags.forc
            and matrix.flags.aligned
        )
