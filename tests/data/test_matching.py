"""Finding a model's columns in a new table."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skdssgp import BoostedGPClassifier, DSSGPClassifier, export
from tests.export import consumers
from tests.helpers import every_kind, linear, mixed, quick

LABELS = {
    "text": ["a", "b", "c"],
    "years": [2023, 2024, 2025],
    "default": [0, 1, 2],
    "permuted": [2, 0, 1],
    "tuples": pd.MultiIndex.from_tuples([("a", "x"), ("a", "y"), ("b", "x")]),
}


def predictors(model):
    return model.decision_function, lambda X: consumers.python(model, X)[2]


def fitted(labels, kind=BoostedGPClassifier, **parameters):
    """A model that reads the first two columns, and cannot read the third."""
    X, y = linear(300, 3)
    X = pd.DataFrame(X * [1, 1, 0], columns=labels)
    return quick(kind, **parameters).fit(X, y), X, y


@pytest.mark.parametrize("labels", LABELS)
def test_columns_are_found_by_label(labels):
    model, X, _ = fitted(LABELS[labels])
    expected, extra = model.decision_function(X), X.copy()
    extra[("z", "z") if labels == "tuples" else "z" if labels == "text" else 99] = [[1]] * len(X)
    for predict in predictors(model):
        for table in X.iloc[:, ::-1], X.iloc[:, [1, 0]], extra.iloc[:, ::-1], X.to_dict("records"):
            np.testing.assert_allclose(predict(table), expected)
        with pytest.raises(ValueError, match=re.escape(str(X.columns[1]))):
            predict(X.iloc[:, [2, 0]])


def test_labels_are_the_names_in_exports():
    assert "`2023`" in export.to_text(fitted(LABELS["years"])[0])
    assert "x0" in export.to_text(model := fitted(LABELS["default"])[0])
    assert not hasattr(model, "feature_names_in_")
    model, X, _ = fitted(LABELS["tuples"])
    np.testing.assert_array_equal(model.predict(pa.table(X)), model.predict(X))


@pytest.mark.parametrize("labels", ["text", "years"])
def test_a_table_without_names_is_read_by_position(labels):
    model, X, _ = fitted(LABELS[labels])
    for table in X.to_numpy(), pd.DataFrame(X.to_numpy()):
        with pytest.warns(UserWarning, match="does not have valid feature names"):
            np.testing.assert_array_equal(model.predict(table), model.predict(X))
    with pytest.raises(ValueError, match="has 2 features"):
        model.predict(X.to_numpy()[:, :2])


def test_records_are_a_table_whose_absent_keys_are_missing():
    X, y = mixed(300)
    records = [{k: v for k, v in row.items() if not pd.isna(v)} for row in X.to_dict("records")]
    model = quick(BoostedGPClassifier, categorical_features=["size"]).fit(records, y)
    for predict in predictors(model):
        np.testing.assert_allclose(predict(records), model.decision_function(X))
    with pytest.raises(ValueError, match="dicts and some are not"):
        model.predict([records[0], [1, 2]])


@every_kind
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_empty_table_gives_an_empty_result(kind, n_classes):
    X, y = mixed(200, n_classes)
    model = quick(kind).fit(X, y)
    for empty in X[:0], pd.DataFrame(columns=X.columns), pl.from_pandas(X[:0]), pd.DataFrame(), []:
        assert model.predict(empty).shape == consumers.python(model, empty)[0].shape == (0,)
        assert model.predict_proba(empty).shape == (0, n_classes)
        if kind is BoostedGPClassifier:
            assert model.transform(empty).shape == (0, model.transform(X).shape[1])
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(X[:0], y[:0])


def test_later_fits_take_the_columns_in_any_order():
    model, X, y = fitted(LABELS["text"], DSSGPClassifier, warm_start=True)
    backwards = X.iloc[:, ::-1]
    assert model.fit(backwards, y).partial_fit(backwards, y).score(X, y) > 0.9
    assert model.feature_names_in_.tolist() == LABELS["text"]
    with pytest.raises(ValueError, match="unseen at fit time:\n- d"):
        model.fit(X.assign(d=1), y)
    fronts = (quick(BoostedGPClassifier).fit(X, y, X_val=v, y_val=y).front_ for v in (X, backwards))
    np.testing.assert_equal(*fronts)


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(ValueError, match="more than one column named '1'"):
        fitted([1, "1", "b"])
