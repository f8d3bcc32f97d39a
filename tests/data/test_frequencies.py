"""Weights that are counts, and weights that are not."""

import numpy as np
import pandas as pd
import pytest

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier
from tests.helpers import every_kind, linear, mixed, quick


@every_kind
def test_six_rows_that_stand_for_many(kind):
    X = pd.DataFrame({"a": [0, 0, 1, 1, 2, 2]})
    model = quick(kind).fit(X, [0, 1] * 3, [9000, 1000, 5000, 5000, 1000, 9000])
    np.testing.assert_allclose(model.predict_proba(X)[::2, 1], [0.1, 0.5, 0.9], atol=0.02)
    assert set(model.hardness_["row"]) <= set(range(6))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.slow
def test_a_grouped_table_gives_the_model_of_its_rows(class_weight):
    X, y = mixed(20_000, 3)
    X = X.assign(age=X.age // 20, income=X.income.isna(), y=y)
    grouped = X.groupby(list(X), dropna=False).size().reset_index(name="n")
    model, rows = quick(BoostedGPClassifier, class_weight=class_weight), X.drop(columns="y")
    expected = model.fit(rows, y).predict_proba(rows)
    model.fit(grouped.drop(columns=["y", "n"]), grouped.y, grouped.n)
    assert np.abs(model.predict_proba(rows) - expected).mean() < 0.01


def test_counts_in_the_billions_and_in_chunks():
    X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], np.array([9e12, 1e12, 2e12, 8e12])
    for model in (
        quick(BoostedGPClassifier).fit(X, y, counts),
        quick(DSSGPClassifier).partial_fit(X, y, [0, 1], counts),
    ):
        np.testing.assert_allclose(model.predict_proba(X)[::2, 1], [0.1, 0.8], atol=0.01)


def test_survey_weights_are_relative():
    X, y = linear(500, noise=2)
    weights = np.random.default_rng(0).integers(500, 2000, 500)
    whole, scaled = (quick(BoostedGPClassifier).fit(X, y, w) for w in (weights, weights / 4096))
    np.testing.assert_array_equal(whole.decision_function(X), scaled.decision_function(X))


def test_whole_weights_are_counts_only_where_the_table_or_the_user_says_so():
    rng = np.random.default_rng(0)
    X, weights = rng.integers(3, size=(300, 2)), rng.integers(500, 2000, 300)

    def n_rows(X, y, **parameters):
        model = BoostedGPRegressor(max_rounds=0, **parameters).fit(X, y, weights[: len(y)])
        return int(model._state.provenance["Training rows"].replace(",", ""))

    for y in rng.normal(size=300), rng.integers(2, size=300):
        assert n_rows(X, y) == 300 < n_rows(X, y, frequency_weights=True)
    crossed = np.arange(40)[:, None] // 2, np.arange(40) % 2
    assert n_rows(*crossed) == weights[:40].sum()
    assert n_rows(*crossed, frequency_weights=False) == 40
    with pytest.raises(ValueError, match="whole numbers"):
        BoostedGPRegressor(frequency_weights=True).fit(X, y, weights / 7)
