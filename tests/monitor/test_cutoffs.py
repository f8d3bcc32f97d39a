"""Cut-offs against the predictions of scikit-learn's threshold classifier."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdssgp import BoostedGPClassifier, ScorecardClassifier
from skdssgp.monitor import cutoffs
from skdssgp.monitor._histogram import Histogram
from tests.monitor.tables import COLUMNS, fitted, payments
from tests.problems import seeds

TABLE = payments(4000, seed=1, base=-3.0)


def assert_as_flagged(model, X, y, event):
    weights, is_event = TABLE.weight, y == event
    table = pd.DataFrame(cutoffs(model, X, y, weights, amounts=TABLE.amount.where(is_event)))
    assert len(table) == 15
    for row in table.itertuples():
        wrapper = FixedThresholdClassifier(
            FrozenEstimator(model), threshold=row.threshold, pos_label=event
        )
        flagged = wrapper.predict(X) == event
        precision = metrics.precision_score(is_event, flagged, sample_weight=weights)
        expected = {
            "rate": np.average(flagged, weights=weights),
            "precision": precision,
            "recall": metrics.recall_score(is_event, flagged, sample_weight=weights),
            "false_positive_rate": np.average(flagged, weights=weights * ~is_event),
            "lift": precision / np.average(is_event, weights=weights),
            "amount_recall": np.average(flagged, weights=weights * is_event * TABLE.amount),
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected)
    return table


@pytest.mark.parametrize("name", ["sum", "card", "programs"])
def test_a_threshold_flags_the_rows_that_were_measured(name):
    table = assert_as_flagged(fitted(name)[0], TABLE[COLUMNS], TABLE.fraud, 1)
    if name == "sum":
        assert table.rate.iloc[[0, -1]].tolist() == pytest.approx([0.001, 0.9], abs=5e-4)
    if name == "card":
        points = fitted(name)[0].points(TABLE[COLUMNS])
        shares = [np.average(points <= cut, weights=TABLE.weight) for cut in table.points]
        np.testing.assert_allclose(shares, table.rate)


def test_the_first_class_as_the_event_behind_a_pipeline():
    X, y = TABLE[["amount", "age"]], np.where(TABLE.fraud, "bad", "good")
    model = make_pipeline(StandardScaler(), ScorecardClassifier(pos_label="bad")).fit(X, y)
    assert assert_as_flagged(model, X, y, "bad").lift[3] > 3
    with pytest.raises(ValueError, match="which class is the event"):
        cutoffs(BoostedGPClassifier(terms=["age"], max_rounds=0).fit(X, y), X, y)


def test_a_rate_is_a_budget():
    model, _ = fitted("card")
    rates = np.array([0.02, 0.1, 0.5, 1])
    table = cutoffs(model, TABLE, "fraud", rates=rates)
    shares = np.unique_counts(model.points(TABLE)).counts.cumsum() / len(TABLE)
    np.testing.assert_allclose(table["rate"], [shares[shares <= rate].max() for rate in rates])


def test_each_of_several_classes_and_a_regressor():
    model, _ = fitted("classes")
    table = pd.DataFrame(cutoffs(model, TABLE, "kind", rates=0.1)).set_index("class")
    for name, chances in zip(model.classes_, model.predict_proba(TABLE).T, strict=True):
        flagged = chances >= table.threshold[name]
        assert table.precision[name] == pytest.approx((TABLE.kind[flagged] == name).mean())
    model, _ = fitted("poisson")
    table = cutoffs(model, TABLE, "claims", rates=0.1)
    flagged = model.predict(TABLE) >= table["threshold"][0]
    assert table["recall"] == pytest.approx(TABLE.claims[flagged].sum() / TABLE.claims.sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rates": [0]}, "rates must be"),
        ({"rates": [5]}, "rates must be"),
        ({"rates": []}, "rates must be"),
        ({"amounts": "cost"}, "not negative"),
        ({"amounts": "channel"}, "amounts must be numbers"),
        ({"amounts": "price"}, "not among the columns"),
        ({"amounts": [1, 2]}, "amounts must have shape"),
        ({"sample_weight": np.zeros(len(TABLE))}, "at least one weight"),
        ({"y": None}, "requires y"),
        ({"y": "age"}, "not among the classes"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        cutoffs(fitted("sum")[0], TABLE, **{"y": "fraud"} | options)


@given(seeds, st.integers(2, 40), st.integers(1, 5))
def test_a_bounded_histogram_does_not_depend_on_the_batches(seed, limit, n_batches):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=100).round(rng.integers(0, 4))

    def of(some):
        return Histogram.of(some, np.ones((1, len(some))), are_probabilities=False, limit=limit)

    whole, (merged, *others) = (
        of(scores),
        map(of, np.array_split(rng.permutation(scores), n_batches)),
    )
    for other in others:
        merged = merged.plus(other)
    assert len(whole.lows) <= limit and (whole.lows[1:] > whole.highs[:-1]).all()
    for name in "lows", "highs", "sums":
        np.testing.assert_array_equal(getattr(merged, name), getattr(whole, name))
    np.testing.assert_array_equal(np.bincount(whole.places(scores)), whole.sums[0])
