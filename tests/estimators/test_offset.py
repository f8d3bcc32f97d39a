"""The parameter `offset`, and the cap on the predictions of a log link."""

import functools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from scipy.special import expit
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, explain, export, load, save
from tests.data.readers import SQL_ERRORS
from tests.export import consumers


def policies(n=4000, seed=0):
    """Rows in which the northern policies are short, and their expected and real claims."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.uniform(20, 70, n), "zone": rng.choice(["north", "south", "west"], n)}
    )
    X["exposure"] = rng.uniform(0.5, 2, n) * np.where(X.zone == "north", 0.2, 1)
    mean = X.exposure * np.exp((45 - X.age) / 40) * X.zone.map({"north": 3, "south": 1, "west": 2})
    return X, mean.to_numpy(), rng.poisson(mean)


@functools.cache
def frequency(**parameters):
    X, _, claims = policies()
    model = BoostedGPRegressor(loss="poisson", offset="log(exposure)", random_state=0)
    return model.set_params(**parameters).fit(X, claims)


@functools.cache
def capped():
    """A model, and rows of which the first is predicted at the cap."""
    X, _, claims = policies()
    model = frequency(terms=("age",), max_rounds=0)
    model = clone(model).set_params(terms=["age", "age**2", "zone == 'west'"]).fit(X, claims)
    state = model.__getstate__()
    state["fit"]["max_score"] = 1.0
    model.__setstate__(state)
    return model, X[:30].assign(age=np.linspace(20, 70, 30), zone="west")


def test_the_offset_is_the_first_term_and_its_column_is_in_no_other():
    model, (X, mean, _) = frequency(), policies(seed=1)
    for own in model, model.pruned(1):
        assert own.terms_["text"][0] == "log(exposure)" and own.terms_["weight"][0] == 1
        assert not any("exposure" in columns for columns in own.terms_["columns"][1:])
    assert np.abs(np.log(model.predict(X) / mean)).mean() < 0.05
    np.testing.assert_allclose(
        np.exp(model.intercept_ + model.transform(X) @ model.terms_["weight"]), model.predict(X)
    )
    np.testing.assert_allclose(
        model.predict(X.assign(exposure=1e4 * X.exposure)), 1e4 * model.predict(X)
    )
    values, base_values = explain.contributions(model, X)
    np.testing.assert_allclose(np.exp(values.sum(axis=1) + base_values), model.predict(X))


def test_categories_are_valued_beside_the_offset():
    model = frequency(max_terms=2)
    rates = model.predict(
        pd.DataFrame({"age": 45, "zone": ["north", "south", "west"], "exposure": 1})
    )
    np.testing.assert_allclose(rates / rates[1], [3, 1, 2], rtol=0.1)


def test_categories_are_valued_beside_a_logit_too():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=20_000)
    X = pd.DataFrame({"kind": pd.Categorical(kind), "old": np.array([1.0, -1, 0])[kind]})
    y = rng.random(20_000) < expit(X.old + kind / 2)
    model = BoostedGPClassifier(offset="old", max_terms=2, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), X.old + kind / 2, atol=0.15)


@pytest.mark.parametrize("loss", ["logit", "squared_error", "quantile", "gamma", "tweedie"])
def test_without_rounds_only_the_intercept_is_refitted(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"old_score": rng.normal(size=5000), "other": rng.normal(size=5000)})
    model, score = BoostedGPRegressor(loss=loss, quantile=0.5), X.old_score + 0.7
    if loss == "logit":
        model, y = BoostedGPClassifier(), rng.random(5000) < expit(score)
    else:
        y = (
            np.exp(score) * rng.gamma(9, 1 / 9, 5000)
            if loss in ("gamma", "tweedie")
            else score + X.other
        )
    model.set_params(offset="old_score", max_rounds=0).fit(X, y)
    assert model.terms_["text"] == ["old_score"] and model.terms_["weight"].tolist() == [1]
    assert model.intercept_ == pytest.approx(0.7, abs=0.07)


def test_a_large_offset_costs_no_precision():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"budget": rng.uniform(0, 1e13, 500), "a": rng.normal(size=500)})
    model = BoostedGPRegressor(offset="budget / 1000", random_state=0).fit(X, X.budget / 1000 + X.a)
    np.testing.assert_allclose(model.predict(X) - X.budget / 1000, X.a, atol=1e-3)


def test_searches_lazy_tables_validation_rows_files_and_given_terms(tmp_path):
    model, (X, _, claims) = frequency(max_terms=3), policies()
    expected, lazy = model.predict(X), pl.from_pandas(X.assign(claims=claims)).lazy()
    save(model, tmp_path / "model.json")
    for again in (
        load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(lazy, "claims"),
        GridSearchCV(model, {"max_terms": [1, 3]}, cv=2).fit(X, claims).best_estimator_,
    ):
        np.testing.assert_array_equal(again.predict(lazy), expected)
        assert again._state.model == model._state.model
    edited = clone(model).set_params(terms=model.terms_["text"], max_rounds=0).fit(X, claims)
    assert edited.terms_["text"] == model.terms_["text"]
    X_val, _, y_val = policies(seed=1)
    validated = clone(model).fit(X, claims, X_val=X_val, y_val=y_val)
    assert validated.front_["error"][-1] == pytest.approx(
        np.std(validated.predict(X_val) - y_val), rel=0.01
    )


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
def test_every_export_has_the_offset_and_the_cap(consumer):
    model, X = capped()
    predicted = model.predict(X)
    assert (
        predicted[0] == pytest.approx(np.e * X.exposure[0])
        and predicted[-1] < np.e * X.exposure[29]
    )
    np.testing.assert_allclose(consumer(model, X)[0], predicted, rtol=1e-12)


@pytest.mark.parametrize("exposure", [np.nan, 0.0])
@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
@pytest.mark.slow
def test_no_export_scores_a_row_without_an_offset(consumer, exposure):
    model, X = capped()
    X = X[:2].assign(exposure=[1, exposure])
    if consumer in (consumers.c, consumers.onnx_runtime):
        assert np.isnan(consumer(model, X)[0]).tolist() == [False, True]
    else:
        with pytest.raises((ValueError, *SQL_ERRORS), match=r"see column '+exposure"):
            consumer(model, X)


def test_the_formulas_have_the_offset_and_the_cap():
    model, X = capped()
    text = export.to_text(model)
    assert (
        text.startswith("Predict exp(score), but at most exp(1.0 + ")
        and "exposure: an error if missing" in text
    )
    assert r"\min(" in export.to_latex(model) and "at most exp(1.0 + the offset)" in export.to_html(
        model, X, X.age
    )
    scores = model.intercept_ + model.transform(X) @ model.terms_["weight"]
    np.testing.assert_allclose(consumers.text_scores(model, X), scores, atol=1e-6)
    expression = export.to_sympy(model)
    symbols = list(expression.free_symbols)
    values = [X[s.name].to_numpy() if s.name in X else 1.0 * ("west" in s.name) for s in symbols]
    np.testing.assert_allclose(
        sympy.lambdify(symbols, expression, dummify=True)(*values), model.predict(X), rtol=1e-6
    )


def test_without_clipping_there_is_no_cap():
    X = np.random.default_rng(0).uniform(1, 2, (300, 1))
    model = BoostedGPRegressor(loss="gamma", terms=["x0"], max_rounds=0, clip=False)
    assert model.fit(X, np.exp(X[:, 0])).predict([[20]])[0] == pytest.approx(np.exp(20), rel=0.01)


@pytest.mark.parametrize(
    ("offset", "cell", "message"),
    [
        ("log(exposure)", np.nan, "column 'exposure' has missing values"),
        ("exposure", np.inf, "column 'exposure' has infinite values"),
        ("exposure", -np.inf, "column 'exposure' has infinite values"),
        ("log(exposure)", 0, "log of zero or less, from 'exposure'"),
        ("log(exposure)", -1, "log of zero or less, from 'exposure'"),
        ("sqrt(exposure)", -1, "root of a negative number, from 'exposure'"),
        ("1 / exposure", 0, "divides by zero, from 'exposure'"),
        ("exposure**0.7", -1, "root of a negative number, from 'exposure'"),
        ("exposure**-2", 0, "divides by zero, from 'exposure'"),
    ],
)
def test_a_row_without_an_offset_is_an_error_that_names_the_column(offset, cell, message):
    X, _, claims = policies(200)
    model = BoostedGPRegressor(offset=offset, max_rounds=1).fit(X, claims)
    X.loc[7, "exposure"] = cell
    for action in (
        model.predict,
        model.transform,
        functools.partial(explain.reasons, model),
        lambda X: model.fit(X, claims),
    ):
        with pytest.raises(ValueError, match=message):
            action(X)


def test_an_imputer_may_fill_the_offset():
    X, _, claims = policies(300)
    X = X.drop(columns="zone").assign(exposure=X.exposure.where(X.index > 5))
    model = BoostedGPRegressor(loss="poisson", offset="log(x1)", max_rounds=1)
    pipeline = make_pipeline(SimpleImputer(), model).fit(X, claims)
    np.testing.assert_allclose(consumers.python(pipeline, X)[0], pipeline.predict(X))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"offset": "log(exposur)"}, "offset, at character 5: X has no column 'exposur'"),
        ({"offset": np.zeros(99)}, "offset must be a formula"),
        ({"offset": "2"}, "reads no column"),
        ({"offset": "exposure", "monotonic_cst": {"exposure": -1}}, "against monotonic_cst"),
        ({"offset": "exposure", "terms": ["age"], "max_terms": 1}, "max_terms is 1, but"),
    ],
)
def test_a_bad_offset_is_refused(parameters, message):
    X, _, claims = policies(99)
    with pytest.raises(ValueError, match=message):
        BoostedGPRegressor(**parameters).fit(X, claims)


def test_more_than_two_classes_have_no_offset():
    with pytest.raises(ValueError, match=r"offset is not supported for multiclass"):
        BoostedGPClassifier(offset="exposure").fit(policies(99)[0], np.arange(99) % 3)
