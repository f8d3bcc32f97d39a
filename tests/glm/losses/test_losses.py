"""The losses against scikit-learn's metrics, and their derivatives against finite differences."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from scipy.special import logsumexp
from sklearn import metrics

from skdssgp._glm.losses.catalogue import LOSSES
from skdssgp._glm.losses.log_loss import LogLoss, SoftmaxLoss
from skdssgp._glm.losses.regression import PinballLoss, TweedieLoss, regression_loss
from skdssgp._kernels.compiler import entry
from skdssgp._kernels.losses import GRADIENTS, curvature
from skdssgp._utils.floats import HUGE
from tests.problems import seeds

REGRESSION = {
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=1.5),
    "quantile": partial(metrics.mean_pinball_loss, alpha=0.8),
}
NAMES = ["logit", "softmax", *REGRESSION]


def case(name, rng):
    """A loss, the user's targets, and its own targets and scores."""
    if name in REGRESSION:
        y = 40 * rng.gamma(2, size=64)
        y[:5] *= name == "gamma"
        parameter = LOSSES[name].parameter_of(SimpleNamespace(quantile=0.8, power=1.5))
        loss = regression_loss(name, parameter, y, None, None)
    else:
        loss = LogLoss() if name == "logit" else SoftmaxLoss(range(3))
        y = np.arange(64) % max(loss.n_outputs, 2)
    return (
        loss,
        y,
        loss.standardised(y, np.zeros(64))[0],
        rng.normal(size=(loss.n_outputs, 64)).astype(np.float32),
    )


@pytest.mark.parametrize("name", NAMES)
@given(seeds)
def test_the_value_is_scikit_learns(name, seed):
    loss, y, targets, scores = case(name, np.random.default_rng(seed))
    means = loss.inverse_link(scores.astype(float))
    if name in REGRESSION:
        predicted = means[0] * loss.scale + loss.centre
        expected = REGRESSION[name](y, predicted)
        error = metrics.root_mean_squared_error(y, predicted)
        assert loss.error(targets, scores, np.ones(64)) == pytest.approx(error, rel=1e-5)
    else:
        expected = metrics.log_loss(y, means.T)
    assert loss.unscaled_loss(loss(targets, scores).mean()) == pytest.approx(expected, rel=1e-5)


def plain_loss(loss, y, scores):
    """Each row's loss in float64, up to a constant."""
    y, s = y.astype(float), scores.astype(float)
    if isinstance(loss, SoftmaxLoss):
        return logsumexp(s, axis=0) - (y * s).sum(axis=0)
    if isinstance(loss, LogLoss):
        return (np.logaddexp(0, s) - y * s)[0]
    if isinstance(loss, PinballLoss):
        return np.maximum(loss.quantile * (y - s), (loss.quantile - 1) * (y - s))[0]
    if isinstance(loss, TweedieLoss):
        up, down = (np.exp(a * s) / a if a else s for a in (2 - loss.power, 1 - loss.power))
        return (up - y * down)[0]
    return (s - y)[0] ** 2 / 2


@entry
def curvature_along(kind, parameter, y, weights, by_row, change):
    return curvature(kind, parameter, y, weights, by_row, change)


@pytest.mark.parametrize("name", NAMES)
@given(seeds)
def test_derivatives(name, seed):
    rng = np.random.default_rng(seed)
    loss, _, y, scores = case(name, rng)
    step, size = rng.normal(size=scores.shape).astype(np.float32), np.float64(1e-4)
    low, middle, high = (plain_loss(loss, y, scores + shift * step) for shift in (-size, 0, size))
    weights = rng.random(64, np.float32)
    total, by_row = loss.evaluate(y, scores, weights)
    assert total == pytest.approx(loss(y, scores) @ weights, rel=1e-5)
    is_smooth = np.abs(y - scores).min(axis=0) > 0.1  # the pinball loss's kink is rounded
    slopes, expected = (by_row[GRADIENTS] * step).sum(axis=0), weights * (high - low) / (2 * size)
    np.testing.assert_allclose(slopes[is_smooth], expected[is_smooth], rtol=1e-4, atol=1e-5)
    if not isinstance(loss, PinballLoss):
        found = curvature_along(loss.kind, loss.parameter, y, weights, by_row, step)
        assert found == pytest.approx(weights @ (high - 2 * middle + low) / size**2, rel=1e-3)


def test_the_log_loss_keeps_its_precision_on_rows_that_are_all_but_certain():
    scores, y = np.linspace(-50, 50, 128, dtype=np.float32)[None], np.ones((1, 128), np.float32)
    np.testing.assert_allclose(LogLoss()(y, scores), np.logaddexp(0, -scores[0]), rtol=1e-5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("overflow", [np.inf, -np.inf, np.nan])
def test_a_score_that_overflowed_has_a_huge_loss(name, overflow):
    loss, _, y, scores = case(name, np.random.default_rng(0))
    scores[0, 7] = overflow
    assert np.flatnonzero(loss(y, scores) == np.float32(HUGE)).tolist() == [7]


@pytest.mark.parametrize("name", NAMES)
@given(seeds)
def test_the_intercepts_make_predictions_unbiased(name, seed):
    rng = np.random.default_rng(seed)
    (loss, _, y, scores), weights = case(name, rng), rng.random(64)
    y, scores = y.astype(float), scores * rng.choice([0, 1, 4]) + rng.normal(0, 3, (len(y), 1))
    predicted = loss.inverse_link(scores + loss.intercepts(y, scores, weights)[:, None])
    if isinstance(loss, PinballLoss):
        below, covered = (weights @ (y[0] < predicted[0] + side) for side in (-1e-9, 1e-9))
        assert below <= loss.quantile * weights.sum() <= covered
    else:
        np.testing.assert_allclose(predicted @ weights, y @ weights, rtol=1e-3, atol=1e-6)
