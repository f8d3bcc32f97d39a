"""Each doubtful input gets one warning, which says what is wrong and points at the caller."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skdssgp import BoostedGPClassifier, DSSGPClassifier
from tests.helpers import linear, quick


@contextmanager
def one_warning(pattern):
    with pytest.warns(UserWarning, match=pattern) as seen:
        yield
    assert [warning.filename for warning in seen] == [__file__]


@pytest.mark.parametrize("method", ["predict", "predict_proba", "transform"])
def test_a_batch_of_unseen_categories(method):
    X = pd.DataFrame({"plan": ["basic", "plus"] * 100, "unused": "a"})
    model = make_pipeline(quick(BoostedGPClassifier)).fit(X, X.plan == "plus")
    with one_warning(r"'plan' has unseen .* 200 of 200 .* 'new basic', .* knows such as 'basic'"):
        getattr(model, method)(X.radd("new "))
    with one_warning(r"'plan' has unseen .* 'plus.', .* knows such as 'plus'"):
        getattr(model, method)(X.assign(plan="plus."))
    getattr(model, method)(X.assign(plan=["new", None, "plus", "basic"] * 50, unused="new"))


def test_unseen_codes_in_an_array():
    X = np.arange(200)[:, None] % 4
    model = quick(DSSGPClassifier, categorical_features=[0]).fit(X, X[:, 0] % 2)
    with one_warning("'x0' has unseen .* such as '10', .* such as '0'"):
        model.score(X + 10, X[:, 0] % 2)


def test_the_limit_on_columns():
    X, y = linear(100, 1003)
    X[:, :1000] += 3 * y[:, None]
    with one_warning("at most 1000 columns, .* the 3 that .*: 'x1000', 'x1001', 'x1002'"):
        quick(DSSGPClassifier, n_runs=1, max_blocks=3).fit(X, y)


def test_the_limits_on_categories(monkeypatch):
    monkeypatch.setattr("skdssgp._data.columns.MAX_CATEGORIES", 150)
    X = pd.DataFrame({"shop": [f"s{i % 152:03}" for i in range(600)], "x": np.arange(600)})
    X["id"] = X.x.map("id-{:03}".format)
    with one_warning("'shop' keeps 150 and drops 2; column 'id' keeps 0 and drops 600"):
        quick(BoostedGPClassifier, n_runs=2).fit(X, X.x // 200)


def test_the_limit_on_features_in_a_warm_start(monkeypatch):
    monkeypatch.setattr("skdssgp._training.preprocessing.preprocessor.MAX_FEATURES", 4)
    X, y = linear(200)
    model = quick(DSSGPClassifier, warm_start=True).fit(X * [1, 1, 1, 1, 0], y)
    with one_warning("no room .* columns 'x4'"):
        model.fit(X, y)


def test_a_regression_target():
    y = np.arange(60) % 40
    with one_warning("40 classes in 60 rows, so it looks like a regression target"):
        quick(BoostedGPClassifier).fit(y[:, None], y)


def test_a_model_of_one_class():
    with one_warning("only one class"):
        quick(DSSGPClassifier).fit(np.ones((9, 1)), np.arange(9) < 3)
