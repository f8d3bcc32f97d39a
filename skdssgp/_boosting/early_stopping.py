"""Holding rows out of a sum, and stopping its growth on them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._preprocessing.problem import Problem
from .._utils.sampling import assign_folds
from .._utils.typing import Floats, Floats32
from .params import EXACT, BoostingParams
from .variables import Term, VariableSet
from .working_set import WorkingSet


def n_effective(problem: Problem) -> int:
    """Return the rows outside the largest class, or half of a regressor's."""
    n_rows = len(problem.y)
    return n_rows // 2 if problem.y.dtype.kind == "f" else n_rows - max(problem.counts)


class Folds(NamedTuple):
    """A stratified division of the rows, of which the first ``n_used`` folds are each held out."""

    n_folds: int
    n_used: int
    seed: int

    @classmethod
    def for_problem(cls, problem: Problem, has_few_terms: bool, seed: int) -> "Folds":
        """Return five folds for a small table. A large one needs less averaging and validation.

        Sums of few terms are quick, and more of them give pruning more to choose from.
        """
        n_rows = len(problem.y)
        is_small = n_rows < 8000 or (n_effective(problem) < 2000 and n_rows < 100_000)
        n_folds, n_used = (5, 5) if is_small else (10, 5 if has_few_terms else 2)
        return cls(n_folds, min(n_used, max(n_effective(problem), 1)), seed)

    def split(self, problem: Problem, fold: int) -> tuple[Problem, Problem]:
        """Return the training and the hold-out rows. A stratum of one row is in both."""
        rng, folds = np.random.default_rng(self.seed), np.empty(len(problem.y), np.int8)
        for stratum, count in enumerate(problem.counts):
            own = assign_folds(count, self.n_folds, rng) if count > 1 else -1
            folds[problem.strata == stratum] = own
        held_out = np.flatnonzero((folds == fold) | (folds < 0))
        training = problem.take(np.flatnonzero(folds != fold))
        return training, problem.take(held_out) if len(held_out) else training


class EarlyStopping:
    """Follows the validation loss of a growing sum, and keeps its ``best`` terms and weights."""

    def __init__(
        self,
        rows: WorkingSet,
        params: BoostingParams,
        variables: VariableSet,
        baseline: Floats,
    ) -> None:
        self.rows, self._params, self._patience = rows, params.stopping, params.patience
        self.use(variables)
        self.best: tuple[Sequence[Term], Floats] = (), baseline[:, None]
        self.least_loss, self.dispersion = self._measure(*self.best)
        self._baseline, self._rounds, self._last_progress = self.least_loss, 0, 0
        self._bar = math.inf

    def use(self, variables: VariableSet) -> None:
        """Read terms on these variables from now on."""
        self._variables = variables
        self._values = variables.values(self.rows.problem, self.rows.rows)

    def scores(self, terms: Sequence[Term], weights: Floats) -> Floats32:
        """Return a sum's scores on the validation rows."""
        with np.errstate(all="ignore"):
            return weights.astype(np.float32) @ self._variables.outputs(self._values, [(), *terms])

    def _measure(self, terms: Sequence[Term], weights: Floats) -> tuple[float, float]:
        """Return the loss and the dispersion."""
        with np.errstate(all="ignore"):
            rows, scores = self.rows, self.rows.loss.clip(self.scores(terms, weights))
            return rows.total_loss(scores), rows.loss.dispersion(rows.y, scores, rows.weights)

    def update(self, terms: Sequence[Term], weights: Floats) -> float:
        """Record a round's sum, and return its validation loss."""
        (loss, dispersion), params = self._measure(terms, weights), self._params
        self._rounds += 1
        if loss > self._bar:
            return loss
        self._bar = math.inf
        margin = params.tolerance * min(self.least_loss, self._baseline - self.least_loss)
        floor = EXACT if self.rows.loss.link.is_regression else params.least_progress
        if loss < self.least_loss - max(margin, floor * self._baseline):
            self._last_progress = self._rounds
        if loss < self.least_loss:
            self.least_loss, self.dispersion = loss, dispersion
        least, gain = self.least_loss, self._baseline - self.least_loss
        if loss <= least + min(params.max_excess_of_loss * least, params.max_excess_of_gain * gain):
            self.best = terms, weights
        return loss

    def postpone(self) -> None:
        """Count the patience from this round."""
        self._last_progress, self._bar = self._rounds, math.inf

    def start_trial(self) -> None:
        """Allow a few more rounds, and ignore them unless one is clearly better than all before."""
        self._bar = self.least_loss * (1 - self._params.trial_gain)
        self._last_progress = self._rounds + self._params.trial_rounds - self._patience

    @property
    def should_stop(self) -> bool:
        """Whether too many rounds have passed without progress. Long runs are given longer."""
        patience = max(self._patience, self._last_progress // 4)
        return self._rounds - self._last_progress >= patience

    @property
    def unexplained(self) -> float:
        """The least loss as a share of the baseline's."""
        return self.least_loss / self._baseline if self._baseline > 0 else 0.0

    @property
    def is_exact(self) -> bool:
        """Whether nothing is left but the rounding of float32."""
        return self.unexplained < EXACT
