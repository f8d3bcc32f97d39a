"""The losses that are reported to the user, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance

from skdssgp._glm.losses.catalogue import LOSSES


@pytest.mark.parametrize(("name", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_a_deviance_is_scikit_learns(name, power):
    y, means = np.random.default_rng(0).lognormal(size=(2, 50))
    deviances = LOSSES[name].row_losses(y, means, power)
    assert deviances.mean() == pytest.approx(mean_tweedie_deviance(y, means, power=power))
