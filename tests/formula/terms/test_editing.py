"""The table of terms, and fitting with given ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from skdssgp import BoostedGPClassifier, BoostedGPRegressor
from tests.export.cases import awkward, case
from tests.helpers import mixed


def refitted(model, X, y, texts=None):
    texts = model.terms_["text"] if texts is None else texts
    return clone(model).set_params(terms=texts, max_rounds=0).fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_table_is_the_model_and_its_texts_give_it_back(n_classes):
    model, rows = case(f"BoostedGPClassifier-{n_classes}")
    table, terms = pd.DataFrame(model.terms_), model.transform(rows)
    assert list(table) == ["text", "weight", "columns", "n_instructions", "support"]
    assert table.n_instructions.sum() == model.n_instructions_
    np.testing.assert_allclose(
        model.intercept_ + terms @ model.terms_["weight"], model.decision_function(rows), atol=1e-9
    )
    again = refitted(model, *mixed(800, n_classes))
    pd.testing.assert_frame_equal(
        pd.DataFrame(again.terms_).drop(columns="weight"), table.drop(columns="weight")
    )
    np.testing.assert_allclose(again.transform(rows), terms, atol=1e-3)


def test_awkward_names_come_back():
    model, X = awkward()
    X = pd.concat([X] * 2)
    assert refitted(model, X, model.predict(X)).terms_["text"] == model.terms_["text"]


def test_laws_dates_and_large_units_come_back():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (1000, 3)) * [1e6, 1e3, 1e-2], columns=[*"abc"])
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=1000), "D")
    y = X.a / X.b / 1000 + (X.day > "2024-06-30") + np.log(X.c) * X.day.dt.day_of_year / 300
    model = BoostedGPRegressor(max_instructions=30, random_state=0).fit(X, y)
    again, texts = refitted(model, X, y), model.terms_["text"]
    assert again.terms_["text"] == texts and "a / b" in texts and "date('2024-0" in "".join(texts)
    np.testing.assert_allclose(again.transform(X), model.transform(X), 1e-9)
    assert again.score(X, y) > model.score(X, y) - 1e-3


def test_only_the_weights_are_fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.integers(2000, 2020, 6000), "debt": rng.uniform(0, 9e4, 6000)})
    design = np.column_stack([X.year - 2010, X.debt > 40_000, X.debt / X.year])
    score, texts = design @ [0.2, -1, 0.04] + 0.5, ["year", "debt > 40000", "debt / year"]
    y = rng.random(6000) < expit(score)
    model = BoostedGPClassifier(terms=texts, max_rounds=0, random_state=0).fit(X, y)
    plain = LogisticRegression(C=1e6, solver="newton-cholesky").fit(design, y)
    np.testing.assert_allclose(model.terms_["weight"], plain.coef_[0], rtol=0.1)
    np.testing.assert_allclose(
        model.decision_function(X), plain.decision_function(design), atol=0.1
    )
    exact = BoostedGPRegressor(terms=texts, max_rounds=0, random_state=0).fit(X, score)
    np.testing.assert_allclose(exact.terms_["weight"], [0.2, -1, 0.04], rtol=1e-4)
    np.testing.assert_allclose(exact.predict(X), score, atol=1e-4)


def test_given_terms_are_kept_and_the_search_adds_to_them():
    X, y = mixed(1000)
    X["constant"], texts = 3, ["income > 30000", "age * constant > 900", "age > 40"]
    model = BoostedGPClassifier(terms=texts, max_terms=6, warm_start=True, random_state=0)
    for _ in range(2):
        terms = model.fit(X, y).terms_
        assert terms["text"][:3] == texts and len(terms["text"]) == 6 and terms["support"][1] == 0
    assert model.score(X, y) > 0.85 and model.pruned(5).terms_["text"] == texts
    with pytest.raises(ValueError, match="max_instructions is 4, but the smallest model"):
        model.pruned(4)


def test_a_given_term_against_a_constraint_gets_no_weight():
    X, y = mixed(500)
    model = BoostedGPClassifier(
        terms=["age > 50", "member"], monotonic_cst={"age": -1}, max_rounds=0
    )
    weights = model.fit(X, y).terms_["weight"]
    assert weights[0] == 0 and weights[1] > 0.3


def test_a_category_that_has_gone_gets_a_warning():
    X, y = mixed(300)
    with pytest.warns(UserWarning, match="'pink', which column 'colour' does not have"):
        model = BoostedGPClassifier(terms=["colour in {'red', 'pink'}"], max_rounds=0).fit(X, y)
    np.testing.assert_array_equal(model.transform(X)[:, 0], X.colour == "red")


def test_a_model_without_terms_is_a_table_too():
    X, y = mixed(100)[0], np.arange(100.0)
    model = BoostedGPRegressor(max_rounds=0).fit(X, y)
    for own in model, refitted(model, X, y):
        assert own.terms_["text"] == ["0"] and own.intercept_ == pytest.approx(49.5, abs=0.5)
        np.testing.assert_allclose(
            own.intercept_ + own.transform(X) @ own.terms_["weight"], own.predict(X)
        )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"terms": "age > 40"}, "a list of texts"),
        ({"terms": ["age"] * 2001}, "the limit is 2000"),
        ({"terms": ["age", "income"], "max_terms": 1}, "max_terms is 1, but"),
        ({"terms": ["age / income"], "max_instructions": 1}, "max_instructions is 1, but"),
        ({"terms": ["age / income"], "interaction_cst": "no_interactions"}, "keeps apart"),
        ({"terms": ["(age - 40)**2"], "monotonic_cst": {"age": 1}}, "both rise and fall"),
    ],
)
def test_terms_that_cannot_be_kept_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        BoostedGPClassifier(**parameters).fit(*mixed(100))


def test_given_terms_that_mean_the_same_are_both_kept():
    X = pd.DataFrame({"kind": np.resize([*"aab"], 300)})
    texts, y = ["kind in {'a'}", "kind not in {'b'}"], 5 + 2.0 * (X.kind == "a")
    model = BoostedGPRegressor(terms=texts, max_rounds=0, random_state=0).fit(X, y)
    assert model.terms_["text"] == texts
    np.testing.assert_allclose(model.predict(X), y, atol=1e-3)
