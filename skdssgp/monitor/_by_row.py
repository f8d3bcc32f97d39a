"""Reading what the user gives for each row beside its cells: labels, segments, groups, amounts."""

import zlib
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._data.cells import Distinct, from_array, unmasked
from .._data.groups import row_hashes
from .._data.series import series_cells
from .._data.targets import MISSING_LABELS, encode_labels, read_labels, read_values
from .._model.categories import number_in, spelling
from .._utils.typing import Floats, Indices

# A lazy table's groups are hashed into this many, so that memory does not grow with the rows.
# Unions of independent groups are still independent.
N_HASHED_GROUPS = 2**13


def as_column(parameter: str, values: Any, n_rows: int) -> Any:
    """Return a value for each row as a narwhals series or an array."""
    column = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(column, nw.Series) and len(column) == n_rows:
        return column
    if parameter == "y":
        return read_labels(values, n_rows)
    if not isinstance(column, nw.Series):
        column = np.asarray(unmasked(values), object if isinstance(values, list | tuple) else None)
    if column.shape != (n_rows,):
        raise ValueError(f"{parameter} must have shape ({n_rows},); got {column.shape}.")
    return column


def _cells(column: Any, exact: bool) -> Any:
    read = series_cells if isinstance(column, nw.Series) else from_array
    return read(column, exact)


def distinct(column: Any) -> Distinct:
    """Return the distinct values of a column, and which of them each row has."""
    is_time = isinstance(column, nw.Series) and column.dtype in (nw.Datetime, nw.Date)
    if is_time and not getattr(column.dtype, "time_zone", None):
        # An array of times is read many times quicker than a Python object for each row.
        column = column.to_numpy()
    return _cells(column, exact=True)


def outcomes(y: Any, classes: NDArray[Any]) -> NDArray[Any]:
    """Return the index of each row's class, or without any ``classes`` its number."""
    if not len(classes):
        return read_values(y, None, len(y)).y
    codes, values = distinct(y)
    if codes.min() < 0:
        raise ValueError(MISSING_LABELS)
    return encode_labels(read_labels(values, len(values)), classes)[codes]


def read_amounts(column: Any) -> Floats:
    """Return some amounts as numbers, which may be missing."""
    cells = _cells(column, exact=False)
    if isinstance(cells, Distinct):
        numbers = [None if isinstance(value, str) else number_in(value) for value in cells.values]
        if None in numbers:
            raise ValueError("amounts must be numbers.")
        return cells.mapped(float(number or 0) for number in numbers)
    return cells.values


def group_numbers(column: Any, is_hashed: bool) -> Indices:
    """Return a number for each row's group. If it ``is_hashed``, it is the same in any batch."""
    codes, values = distinct(column)
    if codes.min() < 0:
        raise ValueError(
            "groups has missing values. Give each such row a group, or one of its own."
        )
    if not is_hashed:
        return codes
    if isinstance(values[0], np.number):
        numbers = np.array(values, float)
    else:
        numbers = np.array([zlib.crc32(spelling(value).encode()) for value in values], float)
    hashes = row_hashes(numbers[:, None]) >> 32
    return (hashes % N_HASHED_GROUPS).astype(np.intp)[codes]
