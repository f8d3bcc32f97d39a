"""What the errors of a formula are taken to be like: equal, in proportion, or with outliers."""

import math
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats

LOSSES = "squared_error", "relative", "robust"
# With four degrees of freedom, Student's t loses a tenth of the precision under normal errors, and
# withstands outliers in a fifth of the rows.
_FREEDOM = 4
# What `student` would give for normal errors of variance 1, but for this divisor.
_NORMAL_LOSS = 2.53
# About the variance of normal errors, over their mean square under the weights of `student`.
_SHRINKAGE = 1.5
# Under this share of the least target, a knee makes no difference that could be measured.
_LOW_KNEE = 1e-4


class Noise(NamedTuple):
    """Errors that are normal, or if they ``have_outliers`` follow Student's t.

    With a ``knee``, they are in ``asinh(y / knee)``: equal below the knee, and relative above it.
    """

    knee: float = 0.0
    have_outliers: bool = False

    @classmethod
    def of_loss(cls, loss: str, y: Floats) -> "Noise":
        """Return the errors under which one of the `LOSSES` is the likelihood."""
        knee = _LOW_KNEE * float(np.abs(y).min()) if loss == "relative" else 0.0
        return cls(knee, loss == "robust")

    def precisions(self, y: Floats) -> Floats:
        """Return the inverse variances of the targets, as shares of that of a target of zero."""
        return 1 / (1 + (y / self.knee) ** 2) if self.knee else np.ones(len(y))

    def variance(self, residuals: Floats) -> float:
        """Return the variance of the errors but for any outliers, given weighted residuals."""
        return float(np.mean(residuals**2)) * (_SHRINKAGE if self.have_outliers else 1.0)


EQUAL_ERRORS = Noise()


def plausible_noises(loss: str, y: Floats) -> list[Noise]:
    """Return the errors under which to compare forms, of which the first are those of the loss.

    Most measurements err in proportion to their size. Were all errors taken to be equal, a formula
    would get more terms for the noise of its largest targets, and miss the shape of the others.
    """
    own = Noise.of_loss(loss, y)
    sizes = np.abs(y)
    if loss != "squared_error" or not sizes.any():
        return [own]
    noises = [own, Noise(float(np.median(sizes[sizes > 0])))]
    if y.min() > 0 or y.max() < 0:
        noises.append(Noise.of_loss("relative", y))
    return noises


def student(errors: Floats, least: float) -> tuple[float, Floats]:
    """Return the loss of errors under Student's t, and the weights that lead to its minimum.

    The loss is the variance of normal errors that are as likely. ``least`` bounds their scale.
    """
    squares = errors**2
    variance = float(np.median(squares)) + least
    for _ in range(4):
        weights = (_FREEDOM + 1) / (_FREEDOM + squares / variance)
        variance = float(weights @ squares / weights.sum()) + least
    surprise = (_FREEDOM + 1) * np.log1p(squares / (_FREEDOM * variance)).mean()
    loss = float(variance * np.exp(surprise)) / _NORMAL_LOSS
    return (loss, weights) if loss < math.inf else (math.inf, np.ones(len(errors)))
