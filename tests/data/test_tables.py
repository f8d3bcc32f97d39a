"""Tables as users keep them."""

import copy
import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from skdssgp import BoostedGPClassifier, DSSGPClassifier
from tests.helpers import every_kind, linear, mixed, quick


def scores(X, y, kind=DSSGPClassifier, **parameters):
    return quick(kind, **parameters).fit(X, y).decision_function(X)


ARRAY_FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "list": np.ndarray.tolist,
    "masked": np.ma.masked_array,
    "decimal": lambda X: [[decimal.Decimal(cell) for cell in row] for row in X],
    "frame": pd.DataFrame,
    **{
        name: lambda X, name=name: X.astype(name)
        for name in ("float16", "float32", "int8", "uint64", "O")
    },
    **{form.__name__: form for form in (sparse.csr_matrix, sparse.csc_array, sparse.coo_array)},
}


@pytest.mark.parametrize("form", ARRAY_FORMS)
@pytest.mark.parametrize("kind", [DSSGPClassifier, BoostedGPClassifier])
@pytest.mark.slow
def test_every_form_of_an_array_gives_the_same_model(kind, form):
    X, y = linear(200)
    X = np.round(3 * X + 2).clip(0)
    np.testing.assert_array_equal(scores(ARRAY_FORMS[form](X), y, kind), scores(X, y, kind))


def as_polars(X):
    return pl.DataFrame({name: [None if pd.isna(v) else v for v in X[name].tolist()] for name in X})


FRAME_FORMS = {
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda X: X.astype(object),
    "pd.NA": lambda X: X.astype(object).where(X.notna(), pd.NA),
    "category": lambda X: X.astype(
        {"colour": pd.CategoricalDtype(["unused", "red", "green", "blue"])}
    ),
    "index": lambda X: X.set_index(np.arange(len(X))[::-1] // 2),
    "polars": as_polars,
    "polars category": lambda X: as_polars(X).cast({"colour": pl.Categorical}),
}


@pytest.mark.parametrize("form", FRAME_FORMS)
@pytest.mark.slow
def test_every_form_of_a_frame_gives_the_same_model(form):
    X, y = mixed(400)
    other, model = FRAME_FORMS[form](X), quick(BoostedGPClassifier, categorical_features=["size"])
    expected = copy.deepcopy(model).fit(X, y).decision_function(X)
    model.fit(other, y)
    np.testing.assert_array_equal(model.decision_function(other), expected)
    np.testing.assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize("listing", [[0], [-2], [True, False], np.array([0])])
def test_integer_codes_are_categories_when_listed(listing):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(30, size=1500) * 7 - 20, rng.normal(size=1500)])
    y = X[:, 0] % 2 == 0
    model = quick(DSSGPClassifier, categorical_features=listing).fit(X, y)
    assert model.score(X, y) == 1
    with pytest.warns(UserWarning, match="unseen"):
        assert np.isfinite(model.decision_function([[0.5, 0], [np.nan, 0], [1e300, 0]])).all()


@every_kind
def test_the_callers_data_is_unchanged(kind):
    (X, y), weights = mixed(200), np.arange(200.0)
    before = X.copy(), y.copy(), weights.copy()
    quick(kind).fit(X, y, sample_weight=weights).predict(X)
    assert X.equals(before[0]) and (y == before[1]).all() and (weights == before[2]).all()
    matrix = sparse.csr_matrix(([1.0, 2.0, 3.0], [1, 1, 0], [0, 2, 3]))
    with warnings.catch_warnings(action="ignore"):
        quick(kind).fit(matrix, [0, 1])
    assert matrix.data.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.inf, "'odd' contains infinity"),
        (datetime.time(9, tzinfo=datetime.UTC), "'odd' has times of day with a zone"),
        (1j, "Complex.*'odd'"),
        ([[1]] * 50, "'odd' holds neither"),
        (pd.Period("2020-01"), "'odd' holds"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(values, message):
    X, y = mixed(50)
    with pytest.raises((ValueError, TypeError), match=message):
        DSSGPClassifier().fit(X.assign(odd=values), y)


@pytest.mark.parametrize("spelling", ["{},5", "${}.00", "{}%", "1,{}00"])
def test_numbers_kept_as_text_get_a_warning(spelling):
    X, y = mixed(200)
    X["price"] = ["?" if i % 9 == 0 else spelling.format(i) for i in range(200)]
    with pytest.warns(UserWarning, match="'price' is text that looks like numbers"):
        quick(DSSGPClassifier).fit(X, y)


def test_categories_that_differ_by_a_full_stop_get_a_warning():
    X, y = mixed(300)
    model = quick(BoostedGPClassifier).fit(X, y)
    with pytest.warns(UserWarning, match="'colour' has 'red.'"):
        model.predict(X.replace("red", "red."))
    X.loc[:20, "colour"] = "Red"
    with pytest.warns(UserWarning, match="'colour' has categories that differ only"):
        model.fit(X, y)


def test_wrong_columns_at_predict_are_named():
    X, y = mixed(300)
    model = quick(BoostedGPClassifier).fit(X, y)
    for wrong, message in [
        (X.drop(columns="age"), "missing:\n- age"),
        (X.rename(columns={"age": "Age"}), "unseen at fit time:\n- Age"),
        (X.assign(age="?"), "'age' held numbers in training"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(wrong)


def test_from_dtype_is_the_default():
    X, y = mixed(200)
    np.testing.assert_array_equal(scores(X, y, categorical_features="from_dtype"), scores(X, y))
