"""What the errors of a formula are taken to be like: equal, in proportion, or with outliers."""

import math
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats

LOSSES = "squared_error", "relative", "robust"
# With four degrees of freedom, Student's t loses a tenth of the precision under normal errors, and
# withstands outliers in a fifth of the rows.
_DEGREES_OF_FREEDOM = 4
# What `student_loss` would give for normal errors of variance 1, but for this divisor.
_NORMAL_LOSS = 2.53
# About the variance of normal errors, over their mean square under the weights of `student_loss`.
_SHRINKAGE = 1.5
# Under this share of the least target, a knee makes no difference that could be measured.
_LOW_KNEE = 1e-4
# The nats that it takes to say that errors are not all equal.
_KNEE_COST = 2.0
_MAX_LOSS = 1e300


class Noise(NamedTuple):
    """Errors that are normal, or with ``has_outliers`` follow Student's t.

    With a ``knee``, they are in ``asinh(y / knee)``: equal below the knee, and relative above it.
    """

    knee: float = 0.0
    has_outliers: bool = False

    @classmethod
    def of_loss(cls, loss: str, y: Floats) -> "Noise":
        """Return the errors under which one of the `LOSSES` is the likelihood."""
        knee = _LOW_KNEE * float(np.abs(y).min()) if loss == "relative" else 0.0
        return cls(knee, has_outliers=loss == "robust")

    @property
    def cost(self) -> float:
        """The nats that it takes to describe this noise."""
        return _KNEE_COST if self.knee else 0.0

    def precisions(self, y: Floats) -> Floats:
        """Return the inverse variances of the targets, as shares of that of a target of zero."""
        return 1 / (1 + (y / self.knee) ** 2) if self.knee else np.ones(len(y))

    def variance(self, residuals: Floats) -> float:
        """Return the variance of the errors but for any outliers, given weighted residuals."""
        return float(np.mean(residuals**2)) * (_SHRINKAGE if self.has_outliers else 1.0)


EQUAL_ERRORS = Noise()


def plausible_noises(loss: str, y: Floats) -> list[Noise]:
    """Return the noises under which to compare forms, of which the first is that of the loss.

    Most measurements err in proportion to their size. Were all errors taken to be equal, a formula
    would get more terms for the noise of its largest targets, and miss the shape of the others.
    """
    noises = [Noise.of_loss(loss, y)]
    if loss == "squared_error" and y.any():
        noises.append(Noise(knee=float(np.median(np.abs(y[y != 0])))))
        if y.min() > 0 or y.max() < 0:
            noises.append(Noise.of_loss("relative", y))
    return noises


def student_loss(errors: Floats, min_variance: float) -> tuple[float, Floats]:
    """Return the loss of errors under Student's t, and the weights that lead to its minimum.

    The loss is the variance of normal errors that are as likely.
    """
    squares = errors**2
    variance = float(np.median(squares)) + min_variance
    for _ in range(4):
        weights = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + squares / variance)
        variance = float(weights @ squares / weights.sum()) + min_variance
    mean_log = np.log1p(squares / (_DEGREES_OF_FREEDOM * variance)).mean()
    loss = float(variance * np.exp((_DEGREES_OF_FREEDOM + 1) * mean_log)) / _NORMAL_LOSS
    return (loss, weights) if loss < math.inf else (math.inf, np.ones(len(errors)))


def finite_loss(loss: float) -> float:
    """Return a loss as it is reported and stored: very large if it is infinite or NaN."""
    return loss if loss < _MAX_LOSS else _MAX_LOSS
