"""Rules and laws that the search must find in their shortest form."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skdssgp import BoostedGPClassifier, export
from skdssgp._estimators.boosted_regressor import BoostedGPRegressor
from tests.helpers import QUICK, linear, quick


def table(seed, n_columns=10, draw="uniform"):
    rng, shape = np.random.default_rng(seed), (7000, n_columns)
    draws = {"uniform": (1, 5), "normal": (0, 1), "lognormal": (10, 0.7)}
    return getattr(rng, draw)(*draws[draw], shape)


@pytest.mark.parametrize("draw", ["uniform", "lognormal"])
@pytest.mark.parametrize("seed", range(3))
def test_a_threshold_on_a_ratio(draw, seed):
    X = (
        pd.DataFrame(table(seed, draw=draw))
        .add_prefix("c")
        .rename(columns={"c3": "debt", "c7": "income"})
    )
    y = X.debt / X.income > 0.4
    model = BoostedGPClassifier(random_state=seed).fit(X[:5000], y[:5000])
    assert model.n_instructions_ == 3 and model.score(X[5000:], y[5000:]) > 0.998
    assert re.search(
        r"\((debt / income [<>=]+ 0\.[34]|income / debt [<>=]+ 2\.[45])", export.to_text(model)
    )


@pytest.mark.parametrize(
    ("law", "length"),
    [
        (lambda a, b, c, d: a * b / c, 3),
        (lambda a, b, c, d: 6.7e-11 * a * b / c**2, 4),
        (lambda a, b, c, d: 7 + 3 * a - b, 2),
        (lambda a, b, c, d: np.sqrt(a / b), 3),
        (lambda a, b, c, d: np.log(a) + np.sqrt(b), 2),
        (lambda a, b, c, d: a * b + c / d, 4),
        (lambda a, b, c, d: a / (b + c), 4),
        (lambda a, b, c, d: np.hypot(a, b), 6),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_law_holds_outside_the_training_range_without_clipping(law, length, seed):
    X = table(seed)[:5000]
    model = BoostedGPRegressor(clip=False, random_state=seed).fit(X, law(*X.T[:4]))
    assert model.n_instructions_ == length and "clipped" not in export.to_text(model)
    far = X[:100] * [30, 10, 20, 5, *[1] * 6]
    np.testing.assert_allclose(
        model.predict(far), law(*far.T[:4]), rtol=2e-3, atol=1e-3 * np.std(law(*far.T[:4]))
    )


@pytest.mark.parametrize("kind", [*QUICK, BoostedGPRegressor])
@pytest.mark.parametrize("clip", [False, True])
def test_only_clipping_stops_a_score_at_the_training_range(kind, clip):
    X, y = linear(500, 2)
    model = kind(
        function_set=["add", "sub"], clip=not clip, warm_start=True, n_runs=1, random_state=0
    )
    model.fit(X, y).set_params(clip=clip).fit(X, y)
    near, far = getattr(model, "decision_function", model.predict)([[10, 0], [20, 0]])
    assert (near == far) == clip


def test_a_table_without_a_law_is_not_searched_for_one(monkeypatch):
    monkeypatch.setattr("skdssgp._additive.proposers.laws.FormulaSearch", None)
    X = table(0)[:1000]
    y = X[:, 0] * X[:, 1] / X[:, 2]
    noise = np.random.default_rng(1).normal(0, 0.3 * y.std(), len(y))
    # A few monomials can fit the few large values of a rare or heavy-tailed target.
    for lawless in y + noise, y * (noise > 0.6 * y.std()), np.exp(10 * noise / y.std()):
        BoostedGPRegressor(max_rounds=1, random_state=0).fit(X, lawless)
    with pytest.raises(TypeError):
        BoostedGPRegressor(max_rounds=1, random_state=0).fit(X, y)


def test_a_function_of_the_users_choice():
    X = table(0)[:2000]
    model = BoostedGPRegressor(function_set=["add", "sin", "cos", "exp"], random_state=0)
    assert model.fit(X, np.sin(X[:, 0]) + np.exp(X[:, 1]) / 50).n_instructions_ == 2


@pytest.mark.parametrize("seed", range(3))
def test_the_xor_of_two_signs_among_a_hundred(seed):
    X = table(seed, 100, "normal")
    y = X[:, 17] * X[:, 60] > 0
    assert (
        BoostedGPClassifier(random_state=seed).fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
        > 0.99
    )


@pytest.mark.slow
def test_evolution_finds_the_parity_that_histograms_miss():
    scores = np.zeros((2, 4))
    for seed in range(4):
        X = table(seed, 12, "normal")
        y = X[:, :4].prod(axis=1) > 0
        for row, size in zip(scores, (0, 64), strict=True):
            model = BoostedGPClassifier(population_size=size, random_state=seed)
            with warnings.catch_warnings(action="ignore"):
                row[seed] = model.fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
    assert scores[0].min() < 0.6 and scores[1].min() > 0.98


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.filterwarnings("ignore:The search reads at most")
def test_screening_keeps_a_column_whose_class_means_are_equal(form, monkeypatch):
    for module in "screening", "preprocessor":
        monkeypatch.setattr(f"skdssgp._training.preprocessing.{module}.MAX_COLUMNS", 10)
    X = np.random.default_rng(0).normal(size=(1500, 300))
    y = np.abs(X[:, 123]) > 0.674
    assert quick(BoostedGPClassifier).fit(form(X), y).score(X, y) > 0.98
    assert (
        BoostedGPRegressor(max_rounds=3, random_state=0)
        .fit(form(X), X[:, 7] ** 2)
        .score(X, X[:, 7] ** 2)
        > 0.98
    )


def test_a_risk_that_follows_the_logarithm_of_an_amount():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": 20 * rng.lognormal(size=10_000)})
    y = np.log(X.amount) > rng.logistic(7, 1, 10_000)
    model = BoostedGPClassifier(max_terms=1, random_state=0).fit(X, y)
    assert model.terms_["text"] == ["log(amount)"]
