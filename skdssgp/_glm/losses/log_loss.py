"""The log loss, of two classes and of more."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg

from ..._kernels.losses import LOGISTIC, MAX_EXPONENT, MAX_LOGIT, SOFTMAX
from ..._model.model import Link
from ..._utils.decimals import rounded
from ..._utils.floats import TINY
from ..._utils.typing import Floats, Floats32
from .base import Loss, noisiness

# The most steps of Newton's method towards the intercepts.
_MAX_STEPS = 50
# The relative error of the predicted totals at which those steps end.
_BALANCED = 1e-4
# The prior precision of a weight, for a table that is all noise.
_BINARY_RIDGE = 10
_SOFTMAX_RIDGE = 6
# The least share of noise that the ridge assumes, so that it never vanishes.
_LEAST_NOISE = 0.005
# If nothing is explained, a term of several instructions must gain this many times more.
_SURCHARGE = 30


def log_odds(positive: Floats, negative: Floats) -> Floats:
    """Return each category's log-odds less the table's, from the weights of both classes.

    A prior worth two rows of the rarer class shrinks them towards zero.
    """
    totals = np.array([positive.sum(), negative.sum()])
    if not totals.all():
        return np.zeros(len(positive))
    prior = 2 / totals.min()
    return np.log((positive / totals[0] + prior) / (negative / totals[1] + prior))


class ClassificationLoss(Loss):
    """What the log losses share."""

    # Without this floor, a fit would go on sharpening classes that it already separates.
    resolution = 1e-4
    is_bounded = True

    def category_addends(
        self, y: NDArray[Any], offsets: Floats | None, weights: Floats32 | None
    ) -> list[NDArray[Any]]:
        if offsets is None:
            return []
        targets, scores = self.standardised(y, offsets)
        shift = self.intercepts(targets, scores, np.ones(len(y), np.float32))
        return list(self.inverse_link(scores + np.float32(shift[0])))

    def category_values(self, counts: Floats, sums: Floats, class_index: int) -> Floats:
        is_class = np.arange(len(counts)) == class_index
        values = log_odds(counts[is_class].sum(axis=0), counts[~is_class].sum(axis=0))
        # What an offset expects of a category is not the category's own effect.
        return values - sum(log_odds(expected, counts.sum(axis=0) - expected) for expected in sums)

    def unscaled(self, weights: Floats) -> Floats:
        # Five digits of a logit are more than the data can tell.
        return rounded(weights, 5)


class LogLoss(ClassificationLoss):
    """``log(1 + exp(s)) - y * s``, for a logit ``s`` and a target ``y`` from 0 to 1."""

    link = Link.LOGIT
    kind = LOGISTIC

    def standardised(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats32, Floats32]:
        return y.astype(np.float32)[None], offsets.astype(np.float32)[None]

    def inverse_link(self, scores: Floats32) -> Floats32:
        return 1 / (1 + np.exp(-self.within_certainty(scores)))

    def within_certainty(self, scores: Floats32) -> Floats32:
        return scores.clip(-MAX_LOGIT, MAX_LOGIT)

    def intercepts(self, y: Floats32, scores: Floats32, weights: Floats32) -> Floats:
        (positive,) = _totals(y, weights)
        (negative,) = _totals(1 - y, weights)
        shift = 0.0
        # Newton's method on the log-odds of the predicted total, in which a rare class is linear.
        for _ in range(_MAX_STEPS):
            odds = _odds(scores[0] + np.float32(shift))
            p_negative = 1 / (1 + odds)
            of_negative = weights * p_negative
            of_positive = of_negative * odds
            predicted = float(of_positive.sum()) + TINY
            rest = float(of_negative.sum()) + TINY
            excess = math.log(predicted / rest * negative / positive)
            if abs(excess) < _BALANCED:
                break
            slope = float(of_positive @ p_negative) * (1 / predicted + 1 / rest)
            # The step is cut to a safe length, as its slope vanishes if classes are separated.
            shift -= math.copysign(min(abs(excess) / (slope + _BALANCED), 1 + abs(excess)), excess)
        return np.array([shift])

    def error(self, y: Floats32, scores: Floats32, weights: Floats32) -> float:
        return float(((scores[0] > 0) != y[0]) @ weights / weights.sum())

    def ridge(self, unexplained: float) -> float:
        # The less noise is left, the larger the logits are.
        return _BINARY_RIDGE * max(unexplained, _LEAST_NOISE)

    def surcharge(self, unexplained: float) -> float:
        # With two classes and much noise, most interactions that seem to pay are luck.
        return 1 + _SURCHARGE * noisiness(unexplained)


class SoftmaxLoss(ClassificationLoss):
    """``log(sum(exp(s))) - sum(y * s)``, with an output for each of ``class_indices``."""

    link = Link.SOFTMAX
    kind = SOFTMAX

    def __init__(self, class_indices: Sequence[int]) -> None:
        self.class_indices = tuple(class_indices)
        self.n_outputs = len(class_indices)

    def standardised(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats32, Floats32]:
        targets = (y == np.array(self.class_indices)[:, None]).astype(np.float32)
        return targets, np.zeros(targets.shape, np.float32)

    def inverse_link(self, scores: Floats32) -> Floats32:
        odds = _odds(scores - scores.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def within_certainty(self, scores: Floats32) -> Floats32:
        return np.maximum(scores - scores.max(axis=0), -MAX_LOGIT)

    def intercepts(self, y: Floats32, scores: Floats32, weights: Floats32) -> Floats:
        target = np.log(_totals(y, weights))
        shifts = np.zeros(len(y))
        # Newton's method on the logarithms of the classes' totals, in which a rare one is linear.
        for _ in range(_MAX_STEPS):
            p = self.inverse_link(scores + shifts.astype(np.float32)[:, None])
            predicted = _totals(p, weights)
            excess = np.log(predicted) - target
            if np.abs(excess).max() < _BALANCED:
                break
            step = _balancing_step(p, weights, predicted, excess)
            step -= step.mean()
            # The step is cut to a safe length, as its slope vanishes if classes are separated.
            shifts -= step / max(np.abs(step).max() / (1 + np.abs(excess).max()), 1)
        return shifts

    def error(self, y: Floats32, scores: Floats32, weights: Floats32) -> float:
        return float(np.average(scores.argmax(axis=0) != y.argmax(axis=0), weights=weights))

    def ridge(self, unexplained: float) -> float:
        return _SOFTMAX_RIDGE * max(unexplained, _LEAST_NOISE)

    def price_factor(self, unexplained: float) -> float:
        # By chance alone, a term gains a little for each class that is still uncertain.
        return math.sqrt(self.n_outputs * unexplained)


def _balancing_step(p: Floats32, weights: Floats32, totals: Floats, excess: Floats) -> Floats:
    """Return the shifts that change the logarithms of the predicted ``totals`` by ``excess``.

    Conjugate gradients need no matrix of class by class. The roots make the system symmetric.
    """
    roots = np.sqrt(totals)

    def change(step: Floats) -> Floats:
        shared = p @ ((step / roots).astype(np.float32) @ p * weights)
        return (1 + _BALANCED) * step - shared / roots

    # No shift changes the sum of the totals.
    wanted = roots * (excess - excess @ totals / totals.sum())
    slopes = LinearOperator((len(p), len(p)), change, dtype=float)
    return cg(slopes, wanted, rtol=_BALANCED, maxiter=_MAX_STEPS)[0] / roots


def _odds(logits: Floats32) -> Floats32:
    odds = logits.clip(-MAX_EXPONENT, MAX_EXPONENT)
    return np.exp(odds, out=odds)


def _totals(values: Floats32, weights: Floats32) -> Floats:
    """Return the weighted sum for each output, which is never zero."""
    return (values * weights).sum(axis=1).astype(float) + TINY
