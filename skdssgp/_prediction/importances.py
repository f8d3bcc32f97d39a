"""Permutation importances of the columns."""

from collections.abc import Callable

import numpy as np

from .._data import Table
from .._data.weights import class_totals
from .._utils.sampling import rows_by_rank, subsample_indices
from .._utils.typing import ClassIndices, Floats, Floats32, Indices
from .predictor import Predictor

# Instructions times rows that may be run in all, so that large models get fewer rows.
_MAX_WORK = 2**26


def _stratified_sample(
    y: ClassIndices, weights: Floats32 | None, size: int
) -> tuple[Indices, Floats]:
    """Return about ``size`` rows in random order, and weights that undo their sampling.

    Rare classes get as many rows as common ones, or what marks them could be missed altogether.
    """
    counts = class_totals(y, None, int(y.max()) + 1).astype(np.int64)
    rows, factors = [], []
    for n_left, k in zip(range(len(counts), 0, -1), counts.argsort().tolist(), strict=True):
        ranks = subsample_indices(int(counts[k]), max(size // n_left, 1))
        size -= len(ranks)
        rows.append(rows_by_rank(y, k, ranks))
        factors.append(np.full(len(ranks), counts[k] / max(len(ranks), 1)))
    order = np.random.default_rng(0).permutation(sum(map(len, rows)))
    drawn = np.concatenate(rows)[order]
    return drawn, np.concatenate(factors)[order] * (1 if weights is None else weights[drawn])


def permutation_importances(
    predictor: Predictor,
    table: Table,
    y: ClassIndices,
    weights: Floats32 | None,
    probabilities_of: Callable[[Table], Floats],
    max_rows: int = 2048,
) -> Floats:
    """Return how far shuffling each column moves the probabilities, as shares of the total.

    ``probabilities_of`` gives those of several models, by model, row and class.
    """
    used = np.array(predictor.used_columns, np.int64)
    size = np.clip(_MAX_WORK // (len(used) * predictor.cost + 1), 64, max_rows)
    rows, row_weights = _stratified_sample(y, weights, int(size))
    cells, places = table.cells(rows, used), np.zeros(len(table.columns), np.int64)
    places[used] = np.arange(len(used))
    sample = Table(cells, table.columns, table.naming, places=places)
    baseline = probabilities_of(sample)
    moved = np.zeros((len(baseline), len(places)))
    # Each row takes the cell of the one before it, so a pair weighs the product of their weights.
    pair_weights = row_weights * np.roll(row_weights, 1)
    for column, values in zip(used, cells.T, strict=True):
        own = values.copy()
        values[:] = np.roll(own, 1)
        moved[:, column] = np.abs(probabilities_of(sample) - baseline).sum(axis=2) @ pair_weights
        values[:] = own
    return moved / np.maximum(moved.sum(axis=1, keepdims=True), 1e-300)
