"""Frequency tables, in which a row stands for as many observations as its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.memory import rows_in_budget
from .._utils.typing import Indices, Mask
from .table import Table

# Past this many rows a table has enough to hold some out, whatever its weights mean.
_MAX_ROWS = 50_000
# A table this small cannot be validated row by row.
FEW_ROWS = 50
# About the most rows that a frequency table is expanded to.
_MAX_EXPANDED = 100_000


def count_repeats(
    table: Table, y: NDArray[Any], sample_weight: NDArray[Any] | None
) -> Indices | None:
    """Return how often to repeat each row of a frequency table; None for any other table.

    Whole weights may also be survey weights or amounts of money. Repeating such rows would put each
    on both sides of a hold-out, so they count as frequencies only in a tiny table, or in one where
    most of the weight is on rows that also occur with another label.
    """
    if sample_weight is None or table.n_rows > min(
        _MAX_ROWS, rows_in_budget(len(table.columns), 1)
    ):
        return None
    if (sample_weight % 1).any() or sample_weight.max() == 1:
        return None
    shares = sample_weight / sample_weight.max()
    if table.n_rows >= FEW_ROWS and shares[_has_several_labels(table, y)].sum() <= shares.sum() / 2:
        return None
    repeats = np.minimum(sample_weight, shares * (_MAX_EXPANDED / shares.sum()))
    return np.ceil(repeats).astype(np.int64)


def _has_several_labels(table: Table, y: NDArray[Any]) -> Mask:
    cells = table.cells(np.arange(table.n_rows), np.arange(len(table.columns))) + 0.0
    cells[np.isnan(cells)] = np.inf
    groups = np.unique(cells.view(f"V{cells[0].nbytes}").ravel(), return_inverse=True)[1]
    some_label = np.empty(len(y), y.dtype)
    some_label[groups] = y
    return np.bincount(groups, y != some_label[groups])[groups] > 0
