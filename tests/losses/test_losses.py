"""The losses against scikit-learn's metrics, and their derivatives against finite differences."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from sklearn import metrics

from skdssgp._losses.log_loss import LogLoss, SoftmaxLoss
from skdssgp._losses.regression import PinballLoss, regression_loss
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
    """A loss, the user's targets, and float64 targets and scores."""
    if name in REGRESSION:
        y = 40 * rng.gamma(2, size=30)
        y[:5] *= name == "gamma"
        loss = regression_loss(name, 0.8, 1.5, y, None, None)
    else:
        loss = LogLoss() if name == "logit" else SoftmaxLoss(range(3))
        y = np.arange(30) % max(loss.n_outputs, 2)
    return (
        loss,
        y,
        loss.standardised(y, np.zeros(30))[0].astype(float),
        rng.normal(size=(loss.n_outputs, 30)),
    )


@pytest.mark.parametrize("name", NAMES)
@given(seeds)
def test_the_value_is_scikit_learns(name, seed):
    loss, y, targets, scores = case(name, np.random.default_rng(seed))
    means = loss.inverse_link(scores)
    if name in REGRESSION:
        predicted = means[0] * loss.scale + loss.centre
        expected = REGRESSION[name](y, predicted)
        error = metrics.root_mean_squared_error(y, predicted)
        assert loss.error(targets, scores, np.ones(30)) == pytest.approx(error, rel=1e-5)
    else:
        expected = metrics.log_loss(y, means.T)
    assert loss.unscaled_loss(loss(targets, scores).mean()) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", NAMES)
@given(seeds)
def test_derivatives(name, seed):
    rng = np.random.default_rng(seed)
    loss, _, y, scores = case(name, rng)
    step, size = rng.normal(size=scores.shape), 1e-5
    low, middle, high = (loss(y, scores + shift * step) for shift in (-size, 0, size))
    gradients, hessians = loss.gradient_hessian(y, scores)
    is_smooth = np.abs(y - scores).min(axis=0) > 0.1  # the pinball loss's kink is rounded
    np.testing.assert_allclose(
        (gradients * step).sum(axis=0)[is_smooth], ((high - low) / (2 * size))[is_smooth], atol=1e-6
    )
    if not isinstance(loss, PinballLoss):
        curvature = loss.curvature(y, gradients, hessians, step)
        np.testing.assert_allclose(
            curvature, (high - 2 * middle + low) / size**2, rtol=2e-3, atol=1e-3
        )


@pytest.mark.parametrize("name", NAMES)
@given(seeds)
def test_the_intercepts_make_predictions_unbiased(name, seed):
    rng = np.random.default_rng(seed)
    (loss, _, y, scores), weights = case(name, rng), rng.random(30)
    scores = scores * rng.choice([0, 1, 4]) + rng.normal(0, 3, (len(y), 1))
    predicted = loss.inverse_link(scores + loss.intercepts(y, scores, weights)[:, None])
    if isinstance(loss, PinballLoss):
        below, covered = (weights @ (y[0] < predicted[0] + side) for side in (-1e-9, 1e-9))
        assert below <= loss.quantile * weights.sum() <= covered
    else:
        np.testing.assert_allclose(predicted @ weights, y @ weights, rtol=1e-3, atol=1e-6)
