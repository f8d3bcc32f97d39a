"""The last step of a fit: scoring models on all the rows, and fitting their intercepts there."""

from collections.abc import Sequence

import numpy as np

from .._glm.losses.base import Loss
from .._glm.rows import Rows
from .._model.program import Program
from .._utils.sampling import MEDIUM_SAMPLE
from .._utils.threads import map_in_parallel
from .._utils.typing import Floats, Floats32
from .history.metrics import SAMPLE_SIZE
from .parallel.stopping import StopToken
from .preprocessing.problem import Problem
from .sums import scores_of_each
from .working_set import sampled_rows

# Of a larger table, a stratified sample of this size stands for all the rows.
MAX_ROWS = 2**20


def all_rows(problem: Problem, loss: Loss, stop: StopToken) -> Rows:
    """Return the rows on which a fit ends. If its time is up, a small sample must do."""
    size = SAMPLE_SIZE if stop.expired else MAX_ROWS
    return sampled_rows(problem, loss, size, np.random.default_rng(0))


def checked(
    programs: Sequence[Program], weights: Floats, problem: Problem, loss: Loss, stop: StopToken
) -> tuple[Floats, Floats]:
    """Refit the intercepts of some weighted sums on `all_rows`; return their weights and losses.

    The weights are as for `scores_of_each`. The rows are read as the fitted model will read them,
    and not through the search's features. Outlying targets count in full for the intercepts, so
    that totals match, but the losses leave them out as the search does.
    """
    problem = problem.as_predicted()
    rows = all_rows(problem, loss, stop)
    tempered = rows.tempered()

    def shifts_and_loss(scores: Floats32) -> tuple[Floats, float]:
        shifts = tempered_shifts = loss.intercepts(rows.y, scores, rows.weights)
        if tempered is not rows:
            tempered_shifts = loss.intercepts(rows.y, scores, tempered.weights)
        return shifts, tempered.mean_loss(scores + tempered_shifts.astype(np.float32)[:, None])

    # On few rows, the threads would only wait for each other.
    apply = map_in_parallel if len(rows) > MEDIUM_SAMPLE else map
    results = apply(shifts_and_loss, scores_of_each(programs, weights, problem, rows))
    shifts, losses = zip(*results, strict=True)
    unbiased = weights.copy()
    unbiased[:, :, 0] += shifts
    return unbiased, np.array(losses)
