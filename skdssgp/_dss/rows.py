"""A sample of rows that is loaded once, for many programs to be run on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._evolution.workspace import Workspace
from .._history.metrics import TrainingMetrics, confusion_sums, metrics_from_sums
from .._kernels.layout import Array
from .._losses.log_loss import LogLoss
from .._model.program import Program
from .._preprocessing.problem import Problem
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats32

# The most that a typical row may weigh. A few heavy rows are no proof that a region has none.
_MAX_WEIGHT = 1e4


class LoadedRows:
    """A sample of a problem's ``rows``, whose offsets are the sums of the layers' outputs.

    The weights are scaled so that their weighted loss is a log-likelihood.
    """

    def __init__(
        self, problem: Problem, layers: Sequence[Program], size: int, rng: np.random.Generator
    ) -> None:
        self.workspace = Workspace(problem, layers)
        sample = problem.sample(min(size, rows_in_budget(self.workspace.n_inputs, 1 / 2)), rng)
        indices, shares = sample.rows[sample.weights > 0], sample.weights[sample.weights > 0]
        rows = problem.rows(LogLoss(), indices, shares * len(shares))
        # These rows are all the evidence that a run has, however many they stand for.
        rows = replace(rows, counts=np.sign(rows.weights))
        least = float(shares @ shares) * len(shares) / _MAX_WEIGHT
        dispersion = max(rows.dispersion(rows.shifted(rows.baseline)), least)
        weights = rows.weights / np.float32(dispersion)
        self.workspace.load(0, [len(rows)], rows.indices, 2 * rows.y[0] - 1, weights)
        self.rows = replace(rows, weights=weights, offsets=self.workspace.offsets(len(rows))[None])

    def outputs(self, code: Array, starts: Array) -> Floats32:
        """Return the outputs of some programs' genes."""
        return self.workspace.outputs(code, starts, len(self.rows))

    def logits(self, genes: Array) -> Floats32:
        """Return the outputs of one program's genes, added to the offsets."""
        return self.outputs(genes[None], np.zeros(1, np.int64)) + self.rows.offsets

    def metrics(self, genes: Array) -> TrainingMetrics:
        """Return the metrics of a program that is added to the offsets."""
        logits, weights = self.logits(genes).astype(float), self.rows.weights.astype(float)
        sums = confusion_sums(logits, np.zeros(1), self.rows.y[0] > 0, weights)
        return metrics_from_sums(sums[0], None)
