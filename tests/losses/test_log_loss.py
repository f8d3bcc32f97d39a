"""The log loss against scikit-learn's, and its derivatives against finite differences."""

import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import log_loss

from skdssgp._losses.log_loss import LogLoss
from tests.problems import seeds


@given(seeds)
def test_value_and_derivatives(seed):
    rng, loss, step = np.random.default_rng(seed), LogLoss(), 1e-4
    y, scores = np.arange(20.0) % 2, 3 * rng.normal(size=20)
    assert loss(y, scores).mean() == pytest.approx(log_loss(y, loss.inverse_link(scores)))
    low, middle, high = (loss(y, scores + shift) for shift in (-step, 0, step))
    gradients, hessians = loss.gradient_hessian(y, scores)
    np.testing.assert_allclose(gradients, (high - low) / (2 * step), atol=1e-6)
    np.testing.assert_allclose(hessians, (high - 2 * middle + low) / step**2, atol=1e-5)


def test_the_baseline_is_the_weighted_log_odds():
    y, weights = np.array([True, False, False]), np.float32([3, 1, 0.5])
    assert LogLoss().baseline(y, weights) == pytest.approx(np.log(2))
    assert LogLoss().baseline(y, None) == pytest.approx(np.log(0.5))
