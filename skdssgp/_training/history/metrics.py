"""How well a program classifies the training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._model.operators import squash
from ..._utils.typing import Floats, Floats32, Mask

# Rows on which a run measures its programs.
SAMPLE_SIZE = 2**15


@dataclass(frozen=True)
class TrainingMetrics:
    """A program's metrics on the training rows. ``loss`` is the one that selection minimises."""

    loss: float
    training_error: float
    detection_rate: float
    false_positive_rate: float
    degenerate: bool
    squared_error: float


def confusion_sums(outputs: Floats, thresholds: Floats, positive: Mask, weights: Floats) -> Floats:
    """Return for each program the sums that `metrics_from_sums` reads.

    The sums of several chunks of rows can be added.
    """
    on_positive = weights * positive
    on_negative = weights * ~positive
    targets = np.where(positive, 1.0, -1.0)

    def sums(output: Floats, threshold: float) -> list[Any]:
        flagged = output > threshold
        return [
            np.einsum("i,i", on_positive, flagged),
            on_positive.sum(),
            np.einsum("i,i", on_negative, flagged),
            on_negative.sum(),
            np.count_nonzero(output > 0),
            len(output),
            np.einsum("i,i", weights, (targets - squash(output)) ** 2),
        ]

    return np.array(list(map(sums, outputs, thresholds)))


def metrics_from_sums(sums: Floats, auc_loss: float | None) -> TrainingMetrics:
    """Return the metrics for a row of `confusion_sums`; the loss is ``auc_loss`` or the error."""
    true_positives, positive, false_positives, negative, n_above_zero, n_rows, squared = (
        sums.tolist()
    )
    error = (positive - true_positives + false_positives) / (positive + negative)
    return TrainingMetrics(
        loss=error if auc_loss is None else auc_loss,
        training_error=error,
        detection_rate=true_positives / (positive or 1),
        false_positive_rate=false_positives / (negative or 1),
        degenerate=n_above_zero in (0, n_rows),
        squared_error=squared / (positive + negative),
    )


def metrics_by_class(
    scores: Floats32, targets: Floats32, weights: Floats32
) -> list[TrainingMetrics]:
    """Return the metrics of each class against the rest. The arrays are by output and row."""
    margins: Any = scores if len(scores) == 1 else (scores == scores.max(axis=0)) - 0.5
    shares = weights.astype(float)
    metrics = []
    for margin, target in zip(margins, targets, strict=True):
        (sums,) = confusion_sums(margin[None], np.zeros(1), target > 0, shares)
        metrics.append(metrics_from_sums(sums, auc_loss=None))
    return metrics
