"""Permutation importances of the columns."""

from collections.abc import Callable

import numpy as np

from .._data import Table
from .._utils.sampling import subsample_indices
from .._utils.typing import Floats
from .predictor import Predictor

# Instructions times rows that may be run in all, so that large models get fewer rows.
_MAX_WORK = 2**26


def permutation_importances(
    predictor: Predictor,
    table: Table,
    probabilities_of: Callable[[Table], Floats],
    max_rows: int = 2048,
) -> Floats:
    """Return how far shuffling each column moves the probabilities, as shares of the total.

    ``probabilities_of`` gives those of several models, by model, row and class.
    """
    used = np.array(predictor.used_columns, np.int64)
    size = np.clip(_MAX_WORK // (len(used) * predictor.cost + 1), 64, max_rows)
    cells = table.cells(subsample_indices(table.n_rows, int(size)), used)
    places = np.zeros(len(table.columns), np.int64)
    places[used] = np.arange(len(used))
    sample = Table(cells, table.columns, table.named, places=places)
    baseline = probabilities_of(sample)
    moved = np.zeros((len(baseline), len(places)))
    order = np.random.default_rng(0).permutation(len(cells))
    for column, values in zip(used, cells.T, strict=True):
        own = values.copy()
        values[:] = own[order]
        moved[:, column] = np.abs(probabilities_of(sample) - baseline).sum(axis=(1, 2))
        values[:] = own
    return moved / np.maximum(moved.sum(axis=1, keepdims=True), 1e-300)
