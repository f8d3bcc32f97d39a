"""One interface to arrays, lists, sparse matrices and data frames."""

from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._utils.typing import Indices
from .cells import Cells, Text, from_distinct, from_objects, is_missing, refuse_dates


@dataclass(frozen=True, eq=False)
class Source:
    """The user's table as it was given: a 2D array, a CSR matrix or a narwhals frame."""

    data: Any
    names: tuple[str, ...]
    named: bool

    @property
    def n_rows(self) -> int:
        return int(self.data.shape[0])

    @property
    def is_numeric_matrix(self) -> bool:
        return not isinstance(self.data, nw.DataFrame) and self.data.dtype.kind in "biuf"

    def has_category_type(self, column: int) -> bool:
        """Return whether a column has a categorical dtype."""
        if not isinstance(self.data, nw.DataFrame):
            return False
        return self._series(column).dtype in (nw.Categorical, nw.Enum)

    def is_boolean(self, column: int) -> bool:
        """Return whether a column holds booleans."""
        if self.is_numeric_matrix:
            return bool(self.data.dtype == bool)
        if not isinstance(self.data, nw.DataFrame):
            cells = self.data[:, column]
        elif (series := self._series(column)).dtype != nw.Object:
            return bool(series.dtype == nw.Boolean)
        else:
            cells = series.to_numpy()
        return isinstance(next(filterfalse(is_missing, cells), None), bool | np.bool_)

    def cells(self, column: int, rows: Indices | None = None) -> Cells:
        """Return the given rows of a column, or all of them."""
        name = self.names[column]
        if isinstance(self.data, nw.DataFrame):
            series = self._series(column)
            return _series_cells(name, series if rows is None else series[rows])
        which = slice(None) if rows is None else rows
        if sparse.issparse(self.data):
            return np.asarray(self.data[:, [column]].toarray()[which, 0], np.float64)
        if self.is_numeric_matrix:
            return np.asarray(self.data[which, column], np.float64)
        return from_objects(name, self.data[which, column].tolist())

    def objects(self, rows: Indices) -> NDArray[Any]:
        """Return a copy of some rows: floats if all are numbers, else floats, text and None."""
        if self.is_numeric_matrix:
            part = self.data[rows]
            return np.asarray(part.toarray() if sparse.issparse(part) else part, np.float64)
        columns = [self.cells(column, rows) for column in range(len(self.names))]
        return np.column_stack(
            [np.array([*c.values, None])[c.codes] if isinstance(c, Text) else c for c in columns]
        )

    @cached_property
    def _labels(self) -> list[Any]:
        """The frame's column labels, cached because a frame lists them anew each time."""
        return self.data.columns

    def _series(self, column: int) -> Any:
        return self.data.get_column(self._labels[column])


def _series_cells(name: str, series: Any) -> Cells:
    dtype = series.dtype
    if dtype.is_temporal():
        raise refuse_dates(name)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    label = dtype in (nw.Categorical, nw.Enum)
    if series.implementation.is_pandas() and (label or dtype == nw.String):
        codes, values = series.to_native().factorize()  # many times faster than a dict
        return from_distinct(name, codes, values.tolist(), label)
    return from_objects(name, series.to_list(), label)


def _as_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind in "biuf" else None, X.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("The rows of X differ in length.") from None
    # NumPy turns the numbers in a list into text if any cell is text.
    return np.asarray(X, object) if array.dtype.kind in "SU" and array is not X else array


def open_source(X: Any) -> Source:
    """Check the shape and type of ``X``, and return it as a `Source`."""
    data: Any = X if isinstance(X, np.ndarray) else nw.from_native(X, pass_through=True)
    if isinstance(data, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first, or feed its chunks to partial_fit.")
    named = isinstance(data, nw.DataFrame) and any(isinstance(name, str) for name in data.columns)
    if not isinstance(data, nw.DataFrame):
        data = X if sparse.issparse(X) else _as_array(X)
        if data.ndim != 2:
            raise ValueError(
                f"Expected a 2D table, got {data.ndim}D input instead. Reshape your data with "
                "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
            )
        if data.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        if data.dtype.kind in "mM":
            raise refuse_dates("x0")
        if sparse.issparse(data):
            data = data.tocsr()
            if not data.has_canonical_format:
                data = data.copy()
                data.sum_duplicates()
    for size, noun in zip(data.shape, ("sample(s)", "feature(s)"), strict=True):
        if not size:
            raise ValueError(
                f"X has 0 {noun} (shape={tuple(data.shape)}) while a minimum of 1 is required."
            )
    names = map(str, data.columns) if named else (f"x{k}" for k in range(data.shape[1]))
    return Source(data, tuple(names), named)
