"""One interface to arrays, lists, sparse matrices and data frames."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._model.categories import FLOAT64_INTEGERS
from .._model.features import Naming
from .._utils.optional import is_instance
from .._utils.typing import Indices
from .._utils.warnings import listing
from .cells import Cells, Distinct, unmasked
from .series import distinct_cells, ordered_categories, series_cells

# What pyarrow calls the column that holds a pandas index without a name.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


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
    def is_frame(self) -> bool:
        return isinstance(self.data, nw.DataFrame)

    @property
    def is_numeric_matrix(self) -> bool:
        return not self.is_frame and self.data.dtype.kind in "biuf"

    def place(self, column: int) -> int:
        """Return where a column is in ``data``."""
        return column if self.places is None else self.places[column]

    @property
    def index_names(self) -> list[str]:
        """The columns that hold a pandas index, as after it was stored in Parquet."""
        if not self.is_frame:
            return []
        listed = []
        if self.data.implementation.is_pyarrow():
            metadata = self.data.to_native().schema.pandas_metadata or {}
            listed = metadata.get("index_columns", [])
        return [name for name in self.names if name in listed or _UNNAMED_INDEX.fullmatch(name)]

    def has_category_type(self, column: int) -> bool:
        """Return whether a column has a categorical dtype."""
        return self.is_frame and self.series(column).dtype in (nw.Categorical, nw.Enum)

    def ordered_categories(self, column: int) -> list[Any]:
        """Return the categories of a column's dtype from the lowest up, if it has an order."""
        return ordered_categories(self.series(column)) if self.is_frame else []

    def has_text_type(self, column: int) -> bool:
        """Return whether a column's dtype is one that may hold text."""
        if self.is_frame:
            return self.series(column).dtype in (nw.String, nw.Object)
        return not self.is_numeric_matrix

    def series(self, column: int, rows: Indices | None = None) -> Any:
        """Return the given rows of a column, or all of them, as a narwhals series or an array."""
        place = self.place(column)
        if self.is_frame:
            series = self.data.get_column(self._labels[place])
        elif sparse.issparse(self.data):
            series = self.data[:, [place]].toarray()[:, 0]
        else:
            series = self.data[:, place]
        return series if rows is None else series[rows]

    def cells(self, column: int, rows: Indices | None = None, exact: bool = False) -> Cells:
        """Return the cells of `series`. With ``exact`` they are as `distinct` gives them."""
        return series_cells(self.series(column, rows), exact)

    def distinct(self, column: int, rows: Indices | None) -> Distinct:
        """Return the cells of `series`, with no category rounded to a float."""
        return distinct_cells(self.series(column, rows))

    def take(self, rows: Indices | slice) -> Self:
        """Return the source of some rows."""
        return replace(self, data=self.data[rows])

    def without(self, names: Collection[str]) -> "Source":
        """Return the source of the other columns, without a copy."""
        if not names:
            return self
        places = tuple(self.place(k) for k, name in enumerate(self.names) if name not in names)
        labels = self._labels if self.is_frame else self.names
        return replace(_labelled(self.data, [labels[place] for place in places]), places=places)

    def values(self, name: str) -> Any:
        """Return a named column as the user would pass it: a native series, or a list."""
        series = self.series(self.names.index(name))
        return series.to_native() if self.is_frame else series.tolist()

    def native_rows(self, rows: Indices) -> Any:
        """Return some rows as the user would pass them: of a frame or matrix, or else as dicts."""
        part = self.data[rows]
        if self.places is not None:
            part = part[:, list(self.places)]
        if self.is_frame:
            return part.to_native()
        if self.naming is Naming.NAMES:
            return [dict(zip(self.names, row, strict=True)) for row in dense(part)]
        return part

    @cached_property
    def _labels(self) -> list[Any]:
        """The frame's column labels, cached because a frame lists them anew each time."""
        return self.data.columns


def dense(matrix: Any) -> NDArray[Any]:
    """Return a sparse matrix as an array, and an array as it is."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _from_records(records: Sequence[Any]) -> Source:
    """Return the table of a list of dicts. A key that a row lacks is a missing cell."""
    if not all(isinstance(record, Mapping) for record in records):
        raise ValueError("Some rows of X are dicts and some are not.")
    labels = list(dict.fromkeys(label for record in records for label in record))
    cells = (record.get(label) for record in records for label in labels)
    return _labelled(np.fromiter(cells, object).reshape(len(records), len(labels)), labels)


def _labelled(data: Any, labels: Sequence[Any]) -> Source:
    """Return the source of a table with column labels, which may be the default 0, 1, 2..."""
    names = tuple(map(label_text, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has more than one column named {listing(repeated)}.")
    if all(not isinstance(label, str) and names[k] == str(k) for k, label in enumerate(labels)):
        return Source(data, _default_names(len(labels)), Naming.POSITIONS)
    return Source(data, names, Naming.NAMES)


def label_text(label: Any) -> str:
    """Return a column's label as its name, which is the one that pandas gives it in SQL."""
    if isinstance(label, tuple):
        return str(tuple(part.item() if isinstance(part, np.generic) else part for part in label))
    return str(label)


def _default_names(n_columns: int) -> tuple[str, ...]:
    """Return the names of columns that the user has not named."""
    return tuple(f"x{k}" for k in range(n_columns))


def _as_array(X: Any) -> NDArray[Any]:
    """Return ``X`` as an array, of objects if any other dtype would change its cells."""
    try:
        array = np.asarray(unmasked(X))
    except ValueError:
        raise ValueError("The rows of X differ in length.") from None
    # In a list, NumPy turns numbers into text beside text, and rounds integers beside floats.
    is_lossy = isinstance(X, list | tuple) and (
        array.dtype.kind in "SU"
        or (array.dtype.kind == "f" and (np.abs(array) >= np.float64(FLOAT64_INTEGERS)).any())
    )
    return np.asarray(X, object) if is_lossy else array


def _without_views(table: Any) -> Any:
    """Return an Arrow table with plain text for its ``string_view``, which few kernels take."""
    pa = sys.modules["pyarrow"]
    for k, field in enumerate(table.schema):
        if pa.types.is_string_view(field.type):
            table = table.set_column(k, field.name, table[k].cast(pa.large_string()))
    return table


def open_source(X: Any) -> Source:
    """Check the shape and type of ``X``, and return it as a `Source`."""
    if isinstance(X, list | tuple) and (not X or isinstance(X[0], Mapping)):
        return _from_records(X)
    if is_instance(X, "pyarrow", "RecordBatch"):
        # Not by `pyarrow.table`, with which pyarrow 21 crashes on short string views.
        X = sys.modules["pyarrow"].Table.from_batches([X])
    if is_instance(X, "pyarrow", "Table"):
        X = _without_views(X)
    data: Any = X if isinstance(X, np.ndarray) else nw.from_native(X, pass_through=True)
    if isinstance(data, nw.LazyFrame) or is_instance(X, "pyarrow.dataset", "Dataset"):
        raise TypeError(
            "X is a lazy table, so collect the rows that you need first. Only fit, score, "
            "transform, decision_function, predict, predict_proba, predict_table, refitted and "
            "skdssgp.monitor stream one, from polars, pyarrow, DuckDB or Dask."
        )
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
    return Source(data, _default_names(data.shape[1]), Naming.NONE)


def checked_for_training(source: Source) -> Source:
    """Return the source, or raise if it has no rows or no columns."""
    shape = source.n_rows, len(source.names)
    for size, noun in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if not size:
            raise ValueError(f"X has 0 {noun} (shape={shape}) while a minimum of 1 is required.")
    return source
