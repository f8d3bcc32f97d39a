"""Ordered categories, under constraints and on cards."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

from skdssgp import (
    BoostedGPClassifier,
    BoostedGPRegressor,
    DSSGPClassifier,
    ScorecardClassifier,
    load,
    save,
)
from tests.export import consumers
from tests.helpers import QUICK, quick

# No row has "worst", and the spelling has another order.
GRADES = ["prime", "good", "fair", "weak", "poor", "bad", "dire", "grim", "awful", "lost", "worst"]
RISING = [-2, -1.5, 0, -1, -0.5, 1, 0, 0.5, 2, 1.5]
PEAKED = [-2, -1.5, -0.5, 0.5, 1.5, 1.5, 0.5, -0.5, -1.5, -2]


def loans(effects, n_rows=4000):
    rng = np.random.default_rng(0)
    ranks, x = rng.integers(len(effects), size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, GRADES, ordered=True), "x": x})
    X["shop"] = rng.choice([*"abcdefghijkl"], n_rows)
    score = np.take(effects, ranks) * (1 + (X.shop > "f") * np.cos(3 * ranks)) + x
    return X, rng.binomial(1, expit(score))


def steps(model, X):
    """By grade and row, the change of the score from the grade before."""
    score = getattr(model, "decision_function", model.predict)
    return np.diff([score(X[:200].assign(grade=grade)) for grade in GRADES], axis=0)


@pytest.mark.parametrize("kind", [*QUICK, BoostedGPRegressor])
def test_a_direction_follows_the_order(kind, tmp_path):
    X, y = loans(RISING)
    options = {"monotonic_cst": {"grade": 1}, "random_state": 0}
    save(
        (quick(kind, **options) if kind in QUICK else kind(**options)).fit(X, y),
        tmp_path / "m.json",
    )
    model = load(tmp_path / "m.json")
    assert model.monotonic_cst_ == {"grade": 1}
    for own in model, model.refitted(*loans(PEAKED)):
        assert steps(own, X).min() > -1e-12 and steps(own, X).sum(axis=0).mean() > 0.1
    rows = X[:100].assign(grade=[*GRADES[:8], None, "new"] * 10)
    score = getattr(model, "decision_function", model.predict)
    np.testing.assert_allclose(consumers.duck(model, rows)[-1], score(rows), atol=1e-9)


@pytest.mark.slow
def test_a_large_table_gets_no_effect_that_breaks_the_order():
    X, y = loans(RISING, 120_000)
    model = BoostedGPClassifier(monotonic_cst={"grade": 1}, random_state=0).fit(X, y)
    assert steps(model, X).min() > -1e-12


def test_an_automatic_turn_is_a_category_and_can_be_given_back():
    X, y = loans(PEAKED)
    shapes = BoostedGPClassifier(monotonic_cst="auto", random_state=0).fit(X, y).monotonic_cst_
    word, grade = shapes["grade"]
    assert word == "peak" and grade in ("poor", "bad")
    own = steps(quick(DSSGPClassifier, monotonic_cst=shapes).fit(X, y), X)
    assert own[: GRADES.index(grade)].min() > -1e-12 and own[GRADES.index(grade) :].max() < 1e-12
    assert own.max() > 0.3 > -0.3 > own.min()
    for shape, message in ({"grade": ("peak", "new")}, "its categories"), ({"shop": 1}, "no order"):
        with pytest.raises(ValueError, match=message):
            BoostedGPClassifier(monotonic_cst=shape).fit(X, y)


@pytest.mark.parametrize("effects", [RISING, PEAKED])
def test_the_bins_of_a_card_are_runs(effects):
    X, y = loans(effects)
    bins = pd.DataFrame(ScorecardClassifier().fit(X, y).card_).query("column == 'grade'").bin[:-2]
    assert len(bins) > 2 and ", ".join(bins) == ", ".join(map(repr, GRADES))
    card = ScorecardClassifier(bins={"grade": [GRADES[4:], GRADES[:4]]}).fit(X, y)
    assert card.card_["bin"][0] == ", ".join(map(repr, GRADES[:4]))
    with pytest.raises(ValueError, match="into runs"):
        ScorecardClassifier(bins={"grade": [GRADES[::2], GRADES[1::2]]}).fit(X, y)


def as_polars(X):
    return pl.from_pandas(X.astype({"grade": str})).cast({"grade": pl.Enum(GRADES)})


@pytest.mark.parametrize(
    "convert",
    [as_polars, lambda X: as_polars(X).lazy(), pa.table, lambda X: dd.from_pandas(X, 3)],
)
def test_every_library_keeps_the_order(convert):
    X, y = loans(RISING, 1000)
    model = quick(BoostedGPClassifier, monotonic_cst={"grade": 1}).fit(convert(X.assign(y=y)), "y")
    assert steps(model, X).min() > -1e-12 and steps(model, X).max() > 0.3


def test_intervals_and_chunks_keep_the_order():
    X, y = loans(RISING)
    X["x"] = pd.cut(X.x, [-20, -1, 0, 0.5, 10, 20])
    model = quick(DSSGPClassifier, monotonic_cst={"x": 1, "grade": 1})
    model.partial_fit(X, y, classes=[0, 1])
    scores = [model.decision_function(X[:1].assign(x=[band]))[0] for band in X.x.cat.categories]
    assert scores == sorted(scores) and scores[0] < scores[-1] and steps(model, X).min() > -1e-12
