"""Drawing rows by their difficulty."""

import numpy as np
import pytest

from skdssgp._glm.losses.log_loss import LogLoss
from skdssgp._glm.losses.regression import SquaredError
from skdssgp._training.working_set import WorkingSets
from tests.problems import problem_of


def column(problem, rows):
    return problem.table.matrix[rows.indices].T.astype(np.float32)


@pytest.fixture
def problem():
    """Rows that are easy for a steep line, but for the first 20."""
    X = np.random.default_rng(0).normal(size=(50_000, 1))
    X[:20] = 2
    return problem_of(X, (X[:, 0] > 0) & (np.arange(50_000) >= 20))


def test_the_weights_make_hard_rows_stand_for_the_table(problem):
    working_sets = WorkingSets(problem, LogLoss(), 5000, np.random.default_rng(0))
    rows = working_sets.draw([10 * column(problem, working_sets.pool)])
    X, y = problem.table.matrix[:, 0], problem.y
    assert np.mean(np.abs(X[rows.indices]) < 0.2) > 1.5 * np.mean(np.abs(X) < 0.2)
    assert rows.total_weight == pytest.approx(50_000, rel=0.03)
    expected = (np.logaddexp(0, 10 * X) - 10 * X * y).sum()
    scores = 10 * column(problem, rows)
    assert rows.total(rows.losses(scores)) == pytest.approx(expected, rel=0.05)


def test_rows_that_were_hard_once_stay_in(problem):
    working_sets = WorkingSets(problem, LogLoss(), 10_000, np.random.default_rng(0))
    x = column(problem, working_sets.pool)
    working_sets.draw([30 * x])
    rows = working_sets.draw([30 * x - 100 * (x == 2)])
    assert np.count_nonzero(rows.indices < 20) == 20


def test_the_excess_loss_is_what_a_weight_loses_to_sampling():
    rng, y = np.random.default_rng(0), np.random.default_rng(1).normal(size=6400)
    working_sets = WorkingSets(problem_of(np.zeros((6400, 1)), y), SquaredError(0, 1), 640, rng)
    pool, estimates, losses = working_sets.pool, [], []
    for _ in range(300):
        x = rng.choice(np.float32([-1, 1]), 6400)
        rows = working_sets.draw([pool.offsets])
        estimates.append(working_sets.excess_loss(-rows.y * rows.weights, rows.weights[None]))
        weight = np.average(rows.y[0] * x[rows.indices], weights=rows.weights)
        losses.append(6400 * (weight - np.mean(y * x)) ** 2 / 2)
    assert np.mean(estimates) == pytest.approx(np.mean(losses), rel=0.2)
