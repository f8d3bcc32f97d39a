"""The text that reads each column once, against the estimator."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp import BoostedGPRegressor, ScorecardClassifier, export
from tests.export import consumers
from tests.export.cases import case
from tests.formula.strategies import formulas
from tests.helpers import mixed

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0.5, 9, (200, 2)), columns=["a", "b"])
X["gain"], X["job"] = RNG.integers(0, 400, 200) * 100, RNG.choice([*"pqrs"], 200)
X.loc[:9, "b"], X.loc[35:45, "a"], X.loc[20:29, "gain"] = np.nan, np.nan, 18600
Y = RNG.normal(size=200)


def fitted(*texts):
    return BoostedGPRegressor(terms=texts, max_rounds=0, random_state=0).fit(X, Y)


def assert_predicts(model):
    rows = pd.concat([X[5:40], X[40:42].assign(a=[-5, 50], job=["new", None], gain=18600)])
    expected = model.predict(rows)
    np.testing.assert_allclose(consumers.text_scores(model, rows), expected, 1e-7, 1e-7)


@settings(max_examples=40)
@given(st.lists(formulas(["a"]) | formulas(["b", "missing(b)"]), min_size=2, max_size=3))
def test_any_terms_on_one_column_are_one_table(texts):
    assert_predicts(model := fitted(*texts))
    lines = export.to_text(model).split("\n\n")[1].splitlines()
    assert all(
        sum(bool(re.search(rf"\b{name}(_effect)?\b", x)) for x in lines) < 2 for name in "ab"
    )


@settings(max_examples=40)
@given(formulas(["a", "b", "(job == 'p')"]), formulas(["a", "b"]))
def test_any_interaction_keeps_its_value(first, second):
    assert_predicts(fitted(f"{first} * {second}", f"{first} + {second} + gain / 1000"))


def test_a_table_has_the_ranges_and_slopes_with_the_weights_multiplied_in():
    model = fitted("max(a - 2, 0)", "max(a - 4, 0) * (a >= 6)", "missing(b)")
    first, second, third = model.terms_["weight"]
    rows = re.findall(r"    (.*?): +(.*),\n", export.to_text(model).split("Numeric")[0])
    assert rows == [
        ("a <= 2", "0"),
        ("2 < a < 6", f"{first:.10g} * (a - 2)"),
        (
            "a >= 6",
            f"{4 * first + 2 * second:.10g} + {first + second:.10g} * (a - 6)".replace("+ -", "- "),
        ),
        ("missing(a)", f"{model.predict(X[10:11].assign(a=np.nan))[0] - model.intercept_:.10g}"),
        ("not missing(b)", "0"),
        ("missing(b)", f"{third:.10g}"),
    ]


def test_the_terms_on_a_categorical_column_are_one_table():
    model = fitted("job == 'p'", "job in {'p', 'q'}", "{'r': 2, 's': 5}.get(job, 1)")
    text = export.to_text(model)
    assert [text.count(f"'{category}'") for category in "pqrs"] == [1] * 4
    assert_predicts(model)


@pytest.mark.parametrize(
    ("text", "simplest"),
    [
        ("0.0001 * max(gain - 3600, 0) <= 1.5", "(gain <= 18600)"),
        ("max(0.0001 * max(gain - 3600, 0) - 1.5, 0)", "max(gain - 18600, 0)"),
        ("a * ((a > 5) * (a <= 2) * gain < 1)", "a"),
        ("sqrt(a) > 2", "(a > 4)"),
        ("gain < 18600", "(gain < 18600)"),
        ("log(gain) > 9", "(gain > 8103.08392758)"),
        ("2 / a >= 0.5", "(a <= 4)"),
        ("abs(a - 5) < 2", "(3 < a < 7)"),
        ("(a > 2) + (a > 3) + (a > 4) > 1.5", "(a > 3)"),
        ("(a > 2) * (a <= 6) * (a > 3)", "(3 < a <= 6)"),
        ("(a > 2) * max(a - 3, 0)", "max(a - 3, 0)"),
        ("3 * missing(a) > 0.2", "missing(a)"),
        ("gain == 18600", "(gain == 18600)"),
        ("(job != 'p') * (job in {'p', 'q'})", "(job in {'q'})"),
        ("1 - 0.5 * max(gain / a - 900, 0) > 0", "(gain / a < 902)"),
        ("0.5 * (a - 3) - 0.25 * (gain - 100) > 1", "(2 * a - gain > -90)"),
        ("3 * gain - 7000 * a > 1", "(3 * gain - 7000 * a > 1)"),
    ],
)
def test_an_interaction_is_in_its_simplest_form(text, simplest):
    model = fitted(f"({text}) * b")
    assert f" * {simplest} * b " in export.to_text(model)
    assert_predicts(model)


def test_the_own_effects_inside_a_sum_join_their_columns():
    text = export.to_text(fitted("(a > 2) + a * b + gain", "a > 3"))
    assert "2 < a <= 3:" in text and text.count("a * b") == 1 and "(a > 2)" not in text


def test_the_list_of_important_parts_does_not_count_terms_that_cancel():
    gates = [f"(b > {k}) * a" for k in range(1, 8)]
    model = fitted("gain", "max(gain - 900, 0)", *gates, "job == 'p'", "(2 < a <= 5) * b + b")
    model.fit(X, model.transform(X) @ [0.01, -0.009, *range(1, 8), 30, 9])
    values, last = model.terms_["weight"] * model.transform(X), model.terms_["weight"][-1]
    b = X.b.fillna(model.transform(X[:1].assign(a=9))[0, -1])
    parts = values[:, :2].sum(axis=1), *values.T[2:-1], values[:, -1] - last * b, last * b
    sizes = np.std(parts, axis=1)
    names = ["gain", *gates, "job", "(2 < a <= 5) * b", "b"]
    shares = dict(zip(names, 100 * sizes / sizes.sum(), strict=True))
    listed = {name: int(x) for x, name in re.findall(r" +(\d+)%  (.*)", export.to_text(model))}
    assert set(shares) - set(listed) == {min(shares, key=shares.get)}
    assert [*listed.values()] == sorted(listed.values(), reverse=True)
    assert all(abs(share - shares[name]) < 1 for name, share in listed.items())


def test_a_card_is_written_in_points():
    card, rows = ScorecardClassifier().fit(*mixed(600)), case("BoostedGPClassifier-2")[1]
    np.testing.assert_allclose(consumers.text_scores(card, rows), card.decision_function(rows))
    values = re.findall(r": +(\S+),\n", export.to_text(card))
    assert values and set(map(int, values)) <= set(card.card_["points"])
