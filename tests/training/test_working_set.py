"""Drawing rows by their difficulty."""

import numpy as np
import pytest

from skdssgp._glm.losses.log_loss import LogLoss
from skdssgp._glm.losses.regression import SquaredError
from skdssgp._training.working_set import WorkingSets
from skdssgp.subsets import (
    BalancedBlockDSS,
    ClassBalancedSubset,
    DynamicSubset,
    HierarchicalDSS,
    RandomSubset,
)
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
    working_sets = WorkingSets(problem, LogLoss(), 5000, None, np.random.default_rng(0))
    rows = working_sets.draw([10 * column(problem, working_sets.pool)])
    X, y = problem.table.matrix[:, 0], problem.y
    assert np.mean(np.abs(X[rows.indices]) < 0.2) > 1.5 * np.mean(np.abs(X) < 0.2)
    assert rows.total_weight == pytest.approx(50_000, rel=0.03)
    expected = (np.logaddexp(0, 10 * X) - 10 * X * y).sum()
    scores = 10 * column(problem, rows)
    assert rows.total(rows.losses(scores)) == pytest.approx(expected, rel=0.05)


def test_rows_that_were_hard_once_stay_in(problem):
    working_sets = WorkingSets(problem, LogLoss(), 10_000, None, np.random.default_rng(0))
    x = column(problem, working_sets.pool)
    working_sets.draw([30 * x])
    rows = working_sets.draw([30 * x - 100 * (x == 2)])
    assert np.count_nonzero(rows.indices < 20) == 20


def test_the_excess_loss_is_what_a_weight_loses_to_sampling():
    rng, y = np.random.default_rng(0), np.random.default_rng(1).normal(size=6400)
    working_sets = WorkingSets(
        problem_of(np.zeros((6400, 1)), y), SquaredError(0, 1), 640, None, rng
    )
    pool, estimates, losses = working_sets.pool, [], []
    for _ in range(300):
        x = rng.choice(np.float32([-1, 1]), 6400)
        rows = working_sets.draw([pool.offsets])
        estimates.append(working_sets.excess_loss(-rows.y * rows.weights, rows.weights[None]))
        weight = np.average(rows.y[0] * x[rows.indices], weights=rows.weights)
        losses.append(6400 * (weight - np.mean(y * x)) ** 2 / 2)
    assert np.mean(estimates) == pytest.approx(np.mean(losses), rel=0.2)


@pytest.fixture
def rare():
    """A steep line, above which are 1% of the rows."""
    X = np.random.default_rng(0).normal(size=(64_000, 1))
    return problem_of(X - 2.33, (X[:, 0] > 2.33).astype(np.uint8))


def drawn(problem, strategy, n_draws=1, seed=0):
    working_sets = WorkingSets(problem, LogLoss(), 1024, strategy, np.random.default_rng(seed))
    return [working_sets.draw([4 * column(problem, working_sets.pool)]) for _ in range(n_draws)]


@pytest.mark.parametrize(
    "strategy",
    [HierarchicalDSS(), BalancedBlockDSS(), ClassBalancedSubset(), DynamicSubset(), RandomSubset()],
    ids=repr,
)
def test_the_weights_undo_any_strategys_draw(rare, strategy):
    sets = [drawn(rare, strategy, 2, seed)[-1] for seed in range(40)]
    totals = np.mean([[rows.total_weight, rows.total(rows.y[0])] for rows in sets], axis=0)
    np.testing.assert_allclose(totals, [len(rare.y), rare.y.sum()], rtol=0.1)


def test_difficulty_weight_says_how_many_rows_are_drawn_for_being_hard(rare):
    def share_near_the_line(strategy):
        return np.mean(np.abs(column(rare, drawn(rare, strategy)[0])) < 0.5)

    none, half, whole = (
        share_near_the_line(HierarchicalDSS(difficulty_weight=w)) for w in (0, 0.5, 1)
    )
    in_table = np.mean(np.abs(rare.table.matrix) < 0.5)
    assert none == pytest.approx(in_table, abs=0.015)
    assert share_near_the_line(RandomSubset()) == pytest.approx(in_table, abs=0.015)
    assert whole > 5 * in_table and half == pytest.approx((none + whole) / 2, abs=0.03)


def test_rows_that_were_just_drawn_are_the_youngest(rare):
    pools = []

    class Recording(HierarchicalDSS):
        def priorities(self, pool):
            pools.append(pool)
            return super().priorities(pool)

    first, second, _ = drawn(rare, Recording(difficulty_weight=0), 3)
    expected = np.full(len(rare.y), 3)
    expected[first.indices] = 2
    expected[second.indices] = 1
    np.testing.assert_array_equal(pools[-1].age, expected)
    priorities = HierarchicalDSS(difficulty_weight=0).priorities(pools[-1])
    np.testing.assert_allclose(priorities, expected / expected.sum(), rtol=1e-4)


@pytest.mark.parametrize("kind", [BalancedBlockDSS, ClassBalancedSubset])
@pytest.mark.parametrize("fraction", [0.1, 0.3])
def test_a_balanced_strategy_gives_the_rare_class_its_share(rare, kind, fraction):
    (rows,) = drawn(rare, kind(minority_fraction=fraction))
    # An eleventh of the rows are drawn uniformly.
    assert rows.y[0, rows.weights > 0].mean() == pytest.approx(fraction / 1.1, abs=0.02)


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf, "a", None])
def test_bad_priorities_are_refused(rare, bad):
    class Faulty(RandomSubset):
        def priorities(self, pool):
            return [1.0] if bad is None else np.full(len(pool.age), bad)

    with pytest.raises(ValueError, match=r"Faulty\.priorities must return a finite number"):
        drawn(rare, Faulty())
