"""One interface to arrays, lists, sparse matrices and data frames."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._model.categories import FLOAT64_INTEGERS
from .._model.features import Kind, Naming
from .._utils.typing import Indices
from .._utils.warnings import listing
from .cells import Cells, Distinct, Numbers, from_array


@dataclass(frozen=True, eq=False)
class Source:
    """The user's table as it was given: a 2D array, a CSR matrix or a narwhals frame.

    Column ``k`` is column ``places[k]`` of ``data``; with None they are the same.
    """

    data: Any
    names: tuple[str, ...]
    naming: Naming
    places: tuple[int, ...] | None = None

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

    def cells(self, column: int, rows: Indices | None = None, exact: bool = False) -> Cells:
        """Return the given rows of a column, or all of them.

        With ``exact`` they are `Distinct` objects, so that no category is rounded to a float.
        """
        if isinstance(self.data, nw.DataFrame):
            series = self._series(column)
            return _series_cells(series if rows is None else series[rows], exact)
        which, place = slice(None) if rows is None else rows, self._place(column)
        if sparse.issparse(self.data):
            return from_array(self.data[:, [place]].toarray()[which, 0], exact)
        return from_array(self.data[which, place], exact)

    def native_rows(self, rows: Indices) -> Any:
        """Return some rows as the user would pass them: of a frame or matrix, or else as dicts."""
        part = self.data[rows]
        if isinstance(part, nw.DataFrame):
            return part.to_native()
        part = part if self.places is None else part[:, list(self.places)]
        if self.naming is Naming.NAMES:
            return [
                dict(zip(self.names, row, strict=True))
                for row in (part.toarray() if sparse.issparse(part) else part)
            ]
        return part

    def dense(self, rows: Indices) -> NDArray[Any]:
        """Return a copy of some rows of a numeric matrix."""
        part = self.data[rows]
        return part.toarray() if sparse.issparse(part) else np.asarray(part)

    @cached_property
    def _labels(self) -> list[Any]:
        """The frame's column labels, cached because a frame lists them anew each time."""
        return self.data.columns

    def _place(self, column: int) -> int:
        return column if self.places is None else self.places[column]

    def _series(self, column: int) -> Any:
        return self.data.get_column(self._labels[self._place(column)])


def _series_cells(series: Any, exact: bool) -> Cells:
    dtype = series.dtype
    # Casting a decimal to a float does not give the nearest one in every library.
    if dtype == nw.Boolean or (dtype.is_numeric() and dtype not in (nw.Decimal, nw.Int128)):
        if not exact:
            kind = Kind.BOOLEAN if dtype == nw.Boolean else Kind.NUMBER
            return Numbers(np.asarray(series.cast(nw.Float64).to_numpy(), np.float64), kind)
        # With missing cells, the libraries would give integers as floats.
        present: Any = from_array(series.drop_nulls().to_numpy(), exact)
        codes = np.full(len(series), -1)
        codes[~series.is_null().to_numpy()] = present.codes
        return Distinct(codes, present.values)
    if dtype in (nw.Datetime, nw.Date, nw.Duration) and not exact:
        is_zoned = bool(getattr(dtype, "time_zone", None))
        naive = (
            series.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if is_zoned else series
        )
        if (array := naive.to_numpy()).dtype.kind in "mM":
            cells: Any = from_array(array, exact)
            return cells._replace(kind=Kind.ZONED) if is_zoned else cells
    if series.implementation.is_pandas() and dtype in (nw.Categorical, nw.Enum, nw.String):
        codes, values = series.to_native().factorize()  # many times faster than a dict
        return Distinct.of(codes, values.tolist())
    return from_array(np.fromiter(series.to_list(), object, len(series)), exact)


def _from_records(records: Sequence[Any]) -> Source:
    """Return the table of a list of dicts. A key that a row lacks is a missing cell."""
    if not all(isinstance(record, Mapping) for record in records):
        raise ValueError("Some rows of X are dicts and some are not.")
    labels = list(dict.fromkeys(label for record in records for label in record))
    cells = (record.get(label) for record in records for label in labels)
    return _labelled(np.fromiter(cells, object).reshape(len(records), len(labels)), labels)


def _labelled(data: Any, labels: Sequence[Any]) -> Source:
    names = tuple(map(label_text, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has more than one column named {listing(repeated)}.")
    if all(not isinstance(x, str) and names[k] == str(k) for k, x in enumerate(labels)):
        return Source(data, default_names(len(labels)), Naming.POSITIONS)
    return Source(data, names, Naming.NAMES)


def label_text(label: Any) -> str:
    """Return a column's label as its name, which is the one that pandas gives it in SQL."""
    if isinstance(label, tuple):
        return str(tuple(part.item() if isinstance(part, np.generic) else part for part in label))
    return str(label)


def default_names(n_columns: int) -> tuple[str, ...]:
    """Return the names of columns that the user has not named."""
    return tuple(f"x{k}" for k in range(n_columns))


def _as_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        # Objects keep large integers exact.
        mask, gap = np.ma.getmaskarray(X), np.nan if X.dtype.kind == "f" else None
        return np.where(mask, gap, X.data) if mask.any() else X.data  # type: ignore[arg-type]
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("The rows of X differ in length.") from None
    # In a list, NumPy turns numbers into text beside text, and rounds integers beside floats.
    is_lossy = isinstance(X, list | tuple) and (
        array.dtype.kind in "SU"
        or (array.dtype.kind == "f" and (np.abs(array) >= np.float64(FLOAT64_INTEGERS)).any())
    )
    return np.asarray(X, object) if is_lossy else array


def open_source(X: Any) -> Source:
    """Check the shape and type of ``X``, and return it as a `Source`."""
    if isinstance(X, list | tuple) and (not X or isinstance(X[0], Mapping)):
        return _from_records(X)
    if (arrow := sys.modules.get("pyarrow")) and isinstance(X, arrow.RecordBatch):
        X = arrow.table(X)
    data: Any = X if isinstance(X, np.ndarray) else nw.from_native(X, pass_through=True)
    if isinstance(data, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first, or feed its chunks to partial_fit.")
    if isinstance(data, nw.DataFrame):
        return _labelled(data, data.columns)
    data = X if sparse.issparse(X) else _as_array(X)
    if data.ndim != 2:
        raise ValueError(
            f"Expected a 2D table, got {data.ndim}D input instead. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if data.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if sparse.issparse(data):
        data = data.tocsr()
        if not data.has_canonical_format:
            data = data.copy()
            data.sum_duplicates()
    return Source(data, default_names(data.shape[1]), Naming.NONE)


def open_training_source(X: Any) -> Source:
    """Return ``X`` as a `Source`, or raise if it has no rows or no columns."""
    source = open_source(X)
    shape = source.n_rows, len(source.names)
    for size, noun in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if not size:
            raise ValueError(f"X has 0 {noun} (shape={shape}) while a minimum of 1 is required.")
    return source
