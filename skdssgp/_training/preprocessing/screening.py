"""Choosing the columns that the search reads, in a table with too many."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ..._data import Table
from ..._utils.memory import rows_in_budget
from ..._utils.sampling import subsample_indices
from ..._utils.typing import Floats, Indices
from ..._utils.warnings import listing, warn
from .problem import Problem

MAX_COLUMNS = 1000
_N_BINS = 8
_SPARSE_ROWS = 100_000


def screen_columns(problem: Problem, columns: Indices) -> Indices:
    """Return the columns whose histograms of the gradient vary most.

    At a constant model, the gradient's sums in a bin follow from the counts of the classes there. A
    regressor's target is cut into classes. The measure is Pearson's chi-squared, standardised.
    """
    table = problem.table
    rng = np.random.default_rng(0)
    is_sparse = sparse.issparse(table.matrix)
    size = _SPARSE_ROWS if is_sparse else max(rows_in_budget(len(columns), 1), 256)
    rows, y, _ = problem.sample(size, rng)
    if y.dtype.kind == "f":
        y = np.quantile(y, np.linspace(0, 1, _N_BINS + 1)[1:-1]).searchsorted(y)
    y = np.unique(y, return_inverse=True)[1]
    histograms = _sparse_histograms if is_sparse else _dense_histograms
    step = max(rows_in_budget(_N_BINS * (y.max() + 1), 1 / 8), 1) if is_sparse else 128
    matrix = table.matrix[table.original(rows)].tocsc() if is_sparse else table.take(rows)
    groups = (columns[first : first + step] for first in range(0, len(columns), step))
    strength = np.concatenate([_chi_squared(histograms(matrix, own, y)) for own in groups])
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
    return _counts(0, bins, y, (1, int(bins.max()) + 1, int(y.max()) + 1))


def _dense_histograms(table: Table, columns: Indices, y: Indices) -> Floats:
    """Return the counts in bins between quantiles, with a last one for missing cells."""
    cells = table.cells(np.arange(table.n_rows), columns)
    ordered = np.sort(cells[subsample_indices(len(cells), 512)], axis=0)
    n_present = np.count_nonzero(ordered == ordered, axis=0)
    each = np.arange(len(columns))
    edges = ordered[np.arange(1, _N_BINS)[:, None] * n_present // _N_BINS, each]
    # The first comparison parts a column's few lower values from one that fills the rest.
    bins = (cells >= edges[0]).view(np.uint8)
    for edge in edges:
        bins += cells > edge
    bins[np.isnan(cells)] = _N_BINS + 1
    return _counts(each, bins, y[:, None], (len(columns), _N_BINS + 2, int(y.max()) + 1))


def _sparse_histograms(matrix: Any, columns: Indices, y: Indices) -> Floats:
    """Return the counts of stored cells by sign and size, of missing cells, and of zeros."""
    cells = matrix[:, columns].tocoo()
    n = len(columns)
    sizes = np.abs(np.nan_to_num(cells.data.astype(float)))
    means = np.bincount(cells.col, sizes, n) / np.maximum(np.bincount(cells.col, minlength=n), 1)
    bins = np.where(cells.data == cells.data, 2 * (cells.data > 0) + (sizes > means[cells.col]), 4)
    counts = _counts(cells.col.astype(np.int64), bins, y[cells.row], (n, 6, int(y.max()) + 1))
    counts[:, 5] = np.bincount(y) - counts.sum(axis=1)
    return counts


def _chi_squared(counts: Floats) -> Floats:
    """Return each column's chi-squared as a number of standard deviations above chance."""
    in_bin = counts.sum(axis=2, keepdims=True)
    in_class = counts.sum(axis=1, keepdims=True)
    expected = in_bin * in_class / in_class.sum(axis=2, keepdims=True)
    # The added one keeps bins of a few cells from looking strong.
    statistic = ((counts - expected) ** 2 / (expected + 1)).sum(axis=(1, 2))
    chance = (expected * (1 - in_bin / in_bin.sum(axis=1, keepdims=True)) / (expected + 1)).sum(
        axis=(1, 2)
    )
    chance *= 1 - 1 / counts.shape[2]
    return (statistic - chance) / np.sqrt(2 * chance + 1)
