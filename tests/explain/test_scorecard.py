"""Scorecards, read back as a user would."""

import numpy as np
import pandas as pd
import pytest

from skdssgp import BoostedGPClassifier, BoostedGPRegressor
from skdssgp.explain import scorecard
from tests.export.cases import case
from tests.helpers import mixed


def is_in(label, cells, others):
    if label == "missing":
        return cells.isna()
    if label == "other":
        return ~others & cells.notna()
    if label[0] not in "([":
        return cells.map(lambda cell: str(cell) in label.replace("'", "").split(", "), "ignore").eq(
            True
        )
    low, high = map(float, label[1:-1].split(", "))
    cells = cells.astype(float)
    return (cells > low if label[0] == "(" else cells >= low) & (
        cells < high if label[-1] == ")" else cells <= high
    )


def rows_by_bin(table, X):
    """Yield each line of a table and its rows, having checked that a cell is in just one bin."""
    for column, bins in pd.DataFrame(table).groupby("column"):
        covered = pd.Series(False, X.index)
        for line in bins.itertuples():
            rows = is_in(line.bin, X[column].astype(object), covered)
            assert not (covered & rows).any()
            covered = covered | rows
            yield line, rows
        assert covered.all()


def total_points(card, X, events):
    totals = np.zeros(len(X))
    for line, rows in rows_by_bin(card, X):
        assert rows.sum() == line.count
        assert line.event_rate == pytest.approx(pd.Series(events)[rows].mean(), nan_ok=True)
        totals[rows] += line.points
    return totals


@pytest.mark.parametrize(
    ("parameters", "tolerance"),
    [
        ({"interaction_cst": "no_interactions"}, 25),
        ({"function_set": ["compare"], "interaction_cst": "no_interactions"}, 2.5),
        ({"terms": ["age >= 40", "age > 40", "age < 30", "missing(income)"], "max_rounds": 0}, 1),
    ],
)
def test_a_rows_points_are_its_scaled_score(parameters, tolerance):
    model, (X, y) = (
        BoostedGPClassifier(**parameters, random_state=0).fit(*mixed(1500)),
        mixed(600, seed=1),
    )
    X.loc[:9, "colour"], X["age"] = "pink", X.age.mask(X.index > 590)
    card = scorecard(model, X, y, pdo=30, base_points=500, base_odds=20, max_bins=30)
    assert list(card) == ["column", "bin", "points", "count", "event_rate", "woe", "iv"]
    assert card["points"].dtype.kind == "i"
    expected = 500 + 30 * np.log2(np.exp(-model.decision_function(X)) / 20)
    np.testing.assert_allclose(total_points(card, X, y == "mid"), expected, atol=tolerance)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_regressors_points_rise_with_its_prediction(loss):
    X = mixed(500)[0]
    y = 2.0 ** ((X.age > 40) + 2 * X.member)
    model = BoostedGPRegressor(loss=loss, terms=["age > 40", "member"], max_rounds=0).fit(X, y)
    p = model.predict(X)
    expected = np.log2(p / y.mean()) if loss == "poisson" else (p - y.mean()) / np.std(y)
    np.testing.assert_allclose(
        total_points(scorecard(model, X, y), X, y), 600 + 20 * expected, atol=1
    )


def test_what_has_no_scorecard_is_named():
    X, y = mixed(200)
    model = BoostedGPClassifier(terms=["age", "age * member"], max_rounds=0).fit(X, y)
    with pytest.raises(ValueError, match="term_2 reads 'age', 'member'"):
        scorecard(model, X, y)
    with pytest.raises(ValueError, match="has 3 classes"):
        scorecard(case("BoostedGPClassifier-3")[0], X, y)
    model.set_params(terms=["age"]).fit(X, y)
    with pytest.raises(ValueError, match="not among the classes"):
        scorecard(model, X, y == "mid")
    with pytest.raises(ValueError, match="pdo"):
        scorecard(model, X, y, pdo=0)


@pytest.mark.parametrize("kind", [BoostedGPClassifier, BoostedGPRegressor])
def test_a_weight_counts_as_that_many_rows(kind):
    X, y = mixed(300)
    y, weights = (
        1 * (y == "mid"),
        np.random.default_rng(0).integers(4, size=300) * (1 + 3 * X.member),
    )
    model = kind(terms=["age", "colour == 'red'", "member"], max_rounds=0).fit(X, y)
    repeated = scorecard(model, X.loc[X.index.repeat(weights)], y.repeat(weights), max_bins=1)
    np.testing.assert_equal(scorecard(model, X, y, weights, max_bins=1), repeated)
    halved = scorecard(model, X, y, weights / 2, max_bins=1)
    np.testing.assert_equal(halved, repeated | {"count": repeated["count"] / 2})


@pytest.mark.parametrize(
    "condition",
    [
        "log(x) > 1.5",
        "sqrt(x) <= 2",
        "abs(x - 5) < 0.01",
        "x * x - 8 * x > -3",
        "1 / x >= 0.3",
        "sin(x) > 0.5",
    ],
)
def test_a_step_is_an_edge_however_it_is_written(condition):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.append(rng.uniform(0.1, 10, 900), [4, 5] * 50)})
    model = BoostedGPRegressor(terms=[condition], max_rounds=0)
    y = model.fit(X, X.x).transform(X)[:, 0]
    card = scorecard(model.fit(X, y), X, y, max_bins=1)
    assert set(card["event_rate"][:-1]) == {0, 1}
    assert len(set(total_points(card, X, y))) == 2


@pytest.mark.parametrize("first", [1_700_000_000_000, -4_000_000_000_000_000, 1e-7])
def test_an_edge_is_printed_with_all_its_digits(first):
    steps = np.random.default_rng(0).integers(40, size=500)
    X = pd.DataFrame({"serial": first + steps * (1 if abs(first) > 1 else 1e-21)})
    model = BoostedGPClassifier(function_set=("compare",), max_terms=1, random_state=0)
    card = scorecard(model.fit(X, steps > 13), X, steps > 13)
    total_points(card, X, steps > 13)
    assert card["event_rate"][:2].tolist() == [0, 1]


@pytest.mark.parametrize("condition", ["x == {}", "x > {}"])
def test_steps_leave_the_slope_its_bins(condition):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.append(rng.uniform(0, 100, 1500), rng.integers(-12, 0, 600))})
    y = np.where(X.x < 0, 30 * (X.x % 2), X.x)
    terms = ["x", *(condition.format(k) for k in range(-12, 0))]
    model = BoostedGPRegressor(terms=terms, max_rounds=0, min_support=200).fit(X, y)
    card = pd.DataFrame(scorecard(model, X, y))
    total_points(card, X, y)
    assert card["count"].max() < 400 and card["count"][-7:-1].min() >= 200
