"""Permutation importances of the columns."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._data import Table
from ..._glm.losses.links import predictions, probabilities
from ..._model.model import Model
from ..._utils.typing import Floats
from ..preprocessing.problem import Problem
from .predictor import Predictor

# Operations that may be spent in all, so that large models get fewer rows.
_MAX_WORK = 2**26
# Even the largest model is measured on this many rows.
_MIN_ROWS = 64
# The cells and predictions of one batch, which should stay in the cache.
_BATCH_CELLS = 2**16


def permutation_importances(
    predict: Callable[[Table], Floats],
    cost: int,
    used: Sequence[int],
    problem: Problem,
    max_rows: int,
) -> Floats:
    """Return how far shuffling each ``used`` column moves the predictions, as shares of the total.

    ``predict`` gives those of several models, by model, output and row, at a ``cost`` for each row.
    The rows are sampled by stratum, or what marks a rare class could be missed altogether.
    """
    table = problem.table
    columns = np.array(used, np.int64)
    rng = np.random.default_rng(0)
    affordable = _MAX_WORK // (len(used) * cost + 1)
    sample = problem.sample(min(max(affordable, _MIN_ROWS), max_rows), rng)
    order = rng.permutation(len(sample.rows))
    cells = table.cells(sample.rows[order], columns)
    places = np.zeros(len(table.columns), np.int64)
    places[columns] = np.arange(len(used))
    # Each row takes the cell of the one before it, so a pair weighs the product of their weights.
    weights = sample.weights[order] * np.roll(sample.weights[order], 1)
    baseline = predict(Table(cells, table.columns, table.naming, places=places))
    moved = np.zeros((len(baseline), len(places)))
    rolled = np.roll(cells, 1, axis=0)
    # Copies of the rows, each with another column shuffled, are predicted together.
    n_at_once = max(_BATCH_CELLS // (cells.size + baseline.size), 1)
    for first in range(0, len(used), n_at_once):
        shuffled = np.arange(first, min(first + n_at_once, len(used)))
        copies = np.tile(cells, (len(shuffled), 1, 1))
        copies[shuffled - first, :, shuffled] = rolled.T[shuffled]
        stacked = Table(copies.reshape(-1, len(used)), table.columns, table.naming, places=places)
        predicted = predict(stacked).reshape(*baseline.shape[:2], len(shuffled), -1)
        moved[:, columns[shuffled]] = np.abs(predicted - baseline[:, :, None]).sum(axis=1) @ weights
    return moved / np.maximum(moved.sum(axis=1, keepdims=True), 1e-300)


def model_importances(model: Model, problem: Problem, max_rows: int) -> tuple[float, ...]:
    """Return the `permutation_importances` for a model's probabilities or predictions."""
    predictor = Predictor(model)

    def predict(table: Table) -> Floats:
        scores = predictor.scores(table)
        if model.link.is_regression:
            return predictions(scores, model.link)[None, None]
        return probabilities(scores).T[None]

    (importances,) = permutation_importances(
        predict, cost=predictor.cost, used=model.used_columns, problem=problem, max_rows=max_rows
    )
    return tuple(importances.tolist())
