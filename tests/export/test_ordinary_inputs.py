"""Cells on which a guard, a spelling or a wrapper must not change the answer, in any export."""

import ctypes
import subprocess

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, export, load, predict_table, save
from skdssgp.explain import contributions, reasons
from tests.export import consumers

pytestmark = pytest.mark.filterwarnings("ignore:Column .s. has categories that differ only")

everywhere = pytest.mark.parametrize("consumer", consumers.EXECUTABLE)


def given_term(text, X, y, **parameters):
    return BoostedGPRegressor(terms=[text], max_rounds=0, **parameters).fit(X, y)


@everywhere
@pytest.mark.parametrize(
    ("text", "function", "cells"),
    [
        ("log(x)", np.log, [1e-10, 1e-40, 1e-300]),
        ("1 / x", np.reciprocal, [1e-10, -1e-20]),
        ("sin(x)", np.sin, [2e6, 1.7e9]),
        ("log(exp(-x))", np.negative, [100.0, 600.0]),
    ],
)
def test_no_guard_acts_where_the_mathematics_is_defined(consumer, text, function, cells):
    X = pd.DataFrame({"x": np.linspace(1, 5, 100)})
    model, rows = given_term(text, X, function(X.x), clip=False), pd.DataFrame({"x": cells})
    for predicted in model.predict(rows), consumer(model, rows)[0]:
        np.testing.assert_allclose(predicted, function(cells), rtol=1e-3)


def test_a_common_large_value_is_not_clipped():
    X = pd.DataFrame({"n": [1, 2, 3, 500] * 50})
    model = given_term("n", X, 2.0 * X.n)
    np.testing.assert_allclose(model.predict(pd.DataFrame({"n": [40, 500]})), [80, 1000], rtol=1e-3)


CATEGORIES = ["New York", "rent", "OWN", "École", " padded", "ab", "AB"]


@pytest.fixture(scope="module")
def by_category():
    X = pd.DataFrame({"s": CATEGORIES * 30})
    return BoostedGPRegressor(random_state=0).fit(X, np.arange(210) % 7 * 10.0)


@everywhere
def test_another_letter_case_is_the_same_category(consumer, by_category):
    respelt = ["NEW YORK", "Rent", "own", "ÉCOLE", "Padded", "ab", "AB"]
    rows = pd.DataFrame({"s": [*CATEGORIES, *respelt]})
    for predicted in by_category.predict(rows), consumer(by_category, rows)[0]:
        np.testing.assert_allclose(predicted, np.arange(14) % 7 * 10, atol=0.1)


@pytest.mark.parametrize("consumer", consumers.SQL)
def test_a_reason_has_the_spelling_of_training(consumer, by_category):
    rows = pd.DataFrame({"s": [*CATEGORIES, "padded"]})
    expected = reasons(by_category, rows, 1, detail=True)
    assert expected[-1] == "s is  padded"
    assert consumer(by_category, rows, reasons=1, detail=True) == expected.tolist()


@pytest.mark.parametrize("labels", [["a", "b"], [False, True], np.uint8([0, 1])])
def test_a_row_that_the_estimator_refuses_gets_no_class(labels, tmp_path):
    X = pd.DataFrame({"s": ["ab", "AB"] * 50, "years": np.linspace(1, 2, 100)})
    model = BoostedGPClassifier(offset="log(years)", random_state=0).fit(X, np.tile(labels, 50))
    rows = [("ab", 1.0), ("Ab", 1.0), ("ab", np.nan)]
    for text, years in rows[1:]:
        with pytest.raises(ValueError, match=r"more than one|offset"):
            model.predict([{"s": text, "years": years}])

    session = onnxruntime.InferenceSession(export.to_onnx(model).SerializeToString())
    inputs = {"s": np.array([[s] for s, _ in rows], object), "years": [[x] for _, x in rows]}
    assert [label in list(labels) for label in session.run(["label"], inputs)[0]] == [1, 0, 0]

    (tmp_path / "m.c").write_text(export.to_c(model))
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "m.c", "-o", "m.so", "-lm"], cwd=tmp_path, check=True
    )
    library = ctypes.CDLL(tmp_path / "m.so")
    library.model_category.restype = ctypes.c_double
    cells = [(ctypes.c_double * 2)(library.model_category(0, s.encode()), x) for s, x in rows]
    assert [*map(library.model_predict, cells)] == [0, -1, -1]


def test_contributions_add_up_to_a_capped_prediction():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    model = BoostedGPRegressor(loss="poisson", terms=["x0", "x1", "x2"], max_rounds=0)
    model.fit(X, rng.poisson(np.exp(X.sum(axis=1))))
    rows = np.array([[2.5, 2.5, 2.5], [0, 1, -1]])
    values, bases = contributions(model, rows)
    assert np.log(model.predict(rows))[0] < 7
    np.testing.assert_allclose(values.sum(axis=1) + bases, np.log(model.predict(rows)))


@pytest.mark.parametrize("consumer", consumers.SQL)
def test_columns_named_as_booleans(consumer):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["true", "False"])
    model = BoostedGPRegressor(random_state=0).fit(X, X.sum(axis=1))
    np.testing.assert_allclose(consumer(model, X)[0], model.predict(X))


def test_none_that_passes_an_imputer_is_refused():
    with_nan = pd.DataFrame({"s": pd.Series(["a", "b", "b", np.nan] * 20, dtype=object)})
    with_none = with_nan.replace({np.nan: None})
    imputer = SimpleImputer(strategy="most_frequent")
    model = make_pipeline(imputer, BoostedGPRegressor(random_state=0))
    with pytest.raises(ValueError, match="has None"):
        export.to_sql(model.fit(with_none, [0, 1, 1, 5] * 20))
    with pytest.raises(ValueError, match="has None"):
        predict_table(model.fit(with_nan, [0, 1, 1, 1] * 20), with_none)


def test_a_pipeline_whose_fit_took_columns_by_name():
    X = pd.DataFrame({"site": np.arange(90) // 3, "x": np.linspace(0, 1, 90)})
    model = make_pipeline(StandardScaler(), BoostedGPRegressor(random_state=0))
    model.set_output(transform="pandas").fit(X, X.x, boostedgpregressor__groups="site")
    np.testing.assert_allclose(consumers.sqlite(model, X)[0], model.predict(X), atol=1e-9)
    with pytest.raises(ValueError, match="kept column 'key'"):
        predict_table(model, X.assign(key=[1, "a"] * 45), keep_columns=["key"])


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_constraints_keyed_by_tuples_are_saved(kind, tmp_path):
    X = pd.DataFrame({("a", "max"): np.arange(50), ("a", "min"): np.arange(50) % 7})
    model = BoostedGPRegressor(monotonic_cst=kind({("a", "min"): -1}), max_rounds=1)
    save(model.fit(X, np.arange(50)), tmp_path / "model.json")
    assert load(tmp_path / "model.json").monotonic_cst == {("a", "min"): -1}
