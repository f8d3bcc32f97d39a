"""ScorecardClassifier, read back from its table as a committee would."""

import pickle
import re
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdssgp import BoostedGPClassifier, ScorecardClassifier, explain, export, load, save
from tests.additive.test_shapes import coded, shaped
from tests.estimators.storage.test_storage import FIXTURES
from tests.explain.test_scorecard import total_points
from tests.export import consumers
from tests.export.cases import assert_agrees, awkward, case
from tests.helpers import linear, mixed

pytestmark = pytest.mark.filterwarnings("ignore:The fitted model predicts only")


def boosted(**parameters):
    return BoostedGPClassifier(**{"max_rounds": 5, "random_state": 0} | parameters)


@cache
def fitted(**parameters):
    return ScorecardClassifier(boosted(), **parameters).fit(*mixed(1500))


def new_rows():
    return case("BoostedGPClassifier-2")[1]


def in_sqlite(model, X, **options):
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("data", connection)
        return pd.read_sql(export.to_sql(model, **options), connection)


both_scales = pytest.mark.parametrize("parameters", [{}, {"max_points": 5}])


@both_scales
def test_the_table_is_the_model(parameters):
    card, (X, y) = fitted(**parameters), mixed(1500)
    points = card.points(X)
    np.testing.assert_array_equal(total_points(card.card_, X, y == "mid"), points)
    np.testing.assert_equal(explain.scorecard(card, X, y), card.card_)
    risks = pd.Series(card.risk_table_["risk"], card.risk_table_["points"])
    np.testing.assert_array_equal(risks[points], card.predict_proba(X)[:, 1])
    assert risks[points].mean() == pytest.approx(np.mean(y == "mid"), abs=0.005)
    assert card.score(*mixed(seed=1)) > 0.88


def test_the_points_are_on_the_scale_asked_for():
    card, X = fitted(pdo=30, base_points=500, base_odds=20), new_rows()
    odds = np.exp(-card.decision_function(X))
    np.testing.assert_allclose(card.points(X), 500 + 30 * np.log2(odds / 20), atol=1e-7)
    even = fitted(pdo=3, base_points=100, base_odds=1)
    scores = even.decision_function(X := mixed(1500)[0])
    assert set(scores[even.points(X) == 100]) == {0}


@pytest.mark.parametrize("limit", [{"min_support": 200}, {"estimator__min_support": 200}])
def test_the_limits_hold(limit):
    X, y = mixed(1500)
    X["rare"] = np.where(np.arange(1500) < 60, "few", "many")
    y[:60] = "mid"
    card = ScorecardClassifier(boosted(), max_bins=3).set_params(**limit).fit(X, y)
    for _, bins in pd.DataFrame(card.card_).groupby("column"):
        is_extra = bins["bin"].isin(["other", "missing"])
        assert bins["count"][~is_extra].min() >= 200 and (~is_extra).sum() <= 3
        assert bins.groupby("points")["count"].sum().min() >= 200
    assert "age" in card.card_["column"] and "rare" not in card.card_["column"]


def test_max_columns_keeps_those_that_are_best_together():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "weak"])
    y = 2 * X.a + X.b + 0.4 * X.weak + rng.logistic(size=3000) > 0
    X["twin"] = X.a + 0.2 * rng.normal(size=3000)
    card = ScorecardClassifier(max_columns=2).fit(X, y)
    assert set(card.card_["column"]) in ({"a", "b"}, {"twin", "b"})
    assert np.count_nonzero(card.feature_importances_) == 2 == len(card.monotonic_cst_)
    assert card.score(X[list(set(card.card_["column"]))], y) > 0.75


def test_a_bedside_score_counts_risk_and_beats_rounding():
    card, (X, y) = fitted(max_points=3), mixed(1500)
    points = pd.DataFrame(card.card_).groupby("column").points
    assert (points.min() == 0).all() and points.max().max() == 3
    assert (np.diff(card.risk_table_["risk"]) > 0).all()
    full = pd.DataFrame(fitted().card_)
    excess = full.groupby("column").points.transform("max") - full.points
    totals = total_points(full.assign(points=np.rint(3 * excess / excess.max())), X, y == "mid")
    totals = np.asarray(totals)
    rounded = LogisticRegression().fit(totals[:, None], y).predict_proba(totals[:, None])
    assert log_loss(y, card.predict_proba(X)) < log_loss(y, rounded)


@both_scales
def test_it_comes_back_whole(parameters, tmp_path):
    card, X = fitted(**parameters), new_rows()
    save(card, tmp_path / "card.json")
    for other in load(tmp_path / "card.json"), pickle.loads(pickle.dumps(card)):
        assert repr(other) == repr(card) and export.to_sql(other) == export.to_sql(card)
        np.testing.assert_equal((other.card_, other.risk_table_), (card.card_, card.risk_table_))
        np.testing.assert_array_equal(other.decision_function(X), card.decision_function(X))


@pytest.mark.parametrize(
    ("place", "field", "content", "message"),
    [
        (0, "edges", [[2, True], [1, True]], "must be in strictly ascending order"),
        (0, "points", [1], "must be a list"),
        (2, "groups", [[0], [0]], "must share no category"),
        (2, "groups", [[99]], "must be an integer"),
    ],
)
def test_a_damaged_card_is_refused(place, field, content, message):
    state = fitted().__getstate__()
    state["fit"]["card"]["characteristics"][place][field] = content
    with pytest.raises(ValueError, match=f"{field}.* {message}"):
        ScorecardClassifier().__setstate__(state)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/cards/*.json")))
def test_a_stored_card_of_every_version_opens(path):
    X = pd.read_csv(path.parents[1] / "rows.csv").drop(columns="label")
    for card in load(path), pickle.loads(path.with_suffix(".pickle").read_bytes()):
        np.testing.assert_array_equal(
            card.decision_function(X), np.loadtxt(path.with_suffix(".txt"))
        )
        np.testing.assert_array_equal(in_sqlite(card, X).points, card.points(X))


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
@pytest.mark.slow
def test_every_export_agrees(consumer):
    assert_agrees(consumer, fitted(), new_rows())


def test_the_query_has_the_points_and_a_case_for_each_column():
    card, X = fitted(), new_rows()
    result = in_sqlite(card, X, reasons=2)
    np.testing.assert_array_equal(result.points, card.points(X), strict=True)
    assert result.reason_1.fillna("").tolist() == [r or "" for r in explain.reasons(card, X)[:, 0]]
    assert export.to_sql(card).count("CASE\n") == len(set(card.card_["column"]))


@pytest.mark.slow
def test_awkward_names_stay_text():
    model, X = awkward()
    card = ScorecardClassifier(boosted(), min_support=5).fit(X, model.predict(X))
    np.testing.assert_array_equal(in_sqlite(card, X).points, card.points(X))


@pytest.mark.parametrize("has_flags", [False, True])
def test_a_pipelines_steps_are_folded_into_the_card(has_flags):
    X, y = mixed(800)
    X = X[["age", "income"]].astype(float)
    steps = SimpleImputer(add_indicator=has_flags), StandardScaler()
    pipeline = make_pipeline(*steps, ScorecardClassifier(boosted())).fit(X, y)
    X.loc[:9, "age"] = np.nan
    points = pipeline[-1].points(pipeline[:-1].transform(X))
    np.testing.assert_array_equal(in_sqlite(pipeline, X).points, points)
    np.testing.assert_array_equal(
        total_points(explain.scorecard(pipeline, X, y), X, y == "mid"), points
    )


def test_a_frequency_table_gives_the_card_of_its_rows():
    X, y, weights = (
        pd.DataFrame({"late": [0, 0, 1, 1, 7]}),
        [0, 1, 0, 1, 1],
        [9800, 200, 700, 300, 0],
    )
    card = ScorecardClassifier(min_support=500).fit(X, y, weights)
    assert card.card_["count"].tolist() == [10_000, 1000, 0]
    np.testing.assert_allclose(card.predict_proba(X[1:3])[:, 1], [0.02, 0.3], rtol=0.05)


def test_weights_and_groups_reach_both_steps():
    X, y = mixed(600)
    weights, groups = np.where(y == "mid", 0.1, 1.5), np.arange(600) // 3
    card = ScorecardClassifier(boosted()).fit(X, y, weights, groups=groups)
    alone = boosted(interaction_cst="no_interactions").fit(X, y, weights, groups=groups)
    np.testing.assert_array_equal(card.estimator_.decision_function(X), alone.decision_function(X))
    residuals = card.predict_proba(X)[:, 1] - (y == "mid")
    assert abs(np.average(residuals, weights=weights)) < 0.001
    assert card.card_["count"][card.card_["column"] == "age"].sum() == pytest.approx(weights.sum())


def test_a_lazy_table_gives_the_same_card():
    X, y = mixed(500)
    frame = pl.from_pandas(X.drop(columns="size").assign(label=y))
    lazy, eager = (
        ScorecardClassifier(boosted()).fit(own, "label") for own in (frame.lazy(), frame)
    )
    np.testing.assert_equal(lazy.card_, eager.card_)
    np.testing.assert_array_equal(
        lazy.points(frame.lazy().drop("label")), eager.points(frame.drop("label"))
    )


def test_a_frozen_estimator_keeps_its_steps():
    signed = boosted(terms=["age >= 40", "log(income) > 10"], max_rounds=0).fit(*mixed(800))
    card = ScorecardClassifier(FrozenEstimator(signed)).fit(*mixed(900, seed=1))
    assert card.estimator_ is signed
    assert card.card_["bin"][:2].tolist() == ["(-inf, 40)", "[40, inf)"]


@both_scales
def test_a_card_without_any_effect_predicts_the_rate(parameters):
    X, y = pd.DataFrame({"a": ["u"] * 100, "b": 1.0}), np.arange(100) < 20
    card = ScorecardClassifier(**parameters).fit(X, y)
    np.testing.assert_allclose(card.predict_proba(X)[:, 1], 0.2, atol=0.005)
    np.testing.assert_array_equal(total_points(card.card_, X, y), card.points(X))
    np.testing.assert_array_equal(in_sqlite(card, X).points, card.points(X))


@pytest.mark.parametrize(
    ("parameters", "n_classes", "message"),
    [
        ({}, 3, "Only binary classification"),
        ({"pdo": 0}, 2, "pdo must be"),
        ({"max_points": 0}, 2, "max_points must be"),
        ({"min_support": 0.1}, 2, "min_support must be an integer"),
        ({"estimator": LogisticRegression()}, 2, "got LogisticRegression"),
        ({"estimator": FrozenEstimator(boosted())}, 2, "not fitted"),
        ({"estimator": boosted(terms=["age * income"])}, 2, "keeps apart"),
        ({"estimator": boosted(offset="age / 100")}, 2, "cannot hold an offset"),
    ],
)
def test_what_has_no_card_is_named(parameters, n_classes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ScorecardClassifier(**parameters).fit(*mixed(100, n_classes))


@both_scales
def test_special_codes_keep_their_own_bins_in_a_monotone_column(parameters):
    X, y = coded(-1)
    X.loc[:19, "usage"], X.loc[20:199, "usage"], X.loc[200:399, "usage"] = -2, -3, 9999
    estimator = boosted(terms=[f"usage == {k}" for k in (-1, -2, -3, 9999)], monotonic_cst=[1])
    card = ScorecardClassifier(estimator, max_bins=4, min_support=100, **parameters).fit(X, y)
    np.testing.assert_array_equal(total_points(card.card_, X, y), card.points(X))
    assert export.to_html(card, X, y).count("A special code of usage") == 4
    bins = pd.DataFrame(card.card_).query("count > 0")
    assert [*bins["count"].iloc[[0, 1, 2, -1]]] == [sum(X.usage == k) for k in (-3, -2, -1, 9999)]
    assert len(bins) == 8 and bins["count"].iloc[3:-1].min() >= 100
    scores = card.decision_function(pd.DataFrame({"usage": [-1, -50, *range(100), 5000, 20_000]}))
    assert np.diff(scores[1:]).min() >= 0 and scores[0] > scores[-1] > scores[1] + 2


@both_scales
def test_a_direction_holds_against_the_labels(parameters):
    rng = np.random.default_rng(0)
    x, noise = rng.integers(4, size=(4000, 1)), rng.logistic(size=4000)
    rising = boosted(monotonic_cst=[1], terms=["x0"], max_rounds=0).fit(x, x[:, 0] + noise > 1.5)
    y = np.array([-2, 2, -1, 2])[x[:, 0]] + noise > 0
    card = ScorecardClassifier(FrozenEstimator(rising), **parameters).fit(x, y)
    steps = np.diff(card.decision_function([[0], [1], [2], [3]]))
    assert steps[1] == 0 and steps.min() >= 0 < steps.max()


def test_the_card_keeps_the_shapes_of_its_estimator():
    X, y = shaped(BoostedGPClassifier)
    card = ScorecardClassifier(boosted(monotonic_cst="auto")).fit(X, y)
    steps = {
        column: "".join("+-"[int(step > 0)] for step in np.diff(bins.points[:-1]))
        for column, bins in pd.DataFrame(card.card_).groupby("column")
    }
    for column, pattern in {"a": r"\++", "b": "-+", "c": r"\++-+", "d": r"-+\++"}.items():
        assert re.fullmatch(pattern, steps[column])
    assert card.monotonic_cst_ == card.estimator_.monotonic_cst_


@pytest.mark.parametrize(("unit", "mean"), [(1, 1e9), (1e-200, 0), (1e300, 0)])
@pytest.mark.slow
def test_a_column_of_any_size_gets_its_bins(unit, mean):
    X, y = linear(600)
    plain, moved = (ScorecardClassifier().fit(own, y) for own in (X, X * unit + mean))
    assert np.corrcoef(plain.points(X), moved.points(X * unit + mean))[0, 1] > 0.97


@pytest.mark.slow
def test_the_bins_of_a_sampled_table_are_counted_on_all_its_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=700_000), "weight": rng.integers(6, size=700_000)})
    y = X.a**3 + rng.logistic(size=len(X)) > 6
    lazy = pl.from_pandas(X.assign(label=y)).lazy()
    card = ScorecardClassifier(boosted(), min_support=3000).fit(lazy, "label", "weight")
    np.testing.assert_equal(card.card_, explain.scorecard(card, X, y, X.weight))
    assert explain.scorecard(card, X, y, X.weight > 0)["count"][:-1].min() >= 3000
