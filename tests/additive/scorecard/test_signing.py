"""Cards with the user's own bins and points."""

import copy
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from skdssgp import BoostedGPClassifier, ScorecardClassifier, explain, export, load, monitor, save
from tests.export import consumers
from tests.export.cases import assert_agrees
from tests.monitor.tables import COLUMNS, fitted, payments

TABLE = payments(5000, base=-2.5)
X, Y = TABLE[COLUMNS], TABLE.fraud
TOWNS = np.random.default_rng(0).choice([f"town {k}" for k in range(40)], len(X))


def lines(card, column):
    return pd.DataFrame(card.card_).query("column == @column").set_index("bin")


@pytest.mark.parametrize("options", [{}, {"max_points": 5}, {"max_columns": 3, "max_bins": 2}])
def test_fixed_bins_are_kept_even_if_they_say_nothing(options, tmp_path):
    bins = {"age": [30, 50, 200], "month": [1.5], "town": [["town 1", "town 2"], "town 3"]}
    rows = X.assign(month=TABLE.month, town=TOWNS)
    card = ScorecardClassifier(bins=bins, **options).fit(rows, Y)
    ages = lines(card, "age")
    assert [*ages.index] == ["(-inf, 30]", "(30, 50]", "(50, 200]", "(200, inf)", "missing"]
    assert [*ages["count"][:3]] == [*pd.cut(X.age, [0, 30, 50, 200]).value_counts(sort=False)]
    assert ages.points.iloc[0] != ages.points.iloc[2] == ages.points.iloc[3]
    assert len(lines(card, "month")) == 3
    first, second, rest, *_ = lines(card, "town").index
    assert (first, second, rest.count("town")) == ("'town 1', 'town 2'", "'town 3'", 37)
    assert len(set(card.card_["column"])) == options.get("max_columns", 5)
    save(card, tmp_path / "card.json")
    again = load(tmp_path / "card.json")
    assert again.bins == bins and again.card_["bin"].tolist() == card.card_["bin"].tolist()
    assert_agrees(consumers.python, again, rows[:200])


def test_fixed_bins_keep_a_constraint_a_special_code_and_an_absent_category():
    learner = BoostedGPClassifier(monotonic_cst={"amount": 1}, terms=["age == 40"], random_state=0)
    bins = {"amount": [*range(18, 26)], "age": [50], "channel": [["web", "app"], ["shop"]]}
    with pytest.warns(UserWarning, match="'app', which column 'channel' does not have"):
        card = ScorecardClassifier(learner, bins=bins).fit(X, Y)
    assert (np.diff(lines(card, "amount").points[:-1]) <= 0).all()
    assert [*lines(card, "age").index][:4] == ["(-inf, 40)", "[40, 40]", "(40, 50]", "(50, inf)"]
    assert (
        card.points(X.assign(channel="app")).tolist()
        == card.points(X.assign(channel="web")).tolist()
    )


def test_the_edges_of_dates():
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(X.age, "D")
    card = ScorecardClassifier(bins={"day": ["2026-02-01"]}).fit(days.to_frame("day"), Y)
    assert card.card_["count"][0] == (days <= "2026-02-01").sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": [30]}, "bins must be a dict"),
        ({"bins": {"age": 30}}, "bins must be a dict"),
        ({"bins": {"height": [1]}}, "not a column"),
        ({"bins": {"age": [50, 30]}}, "ascending"),
        ({"bins": {"age": ["young"]}}, "ascending"),
        ({"bins": {"age": [[1, 2]]}}, "must be edges"),
        ({"bins": {"channel": [["web"], ["web"]]}}, "more than once"),
        ({"bins": {"channel": [[]]}}, "groups of its categories"),
        ({"bins": {"age": [1], "amount": [1]}, "max_columns": 1}, "all kept"),
    ],
)
def test_bad_bins_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ScorecardClassifier(BoostedGPClassifier(max_rounds=1), **options).fit(X, Y)


def test_the_card_has_the_evidence_of_each_bin_and_names_every_category():
    is_high = np.isin(TOWNS, ["town 1", "town 2"])
    y = Y | (is_high & (TABLE.weight > 1.5))
    card = ScorecardClassifier().fit(X.assign(town=TOWNS), y)
    assert sorted(re.findall("'(.*?)'", "".join(lines(card, "town").index))) == sorted(set(TOWNS))
    own = lines(card, "amount")[:-1]
    events = own["count"] * own.event_rate / y.sum()
    others = own["count"] * (1 - own.event_rate) / (1 - y).sum()
    np.testing.assert_allclose(own.woe, np.log(others / events))
    np.testing.assert_allclose(own.iv, (others - events) * own.woe)
    assert lines(card, "amount").loc["missing", ["woe", "iv"]].tolist() == [0, 0]


def test_edited_points_are_the_model(tmp_path):
    card, _ = fitted("card")
    points = card.card_["points"] // 5 * 5 + 25 * (card.card_["bin"] == "'web'")
    before, edited = card.points(X), card.with_points(pd.Series(points, dtype=float))
    save(edited, tmp_path / "card.json")
    for own in edited, load(tmp_path / "card.json"), pickle.loads(pickle.dumps(edited)):
        assert own.card_["points"].tolist() == points.tolist()
        table = explain.scorecard(own, X, Y)
        assert own.points(X).sum() == table["count"] @ points != before.sum()
        np.testing.assert_allclose(
            own.decision_function(X), np.log(2) * (600 - own.points(X)) / 20 - np.log(50)
        )
    np.testing.assert_array_equal(card.points(X), before)
    assert_agrees(consumers.duck, edited, X[:200])
    training = payments(6000, base=-3.0)
    values, base_values = explain.contributions(edited, training)
    assert base_values[0] == pytest.approx(edited.decision_function(training).mean())
    np.testing.assert_allclose(values.sum(axis=1) + base_values, edited.decision_function(training))
    with pytest.warns(UserWarning, match="Pass them as reference"):
        assert np.isnan(monitor.drift(edited, X)["psi"][-1])
    assert monitor.drift(edited, X, reference=training)["psi"].max() < 0.02


def test_points_against_a_shape_end_its_claim():
    card, _ = fitted("card")
    points = card.card_["points"].copy()
    points[0] -= 500
    with pytest.warns(UserWarning, match="against monotonic_cst_ in 'amount'"):
        assert [*card.with_points(points).monotonic_cst_] == ["age"]
    for wrong, message in (points[1:], "a value for each"), (points / 7, "whole numbers"):
        with pytest.raises(ValueError, match=message):
            card.with_points(wrong)


def test_writing_into_a_card_fails():
    card, _ = fitted("card")
    with pytest.raises(ValueError, match="read-only"):
        card.card_["points"][0] = 1
    with pytest.raises(TypeError, match="with_points"):
        card.card_["points"] = 1
    with pytest.raises(AttributeError):
        card.card_ = {}
    frame, plain = pd.DataFrame(card.card_), copy.deepcopy(card.card_)
    frame.loc[0, "points"] = plain["points"][0] = 1
    assert card.card_["points"][0] != 1


@pytest.mark.parametrize("options", [{}, {"max_points": 5}, {"pos_label": 0}])
def test_the_threshold_is_printed_in_points(options):
    card = ScorecardClassifier(**options).fit(X, Y)
    wrapper = FixedThresholdClassifier(FrozenEstimator(card), threshold=0.2)
    label, sign, cut = re.match(
        r"Predict (\d) if points (.)= (\d+)", export.to_text(wrapper)
    ).groups()
    holds = card.points(X) <= int(cut) if sign == "<" else card.points(X) >= int(cut)
    np.testing.assert_array_equal(holds, wrapper.predict(X) == int(label))
