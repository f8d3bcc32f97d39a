"""Targets that lie far beyond all the others, and so lose their weight."""

import numpy as np
import pytest

from skdssgp._glm.losses.regression import SquaredError


@pytest.mark.parametrize("reach", [0.01, 1, 30])
def test_only_a_target_far_beyond_the_others_loses_weight_in_any_units(reach):
    y = reach * np.append(np.linspace(-1, 1, 100), 10)
    loss = SquaredError(0, 1).limit_wild_rows(y, offsets=None)
    trust = loss.trust(*loss.standardised(y, np.zeros(len(y))))
    assert (trust[:-1] == 1).all()
    assert trust[-1] < 0.05
