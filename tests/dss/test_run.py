"""The weights that a run's fitness gives to oversampled classes."""

import numpy as np
import pytest

from skdssgp._dss.run import signed_targets
from skdssgp._evolution.visit_checks import PackedBlocks
from tests.problems import problem_of


@pytest.mark.parametrize(
    ("weight", "n_drawn", "expected"),
    [
        (9, 100, 9),  # not oversampled: the weight stands
        (9, 250, 3),  # three times oversampled: that much less
        (9, 500, 1),  # balanced already
        (3, 500, 1),  # oversampled beyond its weight: the balance stands
        (0.5, 500, 0.5),  # oversampling does not supply a weight below one
    ],
)
def test_oversampling_replaces_as_much_of_a_class_weight(weight, n_drawn, expected):
    y = np.arange(10_000) < 1000
    problem = problem_of(np.zeros((10_000, 1)), y, np.where(y, weight, 1).astype(np.float32))
    rows = np.append(np.arange(n_drawn), np.arange(1000, 2000 - n_drawn))
    targets, weights = signed_targets(problem)(PackedBlocks([1000], rows, None))
    np.testing.assert_array_equal(targets, 2 * y[rows] - 1)
    assert weights[0] / weights[-1] == pytest.approx(expected, rel=0.01)
    assert weights.mean() == pytest.approx(1)
