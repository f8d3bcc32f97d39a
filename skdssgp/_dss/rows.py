"""A sample of rows that is loaded once, for many programs to be run on."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._evolution.workspace import Workspace
from .._history.metrics import TrainingMetrics, confusion_sums, metrics_from_sums
from .._kernels.lanes import WIDTH
from .._kernels.layout import Array
from .._losses.log_loss import LogLoss
from .._model.program import Program
from .._preprocessing.problem import Problem
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats32

LOSS = LogLoss()
# The most that a typical row may weigh. A few heavy rows are no proof that a region has none.
_MAX_WEIGHT = 1e4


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
        scale = squares.sum() / (weights @ squares + 1e-300)
        scale = min(scale, _MAX_WEIGHT / (weights @ weights + 1e-300) * weights.sum())
        self.weights = np.pad(weights * scale, spare).astype(np.float32)
        self.workspace.load(0, [len(self)], self.rows, 2 * self.y - 1, self.weights)
        self.offsets = self.workspace.offsets(len(self))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def shares(self) -> Floats32:
        """Weights to standardise by: they sum to one, and give each class at least a row's share.

        Or a term that marks only a class of next to no weight would escape its ridge.
        """
        is_positive = self.y > 0
        totals = np.bincount(is_positive, self.weights, 2) / self.weights.sum(dtype=float)
        factors = np.maximum(1 / len(self) / (totals + 1e-30), 1).astype(np.float32)
        lifted = self.weights * factors[is_positive.view(np.uint8)]
        return lifted / lifted.sum()

    def logits(self, genes: Array) -> Floats32:
        """Return the outputs of a program's genes, added to the offsets."""
        (outputs,) = self.workspace.outputs(genes[None], np.zeros(1, np.int64), len(self))
        return outputs + self.offsets

    def losses(self, logits: Floats32) -> Floats32:
        """Return each row's weighted log loss, which is huge if its logit overflowed."""
        return np.fmin(LOSS(self.y[None], logits[None]), np.float32(1e12)) * self.weights

    def metrics(self, genes: Array) -> TrainingMetrics:
        """Return the metrics of a program that is added to the offsets."""
        logits, weights = self.logits(genes)[None].astype(float), self.weights.astype(float)
        return metrics_from_sums(confusion_sums(logits, np.zeros(1), self.y > 0, weights)[0], None)
