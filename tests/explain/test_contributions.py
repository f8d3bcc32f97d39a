"""Contributions against Shapley's definition, and reasons in Python and in SQL."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from skdssgp import BoostedGPRegressor, export
from skdssgp.explain import contributions, reasons
from tests.export import consumers
from tests.export.cases import awkward, case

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
    model = BoostedGPRegressor(terms=["a / b > 1.5"], max_rounds=0).fit(X, X.a / X.b > 1.5)
    assert engine(model, X[:2], reasons=2) == [[None, None], ["b", "a"]]
    assert reasons(model, X[:2], 2).tolist() == [[None, None], ["b", "a"]]


def test_bad_arguments_are_named():
    for explain in contributions, reasons, lambda model, X: export.to_sql(model, reasons=1):
        with pytest.raises(TypeError, match=r"needs a sum of terms.*got DSSGPClassifier"):
            explain(*case("DSSGPClassifier-2"))
    model, X = case(BOOSTED[0])
    with pytest.raises(ValueError, match="n must be an integer"):
        reasons(model, X, 0)
    with pytest.raises(ValueError, match="keep_columns"):
        export.to_sql(model, keep_columns=["Reason_1"], reasons=1)
