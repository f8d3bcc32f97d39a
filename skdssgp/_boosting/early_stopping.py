"""Holding rows out of a sum, and stopping its growth on them."""

from collections.abc import Iterator

import numpy as np

from .._history.metrics import SAMPLE_SIZE
from .._preprocessing.problem import Problem
from .._utils.memory import rows_in_budget
from .._utils.sampling import assign_folds
from .params import BoostingParams
from .terms import WeightedSum
from .working_set import WorkingSet


def holdout_splits(problem: Problem, rng: np.random.Generator) -> Iterator[tuple[Problem, Problem]]:
    """Yield stratified pairs of training and hold-out rows. A stratum of one row is in both.

    A small table gets five-fold cross-validation, and a large one three hold-outs of a tenth.
    """
    is_small = min(problem.counts) < 2000 and sum(problem.counts) < 100_000
    n_folds, n_splits = (5, 5) if is_small else (10, 3)
    folds = np.empty(len(problem.strata), np.int8)
    for stratum, count in zip((False, True), problem.counts, strict=True):
        folds[problem.strata == stratum] = assign_folds(count, n_folds, rng) if count > 1 else -1
    for fold in range(min(n_splits, *problem.counts)):
        held_out = np.flatnonzero((folds == fold) | (folds < 0))
        yield problem.take(np.flatnonzero(folds != fold)), problem.take(held_out)


class EarlyStopping:
    """Follows the validation loss of a growing sum. ``best`` is the sum to keep."""

    def __init__(
        self, problem: Problem, params: BoostingParams, start: WeightedSum, rng: np.random.Generator
    ) -> None:
        n_rows = min(SAMPLE_SIZE, rows_in_budget(len(problem.features) + 1, 1 / 2))
        sample, self._params = problem.sample(n_rows, rng), params.stopping
        self._rows = WorkingSet(problem, params.loss, sample.rows, sample.weights)
        self.best, self.least_loss, self._baseline = start, np.inf, self._loss(start)
        self._rounds = self._last_progress = 0

    def _loss(self, terms: WeightedSum) -> float:
        # Clipped, so that one wild row cannot decide when to stop.
        return self._rows.total_loss(self._rows.loss.clip(self._rows.scores(terms)))

    def update(self, terms: WeightedSum) -> float:
        """Record a round's sum, and return its validation loss."""
        loss, params = self._loss(terms), self._params
        self._rounds += 1
        if loss < (1 - params.tolerance) * self.least_loss:
            self._last_progress = self._rounds
        least = self.least_loss = min(self.least_loss, loss)
        gain = max(self._baseline - least, 0)
        if loss <= least + min(params.max_excess_of_loss * least, params.max_excess_of_gain * gain):
            self.best = terms
        return loss

    @property
    def should_stop(self) -> bool:
        """Whether too many rounds have passed without progress."""
        patience = max(self._params.patience, self._last_progress // 3)
        return self._rounds - self._last_progress >= patience

    @property
    def unexplained(self) -> float:
        """The least loss as a share of the baseline's, from 0.02 to 1."""
        return min(max(self.least_loss / self._baseline, 0.02), 1.0)
