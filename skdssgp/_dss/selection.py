"""Choosing a run's result: a shortlist on samples, and then the lowest error over all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._model.model import Scorer
from .._model.operators import squash
from .._model.program import Program
from .._parallel.stopping import Control
from .._prediction.predictor import Floats, PackedScorer
from .._preprocessing.problem import Problem, Sample

N_FINALISTS = 4


@dataclass(frozen=True)
class Criterion:
    """``movable``: calibration will follow, so a program is judged at its best threshold."""

    auc: bool
    movable: bool

    def judge(self, outputs: NDArray[np.floating], sample: Sample) -> tuple[Floats, Floats]:
        """The loss and the threshold of each row of outputs. Overflow loses to anything."""
        finite = np.isfinite(outputs).all(axis=1)
        losses, thresholds = np.full(len(outputs), np.inf), np.zeros(len(outputs))
        signed = np.where(sample.positive, sample.weights, -sample.weights)
        n_positive = sample.weights[sample.positive].sum()
        if finite.any():
            outputs = outputs[finite]
            if self.movable:
                thresholds[finite], gains = best_thresholds(outputs, signed)
            else:
                gains = np.where(outputs > 0, signed, 0).sum(axis=1)
            losses[finite] = 1 - auc(outputs, sample) if self.auc else n_positive - gains
        return losses, thresholds


def best_thresholds(outputs: NDArray[np.floating], signed: Floats) -> tuple[Floats, Floats]:
    """For each row of outputs, the threshold with the most signed weight above it, and that weight.

    A threshold lies between two outputs, or is infinite if one class for all rows is best.
    """
    thresholds, gains = [], []
    for row in outputs:
        order = row.argsort()
        values = row[order].astype(np.float64, copy=False)
        ascending = np.concatenate([[-np.inf], values, [np.inf]])
        below = np.concatenate([[0.0], signed[order].cumsum()])
        total = below[-1]
        # Outputs that differ only by rounding are ties; an export may round them otherwise.
        below[1:-1][np.diff(values) <= 1e-9 * np.abs(values[1:]) + 1e-30] = np.inf
        best = below.argmin()
        thresholds.append(ascending[best] / 2 + ascending[best + 1] / 2)
        gains.append(total - below[best])
    return np.array(thresholds), np.array(gains)


def auc(outputs: NDArray[np.floating], sample: Sample) -> Floats:
    """The weighted area under the ROC curve of each row of outputs; a tie counts half."""
    areas = []
    for row in outputs:
        ranks = np.unique(row, return_inverse=True)[1]
        positive = np.bincount(ranks, sample.weights * sample.positive)
        negative = np.bincount(ranks, sample.weights * ~sample.positive)
        pairs = positive.sum() * negative.sum()
        areas.append((positive * (negative.cumsum() - negative / 2)).sum() / pairs)
    return np.array(areas)


@dataclass(frozen=True)
class Verdict:
    """How a program does on the training rows; ``loss`` is the criterion's."""

    loss: float
    training_error: float
    detection_rate: float
    false_positive_rate: float
    degenerate: bool
    squared_error: float


def side_by_side(
    problem: Problem, layers: Sequence[Program], programs: Sequence[Program]
) -> PackedScorer:
    """Gives the outputs of ``programs``, each of which may read the ``layers``."""
    weights = (0.0,) * len(layers) + (1.0,) * len(programs)
    return PackedScorer(
        Scorer(problem.features, (*layers, *programs), weights).pruned(), len(programs)
    )


def tally(
    outputs: Floats, thresholds: Floats, positive: NDArray[np.bool_], weights: Floats
) -> Floats:
    """For each program, the sums that a verdict is made from."""
    on_positive, on_negative = weights * positive, weights * ~positive
    targets = np.where(positive, 1.0, -1.0)
    return np.array(
        [
            [
                np.einsum("i,i", on_positive, flagged := row > threshold),
                on_positive.sum(),
                np.einsum("i,i", on_negative, flagged),
                on_negative.sum(),
                np.count_nonzero(row > 0),
                len(row),
                np.einsum("i,i", weights, (targets - squash(row)) ** 2),
            ]
            for row, threshold in zip(outputs, thresholds, strict=True)
        ]
    )


def verdict_of(sums: Floats, auc_loss: float | None) -> Verdict:
    detected, positive, alarms, negative, n_above_zero, n_rows, squared = sums.tolist()
    error = (positive - detected + alarms) / (positive + negative)
    return Verdict(
        loss=error if auc_loss is None else auc_loss,
        training_error=error,
        detection_rate=detected / positive,
        false_positive_rate=alarms / negative,
        degenerate=n_above_zero in (0, n_rows),
        squared_error=squared / (positive + negative),
    )


def crown(
    problem: Problem,
    layers: Sequence[Program],
    shortlist: Sequence[Program],
    sample: Sample,
    criterion: Criterion,
    control: Control,
) -> tuple[list[Program], Verdict]:
    """The shortlist with its champion first, and the verdict on that one.

    The sample ranks the shortlist and sets the thresholds. The best few are then run on all rows,
    unless the time is up. Ties go to the shorter program.
    """
    outputs = side_by_side(problem, layers, shortlist).outputs(problem.table, sample.rows)
    losses, thresholds = criterion.judge(outputs, sample)
    order = np.lexsort((np.array([len(program) for program in shortlist]), losses.round(12)))
    is_everything = len(sample.rows) == problem.table.n_rows
    finalists = order[: 1 if is_everything or criterion.auc else N_FINALISTS]
    tallies = tally(outputs[finalists], thresholds[finalists], sample.positive, sample.weights)
    if not is_everything:
        packed = side_by_side(problem, layers, [shortlist[i] for i in finalists])
        exact = np.zeros_like(tallies)
        for chunk, _, some in packed.stream(problem.table):
            if control.expired:
                break
            positive, weights = problem.positive[chunk], problem.weights_of(chunk)
            exact += tally(some, thresholds[finalists], positive, weights)
        else:
            tallies = exact
    verdicts = [
        verdict_of(sums, float(losses[i]) if criterion.auc else None)
        for i, sums in zip(finalists, tallies, strict=True)
    ]
    best = min(range(len(verdicts)), key=lambda i: verdicts[i].loss)
    ranked = [finalists[best], *(i for i in order if i != finalists[best])]
    return [shortlist[i] for i in ranked], verdicts[best]
