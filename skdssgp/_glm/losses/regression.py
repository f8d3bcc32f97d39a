"""The losses of regression, on a standardised target."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._kernels.losses import MAX_LOG_MEAN, MIN_LOG_MEAN, PINBALL, SQUARED, TWEEDIE
from ..._model.model import Link
from ..._utils.decimals import rounded
from ..._utils.floats import HUGE, TINY
from ..._utils.sampling import MEDIUM_SAMPLE, subsample_indices
from ..._utils.statistics import mean_and_spread, winsorised
from ..._utils.typing import Floats, Floats32
from .base import Loss, noisiness
from .catalogue import LOSSES

# Seven digits are what the float32 search can tell.
_DIGITS = 7
# The prior precision of a weight, on a target whose variance is one.
_RIDGE = 50
# If nothing is explained, a term of several instructions must gain this many times more.
_SURCHARGE = 60
# This many extreme rows bear each other out, so only fewer can be wild.
_N_AGREEING = 3
# A row is wild if it is this many times further out than the least extreme of those.
_WILD = 2
# A table of fewer rows has no wild ones.
_MIN_ROWS = 20


class RegressionLoss(Loss):
    """A loss of ``(y - centre) / scale``, which makes a fit independent of the target's units."""

    link = Link.IDENTITY
    # What the rounding of float32 leaves of an exact fit.
    resolution = 1e-11
    is_bounded = False
    # Where a few large residuals can sway the held-out loss, progress takes longer to show.
    patience = 3
    # Without a limit, an effect far beyond what the ridge expects, as of a flag on a few huge
    # targets, would be shrunk and then made up by many other terms.
    max_ridge_cost = 30
    # A row with a larger gradient under the constant model is wild.
    max_gradient = math.inf

    def __init__(self, centre: float, scale: float) -> None:
        self.centre = centre
        self.scale = scale

    def standardised(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats32, Floats32]:
        targets = ((y - offsets - self.centre) / self.scale).clip(-HUGE, HUGE)
        return targets.astype(np.float32)[None], np.zeros((1, len(y)), np.float32)

    def inverse_link(self, scores: Floats32) -> Floats32:
        return scores

    def error(self, y: Floats32, scores: Floats32, weights: Floats32) -> float:
        residuals = (y - self.inverse_link(scores))[0].astype(np.float64)
        return self.scale * math.sqrt(np.average(residuals**2, weights=weights))

    def _first_gradients(self, y: Floats32, offsets: Floats32) -> Floats32:
        """Return the size of each row's gradient under the constant model."""
        return np.abs(y - offsets)[0]

    def limit_wild_rows(self, y: Floats, offsets: Floats | None) -> Self:
        """Take as wild any one or two of these rows that are far beyond all the others."""
        if len(y) >= _MIN_ROWS:
            scaled = self.standardised(y, np.zeros(len(y)) if offsets is None else offsets)
            largest = np.partition(self._first_gradients(*scaled), -_N_AGREEING)[-_N_AGREEING:]
            if largest.max() > _WILD * largest[0] > 0:
                self.max_gradient = _WILD * float(largest[0])
        return self

    def trust(self, y: Floats32, offsets: Floats32) -> Floats32 | None:
        # Evidence must survive dropping a row, so the loss of a wild one falls as it goes further
        # out. A weight, unlike a clipped target, keeps a law exact.
        if self.max_gradient == math.inf:
            return None
        excess = np.maximum(self._first_gradients(y, offsets) / np.float32(self.max_gradient), 1)
        return np.maximum(excess**-4, np.float32(1e-6))

    def ridge(self, unexplained: float) -> float:
        return _RIDGE

    def dispersion(self, gradients: Floats32, hessians: Floats32, weights: Floats32) -> float:
        # Pearson's estimate, as in quasi-likelihood.
        return float(np.square(gradients[0], dtype=float) @ weights / (hessians[0] @ weights))

    def category_addends(
        self, y: NDArray[Any], offsets: Floats | None, weights: Floats32 | None
    ) -> list[NDArray[Any]]:
        values = winsorised(y if offsets is None else y - offsets)
        centre, spread = mean_and_spread(values, weights)
        return [(values - centre) / spread]

    def category_values(self, counts: Floats, sums: Floats, class_index: int) -> Floats:
        # The mean, as if the category also had five rows at the table's mean.
        return sums[0] / (counts[0] + 5)

    def unscaled(self, weights: Floats) -> Floats:
        result = rounded(weights * self.scale, _DIGITS)
        places = _DIGITS - 2 - math.floor(math.log10(self.scale))
        result[0, 0] = round(float(weights[0, 0]) * self.scale + self.centre, places)
        return result


class SquaredError(RegressionLoss):
    """``(y - s) ** 2 / 2``. The user's loss is the mean squared error."""

    kind = SQUARED

    def intercepts(self, y: Floats32, scores: Floats32, weights: Floats32) -> Floats:
        return np.average((y - scores).astype(float), axis=1, weights=weights)

    def unscaled_loss(self, loss: float) -> float:
        return 2 * self.scale**2 * loss


class PinballLoss(RegressionLoss):
    """``max(q * (y - s), (q - 1) * (y - s))``, which is least at the quantile ``q``.

    The user's loss is ``factor`` times that: the absolute error is twice the median's.
    """

    kind = PINBALL

    def __init__(self, centre: float, scale: float, quantile: float, factor: float = 1) -> None:
        super().__init__(centre, scale)
        self.parameter = self.quantile = quantile
        self._factor = factor

    def intercepts(self, y: Floats32, scores: Floats32, weights: Floats32) -> Floats:
        residuals = (y - scores)[0].astype(float)
        weights = weights.astype(float)
        return np.quantile(residuals, [self.quantile], weights=weights, method="inverted_cdf")

    def dispersion(self, gradients: Floats32, hessians: Floats32, weights: Floats32) -> float:
        # Rows that tie with their prediction say nothing of the noise of the others.
        return super().dispersion(gradients, hessians, weights * (np.abs(gradients[0]) + TINY))

    def for_distillation(self) -> Loss:
        return SquaredError(self.centre, self.scale)

    def unscaled_loss(self, loss: float) -> float:
        return self._factor * self.scale * loss


class TweedieLoss(RegressionLoss):
    """Half the deviance of a target whose variance grows as its mean ``exp(s)`` to a ``power``.

    A power of 1 gives the Poisson loss, and 2 the gamma loss. The target is divided by its mean,
    ``scale``, and the offsets are shifted by their ``centre`` so that they too predict a mean of 1.
    """

    link = Link.LOG
    kind = TWEEDIE

    def __init__(
        self, power: float, y: Floats, offsets: Floats | None, weights: Floats32 | None
    ) -> None:
        mean, spread = mean_and_spread(y, weights)
        centre = 0.0
        rates = y[y > 0]
        if offsets is not None:
            shifted = np.exp(offsets - offsets.max())
            centre = offsets.max() + math.log(np.average(shifted, weights=weights))
            rates = rates / np.maximum(shifted[y > 0], 1e-200)
        super().__init__(centre, mean)
        self.parameter = self.power = float(power)
        # A target that varies by a thousandth of its mean has effects of that size on its log.
        self._score_scale = min(spread / mean, 1.0)
        # An exponential can run away on a new row. This bound is far above any sound prediction,
        # unless the largest target is an outlier, and then it is that target.
        high = np.quantile(rates[subsample_indices(len(rates), MEDIUM_SAMPLE)], 0.99)
        bound = math.log(max(rates.max(), 10 * high))
        if offsets is not None:
            bound -= offsets.max()
        self.max_score = math.floor(100 * bound) / 100

    def standardised(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats32, Floats32]:
        targets = np.where(y > 0, np.maximum(y / self.scale, 1e-20), 0)
        return targets.astype(np.float32)[None], (offsets - self.centre).astype(np.float32)[None]

    def inverse_link(self, scores: Floats32) -> Floats32:
        return np.exp(scores.clip(MIN_LOG_MEAN, MAX_LOG_MEAN))

    def intercepts(self, y: Floats32, scores: Floats32, weights: Floats32) -> Floats:
        highest = scores.max()
        weights = weights.astype(float)
        predicted = np.exp(scores - highest, dtype=float) @ weights
        return np.log((y @ weights + TINY) / (predicted + TINY)) - highest

    def _first_gradients(self, y: Floats32, offsets: Floats32) -> Floats32:
        means = self.inverse_link(offsets)
        return (np.abs(y - means) * means ** (1 - self.power))[0]

    def ridge(self, unexplained: float) -> float:
        return _RIDGE / self._score_scale**2

    def surcharge(self, unexplained: float) -> float:
        # Counts and claims are mostly noise, where most interactions that seem to pay are luck.
        return 1 + _SURCHARGE * noisiness(unexplained)

    def category_addends(
        self, y: NDArray[Any], offsets: Floats | None, weights: Floats32 | None
    ) -> list[NDArray[Any]]:
        targets, scores = self.standardised(y, np.zeros(len(y)) if offsets is None else offsets)
        observed = targets[0].astype(float)
        expected = self.inverse_link(scores)[0]
        return [observed, expected, observed**2 / expected]

    def category_values(self, counts: Floats, sums: Floats, class_index: int) -> Floats:
        # The log of observed over expected. Both get a prior that is worth two events, given
        # Pearson's dispersion within the categories, as `log_odds` has for a classifier.
        observed, expected, squares = sums
        rates = (observed + TINY) / (expected + TINY)
        scatter = np.maximum(squares - observed * rates, 0) / rates**self.power
        prior = 2 * (scatter.sum() + self._score_scale**2) / (np.maximum(counts - 1, 0).sum() + 1)
        # Above a power of 1, a category of low mean has less variance, and needs less of a prior.
        priors = prior * np.minimum((observed + prior) / (expected + prior), 1) ** (self.power - 1)
        return np.log((observed + priors) / (expected + priors)) / self._score_scale

    def unscaled(self, weights: Floats) -> Floats:
        result = rounded(weights, _DIGITS)
        result[0, 0] = round(float(weights[0, 0]) + math.log(self.scale) - self.centre, _DIGITS)
        return result

    def unscaled_loss(self, loss: float) -> float:
        return 2 * self.scale ** (2 - self.power) * loss


def regression_loss(
    name: str, parameter: float, y: Floats, offsets: Floats | None, weights: Floats32 | None
) -> Loss:
    """Return the loss of this name, with its power or quantile, standardised for a target."""
    family = LOSSES[name].family
    if family == "tweedie":
        return TweedieLoss(parameter, y, offsets, weights).limit_wild_rows(y, offsets)
    y = y if offsets is None else y - offsets
    mean, spread = mean_and_spread(y, weights)
    if family == "gaussian":
        return SquaredError(mean, spread).limit_wild_rows(y, None)
    # These losses ignore outliers, so their scale must too. It leaves out the rows that tie with
    # the median, which may be nearly all.
    sample = y[subsample_indices(len(y), MEDIUM_SAMPLE)]
    median = float(np.median(sample))
    distances = np.abs(sample[sample != median] - median)
    scale = float(np.quantile(distances, 2 / 3)) if len(distances) else spread
    return PinballLoss(median, scale, parameter, factor=2 if name == "absolute_error" else 1)
