"""Choosing the columns that the search reads, in a table with too many."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._data import Table
from ..._utils.memory import rows_in_budget
from ..._utils.sampling import subsample_indices
from ..._utils.typing import Floats, Indices
from ..._utils.warnings import listing, warn
from .problem import Problem

# The most columns that the search reads.
MAX_COLUMNS = 1000
# The bins of a numeric column, and of a regressor's target.
_N_BINS = 8
# The rows on which a sparse table is screened.
_SPARSE_ROWS = 100_000
# The columns of a dense table that are copied at a time.
_DENSE_GROUP_SIZE = 128


def screen_columns(problem: Problem, columns: Indices) -> Indices:
    """Return the columns whose histograms of the gradient vary most.

    At a constant model, the gradient's sums in a bin follow from the counts of the classes there. A
    regressor's target is cut into classes. The measure is Pearson's chi-squared, standardised.
    """
    table = problem.table
    is_sparse = sparse.issparse(table.matrix)
    size = _SPARSE_ROWS if is_sparse else max(rows_in_budget(len(columns), 1), 256)
    rows, y, _ = problem.sample(size, np.random.default_rng(0))
    if y.dtype.kind == "f":
        y = np.quantile(y, np.linspace(0, 1, _N_BINS + 1)[1:-1]).searchsorted(y)
    y = np.unique(y, return_inverse=True)[1]
    if is_sparse:
        histograms = partial(_sparse_histograms, table.matrix[table.original(rows)].tocsc())
        step = max(rows_in_budget(_N_BINS * (y.max() + 1), 1 / 8), 1)
    else:
        histograms = partial(_dense_histograms, table.take(rows))
        step = _DENSE_GROUP_SIZE
    groups = np.split(columns, range(step, len(columns), step))
    strength = np.concatenate([_chi_squared(histograms(group, y)) for group in groups])
    for place, k in enumerate(columns.tolist()):
        if table.columns[k].categories is not None:
            strength[place] = _chi_squared(_category_histogram(table, rows, k, y))[0]
    ranked = columns[np.argsort(-strength, kind="stable")]
    dropped = [table.columns[k].name for k in np.sort(ranked[MAX_COLUMNS:])]
    warn(
        f"The search reads at most {MAX_COLUMNS} columns, so it ignores the {len(dropped)} that "
        f"say least about y on their own: {listing(dropped)}. Select columns first to choose them "
        "yourself."
    )
    return np.sort(ranked[:MAX_COLUMNS])


def _counts(columns: Any, bins: Any, y: Any, shape: tuple[int, int, int]) -> Floats:
    """Return the number of cells by column, bin and class."""
    flat = ((columns * shape[1] + bins) * shape[2] + y).ravel()
    return np.bincount(flat, minlength=math.prod(shape)).reshape(shape).astype(float)


def _category_histogram(table: Table, rows: Indices, column: int, y: Indices) -> Floats:
    """Return the counts of one column, with a bin for each category."""
    bins = np.unique(table.cells(rows, np.array([column]))[:, 0], return_inverse=True)[1]
    return _counts(0, bins, y, (1, bins.max() + 1, y.max() + 1))


def _dense_histograms(table: Table, columns: Indices, y: Indices) -> Floats:
    """Return the counts in bins between quantiles, with a last one for missing cells."""
    cells = table.cells(np.arange(table.n_rows), columns)
    ordered = np.sort(cells[subsample_indices(len(cells), 512)], axis=0)
    n_present = np.count_nonzero(~np.isnan(ordered), axis=0)
    places = np.arange(len(columns))
    edges = ordered[np.arange(1, _N_BINS)[:, None] * n_present // _N_BINS, places]
    # The first comparison parts a column's few lower values from one that fills the rest.
    bins = (cells >= edges[0]).view(np.uint8)
    for edge in edges:
        bins += cells > edge
    bins[np.isnan(cells)] = _N_BINS + 1
    return _counts(places, bins, y[:, None], (len(columns), _N_BINS + 2, y.max() + 1))


def _sparse_histograms(matrix: Any, columns: Indices, y: Indices) -> Floats:
    """Return the counts of stored cells by sign and size, of missing cells, and of zeros."""
    cells = matrix[:, columns].tocoo()
    n = len(columns)
    sizes = np.abs(np.nan_to_num(cells.data.astype(float)))
    means = np.bincount(cells.col, sizes, n) / np.maximum(np.bincount(cells.col, minlength=n), 1)
    # Bins 0 and 1 are negative, 2 and 3 positive, 4 is missing and 5 is not stored.
    bins = np.where(np.isnan(cells.data), 4, 2 * (cells.data > 0) + (sizes > means[cells.col]))
    counts = _counts(cells.col.astype(np.int64), bins, y[cells.row], (n, 6, y.max() + 1))
    counts[:, 5] = np.bincount(y) - counts.sum(axis=1)
    return counts


def _chi_squared(counts: Floats) -> Floats:
    """Return each column's chi-squared as a number of standard deviations above chance."""
    in_bin = counts.sum(axis=2, keepdims=True)
    in_class = counts.sum(axis=1, keepdims=True)
    expected = in_bin * in_class / in_class.sum(axis=2, keepdims=True)
    # The added one keeps bins of a few cells from looking strong.
    statistic = ((counts - expected) ** 2 / (expected + 1)).sum(axis=(1, 2))
    bin_shares = in_bin / in_bin.sum(axis=1, keepdims=True)
    chance = (expected * (1 - bin_shares) / (expected + 1)).sum(axis=(1, 2))
    chance *= 1 - 1 / counts.shape[2]
    return (statistic - chance) / np.sqrt(2 * chance + 1)
