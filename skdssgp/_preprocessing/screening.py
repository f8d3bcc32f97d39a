"""Choosing the columns that the search reads, in a table with too many."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.feature_selection import f_classif

from .._data import Table
from .._utils.memory import rows_in_budget
from .._utils.sampling import subsample_indices
from .._utils.typing import ClassIndices, Indices
from .._utils.warnings import listing, warn

MAX_COLUMNS = 1000


def screen_columns(table: Table, y: ClassIndices, columns: Indices) -> Indices:
    """Return the categorical columns, then those with the highest ANOVA F statistic."""
    is_sparse = sparse.issparse(table.matrix)
    rows = subsample_indices(
        table.n_rows, 100_000 if is_sparse else max(rows_in_budget(len(columns), 1), 256)
    )
    if is_sparse:
        cells = table.matrix[table.original(rows)][:, columns].astype(np.float64)
        cells.data = np.nan_to_num(cells.data)
    else:
        cells = np.nan_to_num(table.cells(rows, columns))
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        strength = np.nan_to_num(f_classif(cells, y[rows])[0])
    strength[[table.columns[k].categories is not None for k in columns]] = np.inf
    ranked = columns[np.argsort(-strength, kind="stable")]
    dropped = [table.columns[k].name for k in np.sort(ranked[MAX_COLUMNS:])]
    warn(
        f"The search reads at most {MAX_COLUMNS} columns, so it ignores the {len(dropped)} that "
        f"differ least between the classes: {listing(dropped)}. Select columns first to choose "
        "them yourself."
    )
    return np.sort(ranked[:MAX_COLUMNS])
