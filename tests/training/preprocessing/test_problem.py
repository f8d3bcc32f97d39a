"""The rows and weights that a fit learns from."""

import numpy as np

from skdssgp._training.preprocessing.problem import TrainingSet
from tests.problems import problem_of

REPEATS = np.array([1, 4, 2])


def repeated(weights):
    table = problem_of(np.eye(3)).table
    y = np.array([0, 1, 0], np.uint8)
    return TrainingSet(table, y, np.float32(weights)).repeated(REPEATS)


def test_the_copies_of_a_row_share_its_weight():
    weights = repeated([0.5, 1.0, 0.25]).weights
    np.testing.assert_allclose(weights / weights.sum(), np.array([4, 2, 2, 2, 2, 1, 1]) / 14)


def test_copies_need_no_weights_where_those_were_only_counts():
    assert repeated(REPEATS / 4).weights is None
