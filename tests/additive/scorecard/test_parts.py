"""The steps from effects to points, each against a plain reference."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skdssgp._additive.scorecard.integers import search_points
from skdssgp._additive.scorecard.levels import Levels
from skdssgp._additive.scorecard.segments import RunLimits, best_runs
from skdssgp._data import Table
from skdssgp._glm.losses.log_loss import LogLoss
from skdssgp._model.bins import Edge, Groups, Intervals
from skdssgp._model.card import Card, Characteristic
from skdssgp._model.features import Column, Naming
from skdssgp._model.model import Link, Model
from skdssgp._training.prediction.predictor import Predictor
from skdssgp._training.preprocessing.problem import TrainingSet
from tests.problems import seeds


@given(seeds, st.booleans())
@settings(max_examples=60)
def test_the_runs_are_the_best_of_all_that_are_allowed(seed, cuts_steps):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 8))
    values, weights, counts = rng.normal(size=n), rng.random(n), rng.integers(1, 5, n)
    limits = RunLimits(int(rng.integers(1, 5)), rng.integers(counts.sum()) + 1, 0.1 * rng.random())
    is_step = rng.random(n - 1) < 0.3 * cuts_steps
    forced = set(np.flatnonzero(is_step) + 1)

    def cost(cuts):
        free, total = set(cuts) - forced, 0.0
        for run in np.split(np.arange(n), cuts):
            if counts[run].sum() < limits.min_count and free & {run[0], run[-1] + 1}:
                return np.inf
            total += (
                weights[run] @ (values[run] - np.average(values[run], weights=weights[run])) ** 2
            )
        is_allowed = forced <= set(cuts) and len(free) < limits.max_runs
        return total + limits.price * len(free) if is_allowed else np.inf

    runs = best_runs(values, weights, counts, limits, is_step, cuts_steps)
    least = min(cost(cuts) for k in range(n) for cuts in combinations(range(1, n), k))
    assert cost(tuple(np.flatnonzero(np.diff(runs)) + 1)) == pytest.approx(least)


@given(seeds, st.sampled_from([1e-3, 1.0, 1e15, 1e300]))
@settings(max_examples=40)
def test_a_cards_terms_give_the_score_of_its_total_to_the_last_bit(seed, unit):
    rng = np.random.default_rng(seed)
    edges = {
        Edge(unit * rng.integers(-3, 4), bool(rng.integers(2))) for _ in range(rng.integers(6))
    }
    all_bins = Intervals(0, tuple(sorted(edges))), Groups(1, ((0, 2), (3,)), 5)
    listed = [Characteristic(b, tuple(rng.integers(-300, 300, len(b)).tolist())) for b in all_bins]
    card = Card.exact(listed, 20 * rng.normal(), rng.normal())
    columns = Column("x"), Column("c", (0.0, 1.0, 2.0, 3.0, 4.0))
    model = Model(columns, Naming.NAMES, (), Link.LOGIT, (0, 1)).with_card(card)
    cells = np.array([*product([*unit * np.arange(-4, 4, 0.5), np.nan], [*range(-1, 5), np.nan])])

    def total(x, code):
        interval = sum(x > value if is_closed else x >= value for value, is_closed in edges)
        group = {0: 0, 2: 0, 3: 1}.get(code, 2)
        return (
            listed[0].points[-1 if np.isnan(x) else interval]
            + listed[1].points[-1 if np.isnan(code) else group]
        )

    totals = np.array([total(*row) for row in cells])
    scores = Predictor(model).scores(Table(cells, columns, Naming.NAMES))
    np.testing.assert_array_equal(scores, card.intercept + card.slope * totals)
    np.testing.assert_array_equal(
        sum(np.take(p, b.places(cells[:, b.column])) for b, p in listed), totals
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_points_of_a_small_card(seed):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(600, 3)) + rng.normal(size=(600, 1)) > [0, 0.8, 2]).astype(int)
    effects = rng.uniform(0.3, 2.5, 3)
    y = (X @ effects + rng.logistic(size=600) > 2).astype(np.uint8)
    table = Table(X, tuple(map(Column, "abc")), Naming.NAMES)
    rows = TrainingSet(table, y, None).whole_problem().rows(LogLoss(), np.arange(600), np.ones(600))
    values = [np.array([0, effect]) for effect in effects]
    columns = [
        Levels(
            Intervals(k, (Edge(0),)),
            np.array([0, 1, 0]),
            X[rows.indices, k],
            values[k],
            2,
            np.sign(values[k][1:]),
        )
        for k in range(3)
    ]

    def loss(points):
        totals = (X @ points)[:, None]
        return log_loss(y, LogisticRegression(C=100).fit(totals, y).predict_proba(totals))

    # From equal values, so that rounding them at any scale is not enough.
    found = [own[1] for own in search_points(columns, [np.array([0, 1.0])] * 3, rows, 2)]
    assert loss(found) == pytest.approx(min(map(loss, product(range(3), repeat=3))), abs=1e-4)
