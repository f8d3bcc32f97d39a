"""The sample of rows on which a sum's weights are fitted or validated."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from .._history.metrics import SAMPLE_SIZE
from .._kernels.lanes import WIDTH
from .._losses.base import Loss
from .._preprocessing.problem import Problem
from .._utils.memory import rows_in_budget
from .._utils.sampling import sample_proportionally
from .._utils.typing import Floats, Floats32, Indices
from .terms import WeightedSum

# Each working set is drawn from a new pool of this many rows, which bounds time and memory.
POOL_SIZE = 2**19


def difficulty(gradients: Floats32, hessians: Floats32) -> Floats32:
    """Return the size by which each row is drawn: the norm of its gradient and Hessian."""
    return np.sqrt((gradients * gradients + hessians * hessians).sum(axis=0))


class WorkingSet:
    """Some rows of a problem, with their targets and weights that make them stand for all rows.

    They are padded to whole tiles with a row of weight zero.
    """

    def __init__(self, problem: Problem, loss: Loss, rows: Indices, weights: Floats) -> None:
        n_spare = -len(rows) % WIDTH
        self.problem, self.loss = problem, loss
        self.rows = np.append(rows, rows[-1:].repeat(n_spare))
        self.weights = np.append(weights, np.zeros(n_spare)).astype(np.float32)
        self.y = loss.targets(problem.y[self.rows])

    @classmethod
    def by_difficulty(
        cls, problem: Problem, loss: Loss, terms: WeightedSum, size: int, rng: np.random.Generator
    ) -> Self:
        """Return about ``size`` rows, drawn by their difficulty under ``terms``.

        The weights undo the sampling, on a scale where a row's worth of evidence has weight one.
        """
        pool_size = max(min(POOL_SIZE, rows_in_budget(loss.n_outputs, 1 / 4)), size)
        rows, y, weights = problem.sample(pool_size, rng)
        weights *= problem.table.n_equivalent
        if len(rows) <= size:
            return cls(problem, loss, rows, weights)
        sizes = weights.astype(np.float32)
        for chunk, scores in terms.stream(problem, rows):
            # The root keeps more easy rows, which the next terms may make hard.
            sizes[chunk] *= np.sqrt(
                difficulty(*loss.gradient_hessian(loss.targets(y[chunk]), scores))
            )
        places, chances = sample_proportionally(sizes, size, rng)
        return cls(problem, loss, rows[places], weights[places] / chances)

    @classmethod
    def sampled(cls, problem: Problem, loss: Loss, width: int, rng: np.random.Generator) -> Self:
        """Return rows to validate on: as many as leave room for ``width`` values each."""
        rows, _, weights = problem.sample(min(SAMPLE_SIZE, rows_in_budget(width, 1 / 2)), rng)
        return cls(problem, loss, rows, weights)

    def distilling(self, weights: Floats, outputs: Floats32, target_share: float) -> Self:
        """Return the rows with a sum's predictions as targets, but for a share of the truth."""
        student, own = copy.copy(self), weights.astype(np.float32)
        scores = own[:, 1:] @ outputs + own[:, :1]
        student.loss, student.y = self.loss.for_distillation(), self.loss.inverse_link(scores)
        if student.loss is self.loss:  # or the targets would pull a quantile to the mean
            student.y = student.y + np.float32(target_share) * (self.y - student.y)
        return student

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def counts(self) -> Floats32:
        """The number of the user's rows that each row stands for, whatever their weights."""
        counts = self.weights / np.maximum(self.problem.weights_of(self.rows), 1e-300)
        counts *= self.problem.table.expansion_of(self.rows)
        return (counts * (self.problem.table.n_represented / counts.sum())).astype(np.float32)

    def total_loss(self, scores: Floats32) -> float:
        """Return the weighted sum of the rows' losses; infinite if a score overflowed."""
        with np.errstate(all="ignore"):
            total = float((self.loss(self.y, scores) * self.weights).sum(dtype=np.float64))
        return total if total == total else np.inf
