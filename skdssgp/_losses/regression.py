"""The losses of regression, on a standardised target."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.model import Link
from .._utils.decimals import rounded
from .._utils.sampling import subsample_indices
from .._utils.statistics import mean_and_spread
from .._utils.typing import Floats, Floats32
from .base import Loss

# Seven digits are what the float32 search can tell.
_DIGITS = 7


class RegressionLoss(Loss):
    """A loss of ``(y - offset) / scale``, which makes a fit independent of the target's units."""

    link = Link.IDENTITY
    # The user's loss is the standardised one times ``factor * scale ** power``.
    _factor, _power = 2.0, 2

    def __init__(self, offset: float, scale: float) -> None:
        self.offset, self.scale = offset, scale

    def targets(self, y: NDArray[Any]) -> Floats32:
        return ((y - self.offset) / self.scale).clip(-1e15, 1e15).astype(np.float32)[None]

    def baseline(self, y: Floats32, weights: Floats) -> Floats:
        return y @ weights / weights.sum()

    def inverse_link(self, scores: Floats32) -> Floats32:
        return scores

    def error(self, y: Floats32, scores: Floats32, weights: Floats) -> float:
        residuals = (y - self.inverse_link(scores))[0].astype(np.float64)
        return self.scale * math.sqrt(np.average(residuals**2, weights=weights))

    def dispersion(self, y: Floats32, scores: Floats32, weights: Floats32) -> float:
        # Pearson's estimate, as in quasi-likelihood.
        gradients, hessians = self.gradient_hessian(y, scores)
        return float(gradients[0] ** 2 @ weights / (hessians[0] @ weights))

    def unscaled(self, weights: Floats) -> Floats:
        result = rounded(weights * self.scale, _DIGITS)
        places = _DIGITS - 2 - math.floor(math.log10(self.scale))
        result[0, 0] = round(float(weights[0, 0]) * self.scale + self.offset, places)
        return result

    def unscaled_loss(self, loss: float) -> float:
        return self._factor * self.scale**self._power * loss


class SquaredError(RegressionLoss):
    """``(y - s) ** 2 / 2``. The user's loss is the mean squared error."""

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        return np.square(scores[0] - y[0]) / 2

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        return scores - y, np.ones_like(y)


class PinballLoss(RegressionLoss):
    """``max(q * (y - s), (q - 1) * (y - s))``, which is least at the quantile ``q``."""

    _factor, _power = 1.0, 1

    def __init__(self, offset: float, scale: float, quantile: float) -> None:
        super().__init__(offset, scale)
        self.quantile = quantile

    def baseline(self, y: Floats32, weights: Floats) -> Floats:
        return np.quantile(y[0], [self.quantile], weights=weights, method="inverted_cdf").astype(
            float
        )

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        residuals = y[0] - scores[0]
        return np.maximum(self.quantile * residuals, (self.quantile - 1) * residuals)

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        # The expected Hessian is the residuals' density at zero. This is an asymmetric Laplace
        # distribution's, from a mean loss that is winsorised against outliers.
        q, losses = self.quantile, np.sort(self(y, scores)[:: y.size // 1024 + 1])
        typical = max(np.minimum(losses, losses[len(losses) * 9 // 10]).mean(), 1e-6)
        gradients = np.sign(scores - y) * np.where(scores > y, np.float32(1 - q), np.float32(q))
        return gradients, np.full_like(y, q * (1 - q) / typical)

    def for_distillation(self) -> Loss:
        return SquaredError(self.offset, self.scale)


class AbsoluteError(PinballLoss):
    """The pinball loss of the median. The user's loss is the mean absolute error."""

    _factor = 2.0

    def __init__(self, offset: float, scale: float) -> None:
        super().__init__(offset, scale, 0.5)


class LogLinkLoss(RegressionLoss):
    """A loss whose score is the logarithm of the mean. The user's loss is the mean deviance."""

    link = Link.LOG

    def __init__(self, scale: float) -> None:
        super().__init__(0.0, scale)

    def baseline(self, y: Floats32, weights: Floats) -> Floats:
        return np.log(super().baseline(y, weights) + 1e-12)

    def inverse_link(self, scores: Floats32) -> Floats32:
        return np.exp(self.clip(scores))

    def clip(self, scores: Floats32) -> Floats32:
        return scores.clip(-30, 20)

    def unscaled(self, weights: Floats) -> Floats:
        result = rounded(weights, _DIGITS)
        result[0, 0] = round(float(weights[0, 0]) + math.log(self.scale), _DIGITS)
        return result


class PoissonLoss(LogLinkLoss):
    """``y * log(y / m) - y + m``, for the mean ``m = exp(s)``."""

    _power = 1

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        return (y * (np.log(y + np.float32(1e-30)) - scores) - y + np.exp(scores))[0]

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        mean = self.inverse_link(scores)
        return mean - y, mean


class GammaLoss(LogLinkLoss):
    """``y / m - log(y / m) - 1``, for the mean ``m = exp(s)``."""

    _power = 0

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        log_ratios = np.log(y[0] + np.float32(1e-30)) - scores[0]
        return np.expm1(log_ratios) - log_ratios

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        return 1 - y / self.inverse_link(scores), np.ones_like(y)


LOG_LINK_LOSSES = {"poisson": PoissonLoss, "gamma": GammaLoss}
LOSS_NAMES = "squared_error", "absolute_error", *LOG_LINK_LOSSES, "quantile"


def regression_loss(name: str, quantile: Any, y: Floats, weights: Floats32 | None) -> Loss:
    """Return the loss of this name, standardised for a target."""
    mean, spread = mean_and_spread(y, weights)
    if name in LOG_LINK_LOSSES:
        return LOG_LINK_LOSSES[name](mean)
    if name == "squared_error":
        return SquaredError(mean, spread)
    # These losses ignore outliers, so their scale must too.
    low, median, high = np.quantile(y[subsample_indices(len(y), 10_000)], [0.1, 0.5, 0.9]).tolist()
    scale = (high - low) / 2.5 or spread
    return (
        PinballLoss(median, scale, quantile) if name == "quantile" else AbsoluteError(median, scale)
    )
