"""The trainer's decisions do not depend on the units of the target."""

from dataclasses import replace

import numpy as np
import pytest

from skdssgp._additive.validation import _is_on_other_scale
from skdssgp._glm.losses.regression import SquaredError
from tests.additive.test_evolved_parts import PARAMS


@pytest.mark.parametrize("unit", [1e-3, 1, 100])
def test_validation_targets_that_drift_are_told_from_those_on_another_scale(unit):
    y, y_val = unit * np.random.default_rng(0).normal(size=(2, 1000))
    assert not _is_on_other_scale(y, y_val + unit)
    assert _is_on_other_scale(y, 20 * y_val)
    assert _is_on_other_scale(y, y_val / 20)


def test_the_penalty_is_in_proportion_to_the_variance_of_the_noise():
    params = replace(PARAMS, loss=SquaredError(0, 1))
    noisy = params.penalty(unexplained=0.5, dispersion=1.0, n_informative=1000)
    clean = params.penalty(unexplained=0.5, dispersion=0.01, n_informative=1000)
    for name in "price", "ridge", "max_ridge_cost":
        assert getattr(clean, name) == pytest.approx(0.01 * getattr(noisy, name)), name
