"""Contributions against Shapley's definition, and reasons in Python and in SQL."""

from itertools import combinations, permutations, product
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from skdssgp import (
    BoostedGPClassifier,
    BoostedGPRegressor,
    DSSGPClassifier,
    ScorecardClassifier,
    export,
)
from skdssgp.explain import contributions, reasons
from tests.export import consumers
from tests.export.cases import awkward, case
from tests.formula.strategies import formulas
from tests.helpers import curved, linear, mixed

BOOSTED = ["BoostedGPClassifier-2", "BoostedGPClassifier-3", "averaged"]


@pytest.mark.parametrize("name", BOOSTED)
def test_they_add_up_to_the_score_whatever_the_other_rows(name):
    model, X = case(name)
    values, base_values = result = contributions(model, X)
    assert result.values.shape[:2] == X.shape
    np.testing.assert_allclose(
        values.sum(axis=1) + base_values, model.decision_function(X), atol=1e-11
    )
    np.testing.assert_array_equal(contributions(model, X[30:31]).values, values[30:31])
    assert contributions(model, X[:0]).values.shape[:2] == (0, 5)


def test_they_are_shapley_values():
    X = pd.DataFrame(list(product([1.0, 2, 4, 7], repeat=4)), columns=[*"abcd"])
    texts = ["(a > 1) * max(b - 1, 0) * (c <= 2) * d", "a / b", "c + d * b", "a * (a > 2)"]
    y = (X.a > 1) * (X.b - 1) * (X.c <= 2) * X.d + X.a / X.b + X.c + X.d * X.b - X.a * (X.a > 2)
    model = BoostedGPRegressor(terms=texts, max_rounds=0).fit(X, y)
    row, expected = X.iloc[[201]], np.zeros(4)
    for order in permutations(range(4)):
        known = [X.assign(**row.iloc[0, list(order[:n])]) for n in range(5)]
        expected[list(order)] += np.diff([model.predict(own).mean() for own in known]) / 24
    np.testing.assert_allclose(contributions(model, row).values[0], expected, atol=1e-9)


def shapley(predict, X, row):
    """By the definition: a set of known columns is worth the mean prediction over the rows X."""
    n = X.shape[1]
    sets = [own for size in range(n + 1) for own in combinations(range(n), size)]
    worth = {own: predict(np.where(np.isin(range(n), own), row, X)).mean() for own in sets}
    return [
        sum(
            (worth[tuple(sorted((*own, k)))] - worth[own]) / n / comb(n - 1, len(own))
            for own in sets
            if k not in own
        )
        for k in range(n)
    ]


def assert_shapley(texts, X, tolerance, n_rows=3):
    y = np.random.default_rng(0).normal(size=len(X))
    model = BoostedGPRegressor(terms=texts, max_rounds=0, random_state=0).fit(X, y)
    spread, rows = model.predict(X).std(), X[:: len(X) // n_rows + 1]
    expected = [shapley(model.predict, X, row) for row in rows]
    np.testing.assert_allclose(
        contributions(model, rows).values, expected, atol=tolerance * spread + 1e-12
    )


@settings(max_examples=25)
@given(formulas(["x0", "x1"]), formulas(["x2"]))
def test_they_are_shapley_values_of_any_factor_on_two_columns(first, second):
    X = np.random.default_rng(0).permutation(list(product([1.0, 2, 4, 7], repeat=3)))
    assert_shapley([f"({first}) * ({second}) + x2"], X, 1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "(x0 + max(x1 - 3, 0)) * (x2 > 1) * (x3 - x0)",
        "(x0 + x1 - x2)**2 * x3",
        "(x0 / x1 > 0.4) * (x2 + x3 > 5)",
        "(x0 - x1 > 0.5) * max(x0, 3) * x2 / x3",
    ],
)
def test_they_are_shapley_values_of_sums_and_products_of_such_factors(text):
    X = np.random.default_rng(0).permutation(list(product([1.0, 2, 4, 7], repeat=4)))
    assert_shapley([text], X, 1e-8)


@pytest.mark.parametrize("text", ["x0 * x1 / x2 > 1", "x0 + 2 * x1 - x2 + x3 - x4 + x5 - x6 > 1"])
def test_they_are_near_the_shapley_values_of_a_factor_on_more_columns(text):
    X = np.random.default_rng(0).uniform(0.5, 2, (10_000, text.count("x")))
    assert_shapley([text], X, 0.03)


def test_past_eight_columns_a_factor_of_pairs_still_gets_its_shapley_values():
    X = np.random.default_rng(0).permuted(np.tile([[1.0], [2]], (128, 9)), axis=0)
    # The absolute value changes nothing but that the sum is one factor.
    text = "abs(x0 * x4 + x1 * x2 - x3 * x8 + x5 + x6 * x7)"
    model = BoostedGPRegressor(terms=[text], max_rounds=0, clip=False).fit(X, X[:, 0])
    grid = np.array(list(product([1.0, 2], repeat=9)))
    # They share one difference, between the term's means on the grid and on the training rows.
    errors = contributions(model, X[:1]).values[0] - shapley(model.predict, grid, X[0])
    assert np.ptp(errors) < 1e-9


def test_two_columns_that_go_together_get_the_shapley_values_of_their_rows():
    X = np.exp(np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 256))
    assert_shapley(["(x0 > 1) * x1", "x0 / x1 > 0.4"], np.tile(X, (3, 1)), 1e-8)


@pytest.mark.parametrize("kind", [BoostedGPClassifier, ScorecardClassifier])
def test_the_base_value_is_the_mean_score_under_the_weights(kind):
    X, y = curved(600)
    X[:, 1] += X[:, 0]
    weights = np.where(y, 1, 30.5)
    model = kind().fit(X, y, sample_weight=weights)
    values, base_values = contributions(model, X)
    scores = model.decision_function(X)
    np.testing.assert_allclose(base_values, np.average(scores, weights=weights), atol=1e-8)
    np.testing.assert_allclose(values.sum(axis=1) + base_values, scores, atol=1e-10)


@pytest.mark.parametrize("detail", [False, True])
@pytest.mark.parametrize("engine", consumers.SQL)
def test_sql_gives_the_same_reasons_for_factors_on_several_columns(engine, detail):
    X = mixed(300)[0].astype({"size": float})
    deep = "abs(" * 12 + "age - size" + " - 3)" * 12
    table = "{'red': 20, missing: 5}.get(colour, 0)"
    texts = ["income / age > 400", f"member * (age + {table} - size > 30)", deep]
    model = BoostedGPRegressor(terms=texts, max_rounds=0, random_state=0)
    model.fit(X, model.fit(X, X.age).transform(X) @ [1, 1, 0.02])
    assert engine(model, X[:40], 4, detail) == reasons(model, X[:40], 4, detail=detail).tolist()


def test_many_shared_parts_are_spread_over_more_steps(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 12))).add_prefix("x")
    texts = [
        f"(x{k} > {j / 9}) * max(x{k + 1} - {j / 7}, 0)"
        for k in (0, 2, 4, 6, 8, 10)
        for j in range(6)
    ]
    model = BoostedGPRegressor(terms=texts, max_rounds=0, random_state=0).fit(X, X.sum(axis=1))

    def width():
        steps = export.to_sql(model, reasons=2, detail=True).split("SELECT\n")
        return max(step.count(",\n") for step in steps)

    whole = width()
    monkeypatch.setattr("skdssgp.export._sql_steps._NAMES_AT_ONCE", 5)
    assert width() < 0.8 * whole
    assert consumers.sqlite(model, X, 2, True) == reasons(model, X, 2, detail=True).tolist()


@pytest.mark.parametrize("name", BOOSTED[:2])
def test_reasons_are_the_largest_positive_contributions(name):
    model, X = case(name)
    values = contributions(model, X).values
    if values.ndim == 3:
        values = values[np.arange(len(X)), :, model.decision_function(X).argmax(axis=1)]
    for own, names in zip(values, reasons(model, X, n=7).tolist(), strict=True):
        expected = [name for value, name in sorted(zip(-own, X, strict=True)) if value < 0]
        assert names == expected + [None] * (7 - len(expected))


@pytest.mark.parametrize("engine", consumers.SQL)
@pytest.mark.parametrize("name", [*BOOSTED, "awkward"])
def test_sql_gives_the_same_reasons(engine, name):
    model, X = awkward() if name == "awkward" else case(name)
    assert engine(model, X, reasons=6) == reasons(model, X, 6).tolist()


@pytest.mark.parametrize("engine", consumers.SQL)
def test_of_equal_reasons_the_earlier_column_is_first(engine):
    X = pd.DataFrame(list(product([1.0, 2, 4, 7], repeat=2)), columns=["b", "a"])
    model = BoostedGPRegressor(terms=["a + b > 7"], max_rounds=0).fit(X, X.a + X.b > 7)
    rows, expected = X.iloc[[0, 10, 3]], [[None, None], ["b", "a"], ["a", None]]
    assert engine(model, rows, reasons=2) == reasons(model, rows, 2).tolist() == expected


@pytest.mark.parametrize("engine", consumers.SQL)
def test_rounding_error_is_no_reason(engine):
    X = pd.DataFrame(list(product([0.1, 0.2, 0.3], repeat=2)) * 9, columns=["a", "b"])
    for sign in 1, -1:
        model = BoostedGPRegressor(terms=["a / 3", "b"], max_rounds=0).fit(X, sign * (X.a + X.b))
        assert engine(model, X[4:5], reasons=1) == reasons(model, X[4:5], 1).tolist() == [[None]]


def test_bad_arguments_are_named():
    X, y = linear(100)
    whole_program = DSSGPClassifier(fitness="sse", max_blocks=5, random_state=0).fit(X, y)
    for explain in contributions, reasons, lambda model, X: export.to_sql(model, reasons=1):
        with pytest.raises(TypeError, match=r"needs a sum of terms.*DSSGPClassifier holds whole"):
            explain(whole_program, X)
    model, X = case(BOOSTED[0])
    with pytest.raises(ValueError, match="n must be an integer"):
        reasons(model, X, 0)
    with pytest.raises(ValueError, match="detail must be"):
        reasons(model, X, detail="yes")
    with pytest.raises(ValueError, match="needs reasons=1"):
        export.to_sql(model, detail=True)
    with pytest.raises(ValueError, match="keep_columns"):
        export.to_sql(model, keep_columns=["Reason_1"], reasons=1)
