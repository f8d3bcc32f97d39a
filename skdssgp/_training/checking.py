"""The last step of a fit: scoring its sums on all the rows, and fitting their intercepts there."""

from collections.abc import Sequence

import numpy as np

from .._glm.rows import Rows
from .._history.metrics import SAMPLE_SIZE
from .._losses.base import Loss
from .._parallel.stopping import StopToken
from .._preprocessing.problem import Problem
from .sums import WeightedSum, scores_of_each
from .working_set import sampled_rows

# Of a larger table, a stratified sample of this size stands for all the rows.
_MAX_ROWS = 2**20


def all_rows(problem: Problem, loss: Loss, stop: StopToken) -> Rows:
    """Return the rows on which a fit ends. If its time is up, a small sample must do."""
    size = SAMPLE_SIZE if stop.expired else _MAX_ROWS
    return sampled_rows(problem, loss, size, np.random.default_rng(0))


def checked(
    sums: Sequence[WeightedSum], problem: Problem, loss: Loss, stop: StopToken
) -> tuple[list[WeightedSum], list[float]]:
    """Return the sums with the intercepts that make them unbiased on `all_rows`, and their losses.

    The rows are read as the fitted model will read them, and not through the search's features.
    """
    problem = problem.as_predicted()
    rows, unbiased, losses = all_rows(problem, loss, stop), [], []
    for (programs, weights), scores in zip(sums, scores_of_each(sums, problem, rows), strict=True):
        shifts = loss.intercepts(rows.y, scores, rows.weights)[:, None]
        unbiased.append(WeightedSum(programs, np.hstack([weights[:, :1] + shifts, weights[:, 1:]])))
        scores += shifts.astype(np.float32)
        losses.append(rows.total(rows.losses(scores)) / rows.total_weight)
    return unbiased, losses
