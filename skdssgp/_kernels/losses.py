"""The value, gradient and Hessian of each loss in `_glm.losses`, in one pass over the rows.

``by_row`` is an array by quantity, output and row. It has the scores, the weighted gradients and
Hessians, and each row's unweighted loss under the first output.
"""

import math
from typing import Any

from .._utils.floats import HUGE, TINY
from .compiler import entry, inlined, inner
from .lanes import (
    NARROW,
    absolute,
    load_narrow,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
    store,
    total,
    where,
)
from .layout import Array
from .operations import logarithm

LOGISTIC, SOFTMAX, SQUARED, PINBALL, TWEEDIE = range(5)
SCORES, GRADIENTS, HESSIANS, LOSSES = range(4)

# Past this logit, float32 can hardly tell a probability from 0 or 1.
MAX_LOGIT = 16
# Past this, an exponential overflows or is a denormal number, which is slow.
MAX_EXPONENT = 60
# The range of the scores under a log link.
MIN_LOG_MEAN, MAX_LOG_MEAN = -30, 20
# Adding this to a float32 rounds it to a whole number.
_ROUNDER = 1.5 * 2**23
_LOG_2 = math.log(2)
_LEAST_ODDS = math.exp(-MAX_LOGIT)


@inner
def exp_less(x: Any, subtracted: float) -> Any:
    """Return ``exp(x) - subtracted`` in float32. For a ``subtracted`` of 1, nothing cancels."""
    x = maximum(minimum(x, MAX_EXPONENT), -MAX_EXPONENT)
    whole = x * (1 / _LOG_2) + _ROUNDER - _ROUNDER
    x = multiply_add(whole, -_LOG_2, x)
    series = multiply_add(multiply_add(x, 1 / 720, 1 / 120), x, 1 / 24)
    series = multiply_add(multiply_add(multiply_add(series, x, 1 / 6), x, 0.5), x, 1.0)
    scale = power_of_two(whole)
    return multiply_add(series * x, scale, scale - subtracted)


@inlined
def logistic(y: Any, score: Any) -> tuple[Any, Any, Any]:
    """Return the log loss of two classes, its gradient and its Hessian."""
    odds = exp_less(0.0 - absolute(score), 0.0)
    both = odds + 1.0
    # The second term is what rounding took from small odds.
    loss = logarithm(both) + (odds - (both - 1.0)) + (maximum(score, 0.0) - score * y)
    less_likely = maximum(odds, _LEAST_ODDS) / both
    gradient = where(score > 0.0, 1.0 - y - less_likely, less_likely - y)
    return loss, gradient, less_likely / both


@inlined
def pinball(y: Any, score: Any, q: float, typical: float) -> tuple[Any, Any, Any]:
    """Return the pinball loss, its gradient, and the residuals' density at zero.

    The loss has no curvature, so that density stands for its Hessian. It is taken from an
    asymmetric Laplace distribution whose mean loss is ``typical``.
    """
    residual = score - y
    slope = where(residual > 0.0, 1 - q, y - y + q)
    # The kink is rounded, or rows that tie with the prediction would all pull one way.
    gradient = slope * maximum(minimum(residual / (0.1 * typical), 1.0), -1.0)
    # A row that is far off gets a lower Hessian, so that one step can reach it.
    hessian = minimum(2.0 * slope / (absolute(residual) + TINY), q * (1 - q) / typical)
    return slope * absolute(residual), gradient, hessian


@inlined
def tweedie(y: Any, score: Any, power: float) -> tuple[Any, Any, Any]:
    """Return half the Tweedie deviance, its gradient and its expected Hessian.

    It is written in the log of the mean over the target, so nothing cancels where they agree.
    """
    # Next to zero, these give the limits that the Poisson and gamma losses are.
    up = 2 - power + 1e-10
    down = 1 - power - 1e-10
    log_y = logarithm(where(y > 0.0, y, 1.0))
    rising = exp_less((score - log_y) * up, 1.0)
    falling = exp_less((score - log_y) * down, 1.0)
    loss = exp_less(log_y * up, 0.0) * (rising / up - falling / down)
    log_mean = maximum(minimum(score, MAX_LOG_MEAN), MIN_LOG_MEAN)
    hessian = exp_less(log_mean * up, 0.0)
    gradient = hessian * (1.0 - y * exp_less(0.0 - log_mean, 0.0))
    return where(y > 0.0, loss, exp_less(score * up, 0.0) / up), gradient, hessian


@inner
def softmax(y: Array, weight: Any, by_row: Array, at: int) -> Any:
    """Store the derivatives of the rows from ``at`` on, and return their losses."""
    highest = load_narrow(by_row, (SCORES, 0, at))
    for k in range(len(y)):
        highest = maximum(highest, load_narrow(by_row, (SCORES, k, at)))
    all_odds = loss = weight * 0.0
    for k in range(len(y)):
        score = load_narrow(by_row, (SCORES, k, at)) - highest
        odds = exp_less(score, 0.0)
        all_odds += odds
        loss -= score * load_narrow(y, (k, at))
        store(by_row, (GRADIENTS, k, at), odds)
    per_odds = 1.0 / all_odds
    for k in range(len(y)):
        p = load_narrow(by_row, (GRADIENTS, k, at)) * per_odds
        store(by_row, (GRADIENTS, k, at), (p - load_narrow(y, (k, at))) * weight)
        store(by_row, (HESSIANS, k, at), p * (1.0 - p) * weight)
    return loss + logarithm(all_odds)


@inner
def typical_pinball(y: Array, by_row: Array, q: float) -> float:
    """Return a mean pinball loss in which no outlier counts for much."""
    losses = 0.0
    for at in range(0, y.shape[1], NARROW):
        residual = load_narrow(by_row, at) - load_narrow(y, at)
        losses += total(minimum(maximum(residual * (1 - q), residual * -q), 1.0))
    return losses / y.shape[1] + 1e-6


@inner
def fill_by_row(kind: int, parameter: float, y: Array, weights: Array, by_row: Array) -> float:
    """Fill ``by_row`` from its scores, and return the weighted loss. An overflow makes it huge."""
    typical = typical_pinball(y, by_row, parameter) if kind == PINBALL else 0.0
    result = 0.0
    for at in range(0, len(weights), NARROW):
        target = load_narrow(y, at)
        score = load_narrow(by_row, at)
        weight = load_narrow(weights, at)
        if kind == SOFTMAX:
            loss = softmax(y, weight, by_row, at)
        else:
            if kind == LOGISTIC:
                loss, gradient, hessian = logistic(target, score)
            elif kind == PINBALL:
                loss, gradient, hessian = pinball(target, score, parameter, typical)
            elif kind == TWEEDIE:
                loss, gradient, hessian = tweedie(target, score, parameter)
            else:
                gradient = score - target
                hessian = weight * 0.0 + 1.0
                loss = gradient * gradient * 0.5
            store(by_row, (GRADIENTS, 0, at), gradient * weight)
            store(by_row, (HESSIANS, 0, at), hessian * weight)
        # The minimum of NaN and a number is that number.
        loss = minimum(loss, HUGE)
        store(by_row, (LOSSES, 0, at), loss)
        result += total(loss * weight)
    return result


@entry
def evaluate_loss(kind: int, parameter: float, y: Array, weights: Array, by_row: Array) -> float:
    """Run `fill_by_row`, for a caller in Python."""
    return fill_by_row(kind, parameter, y, weights, by_row)


@inner
def curvature(
    kind: int, parameter: float, y: Array, weights: Array, by_row: Array, change: Array
) -> float:
    """Return the second derivative of the weighted loss along a change in the scores."""
    result = 0.0
    from_gradient = 1 - parameter if kind == TWEEDIE else 0.0
    for at in range(0, len(weights), NARROW):
        weight = load_narrow(weights, at)
        squares = mean = weight * 0.0
        for k in range(len(y)):
            step = load_narrow(change, (k, at))
            gradient = load_narrow(by_row, (GRADIENTS, k, at))
            if kind == SOFTMAX:
                # The variance of the change under the probabilities.
                share = gradient + weight * load_narrow(y, (k, at))
                mean += share * step
            else:
                share = load_narrow(by_row, (HESSIANS, k, at)) + gradient * from_gradient
            squares += share * step * step
        result += total(squares - mean * (mean / (weight + TINY)))
    return result
