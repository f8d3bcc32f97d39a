"""Drawing the rows that a model is fitted on, and those that it is judged on."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import clone

from .._glm.losses.base import Loss
from .._glm.rows import Rows
from .._glm.sampling import sample_proportionally
from .._kernels.lanes import WIDTH
from .._utils.floats import HUGE, TINY
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats32
from ..subsets import RowPool, SubsetStrategy
from .preprocessing.problem import Problem

# Working sets are drawn from a pool of this many rows, which bounds time and memory.
POOL_SIZE = 2**19
# The working set is drawn again if a loss on other rows is more than this times what was expected.
MAX_LOSS_RATIO = 1.03


def difficulty(rows: Rows, scores: Floats32) -> Floats32:
    """Return how hard each row is for a model: the norm of its gradient and Hessian.

    The gradient is in units of the noise, so a row that is far off stands out however good the fit.
    """
    gradients, hessians = rows.loss.gradient_hessian(rows.y, scores)
    noise = np.float32(rows.loss.dispersion(gradients, hessians, rows.weights) + TINY)
    with np.errstate(all="ignore"):
        return np.fmin(np.sqrt((gradients**2 / noise + hessians**2).sum(axis=0)), HUGE)


def drawing_shares(rows: Rows, scores: Floats32) -> Floats32:
    """Return each row's share of a working set that suits a model with these scores."""
    sizes = difficulty(rows, scores)
    # The root lifts the easy rows, which the next terms may make hard.
    sizes = np.maximum(sizes, np.sqrt(sizes)) * rows.weights
    return sizes / (sizes.sum() + TINY)


def sampled_rows(problem: Problem, loss: Loss, size: int, rng: np.random.Generator) -> Rows:
    """Return all the rows, or a stratified sample if they exceed ``size`` or would fill memory."""
    indices, _, weights = problem.sample(min(size, rows_in_budget(loss.n_outputs, 1 / 4)), rng)
    return problem.rows(loss, indices, weights * problem.table.n_equivalent)


class WorkingSets:
    """Draws sets of about ``size`` rows, with weights that undo the draw.

    They are drawn by the priorities of a ``strategy``, or else by difficulty, which is known as
    local case-control sampling. A row counts as hard as it has ever been. Otherwise the few rows
    that a term is there for would be left out once it had made them easy, and the term would then
    seem to do nothing. A row's age counts the sets since the last that had it.
    """

    def __init__(
        self,
        problem: Problem,
        loss: Loss,
        size: int,
        strategy: SubsetStrategy | None,
        rng: np.random.Generator,
    ) -> None:
        self.size = size
        self.pool = sampled_rows(problem, loss, POOL_SIZE, rng).tempered()
        self._problem = problem
        self._strategy = strategy and clone(strategy)
        self._rng = rng
        self._difficulty = np.zeros(len(self.pool), np.float32)
        self._age = np.ones(len(self.pool), np.float32)
        self._chances = np.ones(1)

    @property
    def is_sampling(self) -> bool:
        """Whether a working set is less than the whole pool."""
        return len(self.pool) > self.size + WIDTH

    def excess_loss(self, gradients: Floats32, hessians: Floats32) -> float:
        """Return the loss that each term costs because its weights are fitted on the last set.

        The arguments are that set's weighted derivatives. Beside a fit on the whole pool, a weight
        costs half the sampling variance of its gradient, over its Hessian.
        """
        if not self.is_sampling:
            return 0.0
        squares = np.square(gradients[:, : len(self._chances)], dtype=float)
        variances = squares @ (1 - self._chances)
        return float(np.sum(variances / (hessians.sum(axis=1) + TINY))) / 2

    def draw(self, models: Iterable[Floats32]) -> Rows:
        """Return a working set that has the rows which are hard for some models.

        They are given as their scores on the ``pool``, which are not read if it is small enough.
        """
        pool = self.pool
        if not self.is_sampling:
            return pool
        for scores in models:
            self._difficulty = np.maximum(self._difficulty, drawing_shares(pool, scores))
        places, self._chances = sample_proportionally(self._priorities(), self.size, self._rng)
        self._age += 1
        self._age[places] = 1
        weights = pool.weights[places] / self._chances
        return self._problem.rows(pool.loss, pool.indices[places], weights)

    def _priorities(self) -> Floats32:
        """Return the strategy's checked priorities for the rows of the pool."""
        if not self._strategy:
            return self._difficulty
        rows = self.pool
        pool = RowPool(
            y=None if rows.loss.link.is_regression else self._problem.y[rows.indices],
            weight=rows.weights / np.float32(rows.total_weight),
            difficulty=self._difficulty / (self._difficulty.sum() + np.float32(TINY)),
            age=self._age.copy(),
        )
        priorities = np.asarray(self._strategy.priorities(pool))
        is_numeric = priorities.shape == (len(rows),) and priorities.dtype.kind in "biuf"
        if not (is_numeric and 0 <= priorities.min() <= priorities.max() < np.inf):
            raise ValueError(
                f"{type(self._strategy).__name__}.priorities must return a finite number for each "
                f"of the {len(rows)} rows, none of them negative."
            )
        return priorities / (priorities.max() or 1)
