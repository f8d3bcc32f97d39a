"""A sample of rows that is loaded once, for many programs to be run on."""

from collections.abc import Sequence

import numpy as np

from .._evolution.workspace import Workspace, stack
from .._history.metrics import TrainingMetrics, confusion_sums, metrics_from_sums
from .._kernels.lanes import WIDTH
from .._losses.log_loss import LogLoss
from .._model.program import Program
from .._preprocessing.problem import Problem
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats32

LOSS = LogLoss()


class LoadedRows:
    """A sample of a problem's rows, padded to whole tiles with rows of weight zero.

    The weights are scaled so that a sum of losses is as noisy as one over rows of weight one.
    ``offsets`` are the sums of the layers' outputs.
    """

    def __init__(
        self, problem: Problem, layers: Sequence[Program], size: int, rng: np.random.Generator
    ) -> None:
        self.workspace = Workspace(problem, layers)
        sample = problem.sample(min(size, rows_in_budget(self.workspace.n_inputs, 1 / 2)), rng)
        rows, y, weights = (part[sample.weights > 0] for part in sample)
        squares, spare = weights * (y - weights @ y) ** 2 + 1e-300, (0, -len(rows) % WIDTH)
        self.rows, self.y = np.pad(rows, spare, "edge"), np.pad(y, spare, "edge").astype(np.float32)
        self.weights = np.pad(
            weights * (squares.sum() / (weights @ squares + 1e-300)), spare
        ).astype(np.float32)
        self.workspace.load(0, [len(self)], self.rows, 2 * self.y - 1, self.weights)
        self.offsets = self.workspace.offsets(len(self))

    def __len__(self) -> int:
        return len(self.rows)

    def logits(self, program: Program) -> Floats32:
        """Return a program's outputs, added to the offsets."""
        return self.workspace.outputs(*stack([program]), len(self))[0] + self.offsets

    def losses(self, logits: Floats32) -> Floats32:
        """Return each row's weighted log loss, which is huge if its logit overflowed."""
        return np.fmin(LOSS(self.y[None], logits[None]), np.float32(1e12)) * self.weights

    def metrics(self, program: Program) -> TrainingMetrics:
        """Return the metrics of a program that is added to the offsets."""
        logits, weights = self.logits(program)[None].astype(float), self.weights.astype(float)
        return metrics_from_sums(confusion_sums(logits, np.zeros(1), self.y > 0, weights)[0], None)
