"""The sample of rows on which a sum's weights are fitted or validated."""

from collections.abc import Sequence

import numpy as np

from .._evolution.workspace import Workspace, stack
from .._kernels.lanes import WIDTH
from .._losses.base import Loss
from .._model.program import Program
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import Problem
from .._utils.memory import rows_in_budget
from .._utils.sampling import sample_proportionally
from .._utils.typing import Floats, Floats32, Indices
from .terms import WeightedSum

# Each working set is drawn from a new pool of this many rows, which bounds time and memory.
POOL_SIZE = 2**19


class WorkingSet:
    """Some rows of a problem, loaded into tiles and weighted to stand for all rows.

    The last tile is padded with a row of weight zero.
    """

    def __init__(self, problem: Problem, loss: Loss, rows: Indices, weights: Floats) -> None:
        padding = 0, -len(rows) % WIDTH
        rows, weights = np.pad(rows, padding, "edge"), np.pad(weights, padding)
        self.problem, self.weights = problem.take(rows), weights.astype(np.float32)
        self.loss, self.y = loss, self.problem.y.astype(np.float32)
        self.workspace = Workspace(problem)
        self.workspace.load(0, [len(rows)], rows, self.y, self.weights)

    @classmethod
    def by_difficulty(
        cls, problem: Problem, loss: Loss, terms: WeightedSum, size: int, rng: np.random.Generator
    ) -> "WorkingSet":
        """Return about ``size`` rows, drawn by their difficulty under ``terms``.

        The weights undo the sampling, on a scale where the table's mean row has weight one.
        """
        size = min(size, max(rows_in_budget(len(problem.features) + 1, 1 / 2), 2048))
        rows, y, weights = problem.sample(POOL_SIZE, rng)
        weights = weights * problem.table.n_rows
        if len(rows) <= size:
            return cls(problem, loss, rows, weights)
        scores = PackedFunction(terms.function(problem.features).pruned()).raw(problem.table, rows)
        places, chances = sample_proportionally(weights * loss.difficulty(y, scores), size, rng)
        return cls(problem, loss, rows[places], weights[places] / chances)

    def __len__(self) -> int:
        return len(self.weights)

    def outputs(self, programs: Sequence[Program], out: Floats32 | None = None) -> Floats32:
        """Return each program's output on each row."""
        return self.workspace.outputs(*stack(programs), len(self), out)

    def total_loss(self, scores: Floats32) -> float:
        """Return the weighted sum of the rows' losses; infinite if a score overflowed."""
        with np.errstate(all="ignore"):
            total = float((self.loss(self.y, scores) * self.weights).sum(dtype=np.float64))
        return total if total == total else np.inf

    def scores(self, terms: WeightedSum) -> Floats32:
        """Return the value of a sum on each row."""
        with np.errstate(all="ignore"):
            weights = terms.weights.astype(np.float32)
            return weights[1:] @ self.outputs(terms.programs) + weights[0]
