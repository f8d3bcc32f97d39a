"""Holding rows out of a sum, and stopping its growth on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._history.metrics import SAMPLE_SIZE
from .._preprocessing.problem import Problem
from .._utils.memory import rows_in_budget
from .._utils.sampling import assign_folds
from .._utils.typing import Floats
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
    def for_problem(cls, problem: Problem, seed: int) -> "Folds":
        """Return five folds for a small table. A large one needs less averaging and validation."""
        n_rows = len(problem.y)
        is_small = n_rows < 8000 or (n_effective(problem) < 2000 and n_rows < 100_000)
        n_folds, n_used = (5, 5) if is_small else (10, 2)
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
        problem: Problem,
        params: BoostingParams,
        variables: VariableSet,
        baseline: Floats,
        rng: np.random.Generator,
    ) -> None:
        size = min(SAMPLE_SIZE, rows_in_budget(len(variables) + params.loss.n_outputs, 1 / 2))
        sample, self._params = problem.sample(size, rng), params.stopping
        self._rows = WorkingSet(problem, params.loss, sample.rows, sample.weights)
        self._patience = params.patience
        self.use(variables)
        self.best: tuple[Sequence[Term], Floats] = (), baseline[:, None]
        self.least_loss, self.dispersion = self._measure(*self.best)
        self._baseline, self._rounds, self._last_progress = self.least_loss, 0, 0

    def use(self, variables: VariableSet) -> None:
        """Read terms on these variables from now on."""
        self._variables = variables
        self._values = variables.values(self._rows.problem, self._rows.rows)

    def _measure(self, terms: Sequence[Term], weights: Floats) -> tuple[float, float]:
        """Return the loss and the dispersion."""
        rows, outputs = self._rows, self._variables.outputs(self._values, [(), *terms])
        with np.errstate(all="ignore"):
            scores = rows.loss.clip(weights.astype(np.float32) @ outputs)
            return rows.total_loss(scores), rows.loss.dispersion(rows.y, scores, rows.weights)

    def update(self, terms: Sequence[Term], weights: Floats) -> float:
        """Record a round's sum, and return its validation loss."""
        (loss, dispersion), params = self._measure(terms, weights), self._params
        self._rounds += 1
        margin = params.tolerance * min(self.least_loss, self._baseline - self.least_loss)
        floor = EXACT if self._rows.loss.link.is_regression else params.least_progress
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
        self._last_progress = self._rounds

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
