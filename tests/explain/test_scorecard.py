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


def total_points(card, X, events):
    totals = np.zeros(len(X))
    for column, bins in pd.DataFrame(card).groupby("column"):
        covered = pd.Series(False, X.index)
        for own in bins.itertuples():
            rows = is_in(own.bin, X[column].astype(object), covered)
            assert rows.sum() == own.count and not (covered & rows).any()
            assert own.event_rate == pytest.approx(pd.Series(events)[rows].mean(), nan_ok=True)
            covered, totals = covered | rows, totals + own.points * rows
        assert covered.all()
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
    assert list(card) == ["column", "bin", "points", "count", "event_rate"]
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
