"""Choosing a run's champion: by a ranking on a sample, and then by the error over all rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._model.model import DecisionFunction
from ..._model.program import Program
from ..._training.history.metrics import TrainingMetrics, confusion_sums, metrics_from_sums
from ..._training.parallel.stopping import StopToken
from ..._training.prediction.predictor import PackedFunction
from ..._training.preprocessing.problem import Problem, Sample
from ..._utils.typing import Floats


@dataclass(frozen=True)
class Criterion:
    """The loss by which programs are chosen: one minus the AUC, or the weighted error.

    With ``best_threshold``, calibration will follow, so a program is judged at its best threshold
    and not at zero.
    """

    auc: bool
    best_threshold: bool

    def losses(self, outputs: NDArray[np.floating], sample: Sample) -> tuple[Floats, Floats]:
        """Return the loss and the threshold of each row of outputs. Overflow has infinite loss."""
        losses = np.full(len(outputs), np.inf)
        thresholds = np.zeros(len(outputs))
        signed = np.where(sample.y, sample.weights, -sample.weights)
        n_positive = sample.weights[sample.y].sum()
        for k, row in enumerate(outputs):
            if not np.isfinite(row).all():
                continue
            if self.best_threshold:
                thresholds[k], gain = best_threshold(row, signed)
            else:
                gain = np.where(row > 0, signed, 0).sum()
            losses[k] = 1 - _auc(row, sample) if self.auc else n_positive - gain
        return losses, thresholds


def best_threshold(outputs: NDArray[np.floating], signed: Floats) -> tuple[float, float]:
    """Return the threshold with the most signed weight above it, and that weight.

    The threshold lies between two outputs, or is infinite if one class for all rows is best.
    """
    order = outputs.argsort()
    values = outputs[order].astype(np.float64, copy=False)
    ascending = np.concatenate([[-np.inf], values, [np.inf]])
    below = np.concatenate([[0.0], signed[order].cumsum()])
    # Outputs that differ only by rounding are ties; an export may round them otherwise.
    below[1:-1][np.diff(values) <= 1e-9 * np.abs(values[1:]) + 1e-30] = np.inf
    best = below.argmin()
    return float(ascending[best] / 2 + ascending[best + 1] / 2), below[-1] - below[best]


def _auc(outputs: NDArray[np.floating], sample: Sample) -> float:
    """Return the weighted area under the ROC curve; a tie counts half.

    Every run ranks its whole population, on which ``roc_auc_score`` is 20 times slower.
    """
    _, ranks = np.unique(outputs, return_inverse=True)
    positive = np.bincount(ranks, sample.weights * sample.y)
    negative = np.bincount(ranks, sample.weights * ~sample.y)
    pairs = positive.sum() * negative.sum()
    return (positive * (negative.cumsum() - negative / 2)).sum() / pairs


def pack_programs(
    problem: Problem, layers: Sequence[Program], programs: Sequence[Program]
) -> PackedFunction:
    """Return a function that gives the outputs of ``programs``, which may read the ``layers``."""
    weights = (0.0,) * len(layers) + (1.0,) * len(programs)
    function = DecisionFunction(problem.features, (*layers, *programs), weights)
    return PackedFunction(function.pruned(), len(programs))


def select_best(
    problem: Problem,
    layers: Sequence[Program],
    shortlist: Sequence[Program],
    n_finalists: int,
    sample: Sample,
    criterion: Criterion,
    stop: StopToken,
) -> tuple[list[Program], TrainingMetrics]:
    """Return the shortlist with its champion first, and the champion's metrics.

    The sample ranks the shortlist and sets the thresholds. The best ``n_finalists`` are then run
    on all rows, unless the time is up. Ties go to the shorter program.
    """
    outputs = pack_programs(problem, layers, shortlist).outputs(problem.table, sample.rows)
    losses, thresholds = criterion.losses(outputs, sample)
    lengths = np.array([len(program) for program in shortlist])
    order = np.lexsort((lengths, losses.round(12)))
    is_everything = len(sample.rows) == problem.table.n_rows
    if is_everything or criterion.auc:
        n_finalists = 1
    finalists = order[:n_finalists]
    sums = confusion_sums(outputs[finalists], thresholds[finalists], sample.y, sample.weights)
    if not is_everything:
        packed = pack_programs(problem, layers, [shortlist[i] for i in finalists])
        exact = np.zeros_like(sums)
        for chunk, _, outputs in packed.stream(problem.table):
            if stop.expired:
                break
            weights = problem.weights_of(chunk)
            exact += confusion_sums(outputs, thresholds[finalists], problem.y[chunk], weights)
        else:
            sums = exact
    metrics = [
        metrics_from_sums(row, float(losses[i]) if criterion.auc else None)
        for i, row in zip(finalists, sums, strict=True)
    ]
    best = min(range(len(metrics)), key=lambda i: metrics[i].loss)
    ranked = [finalists[best], *(i for i in order if i != finalists[best])]
    return [shortlist[i] for i in ranked], metrics[best]


def squared_errors(problem: Problem, layers: Sequence[Program]) -> Floats:
    """Return each layer's mean squared error over all rows."""
    sums: Any = 0.0
    for chunk, _, outputs in pack_programs(problem, (), layers).stream(problem.table):
        weights = problem.weights_of(chunk)
        sums = sums + confusion_sums(outputs, np.zeros(len(layers)), problem.y[chunk], weights)
    return np.array([metrics_from_sums(row, None).squared_error for row in sums])
