"""One table gives one answer, whichever reader or database it has been through."""

import datetime
import functools
from decimal import Decimal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp import BoostedGPClassifier, load, save
from tests.data.readers import DATABASES, READERS, sql_scores
from tests.export import consumers

CATEGORIES = {
    "flag": np.array([True, False]),
    "words": np.array(["True", "False"], object),
    "answer": np.array(["yes", "no"], object),
    "mixed_words": np.array(["True", "False", "unknown"], object),
    "padded": np.array(["ab  ", "abc ", "abcd"], object),
    "code": np.array([10, 20, -35]),
    "float_code": np.array([10.0, 20.0, 2.5]),
    "text_code": np.array(["10", "20", "007", "1.50"], object),
    "rate": np.array([0.1, 0.2, 1 / 3]),
    "rate32": np.float32([0.1, 0.7, 1 / 3]),
    "price": np.array([Decimal("0.35"), Decimal("0.10"), Decimal("7.00")]),
    "account": 10**18 + np.arange(4),
    "band": pd.cut([5, 35, 50], [0, 30, 45, 60]),
    "day": np.array([datetime.date(2024, 2, day) for day in (27, 28, 29)]),
}
_STEPS = pd.to_timedelta([-30, -0.5, 0, 7.25, 400], "D") + pd.Timedelta(microseconds=250)
NUMBERS = {
    "member": np.array([True, False]),
    "amount": np.array([Decimal("0.35"), Decimal("19.99"), Decimal("7.00")]),
    "opened": np.array([datetime.date(year, 3, 1) for year in (1955, 1999, 2024)]),
    "stamp": pd.Timestamp("2024-03-01") + _STEPS,
    "zoned": (pd.Timestamp("2024-03-01", tz="UTC") + _STEPS).tz_convert("Europe/Paris"),
    "wait": _STEPS,
    "clock": np.array([datetime.time(0), datetime.time(9, 30), datetime.time(23, 59, 1, 500)]),
}
POOLS = CATEGORIES | NUMBERS
tables = st.lists(st.sampled_from(list(POOLS)), min_size=2, max_size=4, unique=True)


@functools.cache
def fitted(names, seed):
    """A model that reads all these columns, and some rows of its table, which has gaps."""
    rng, columns, risk = np.random.default_rng(seed), {}, np.zeros(1500)
    for name in names:
        codes = rng.integers(len(POOLS[name]), size=1500)
        column, gaps = pd.Series(POOLS[name][codes]), rng.random(1500) < 0.1 * (seed % 2)
        column = column.astype("Int64") if name == "account" else column
        columns[name] = column.where(~gaps) if gaps.any() else column
        risk += np.where(gaps, 1, 3 * codes / codes.max() - 1.5)
    X, declared = pd.DataFrame(columns), [name for name in names if name in CATEGORIES]
    model = BoostedGPClassifier(max_rounds=3, categorical_features=declared, random_state=0)
    model.fit(X, risk + rng.logistic(size=1500) > 0)
    assert model.feature_importances_.all()
    return model, X[:60]


def assert_one_answer(route, model, X):
    expected = model.decision_function(X)
    if route in DATABASES:
        results = [sql_scores(route, model, X)]
    else:
        table = READERS[route](X)
        results = model.decision_function(table), consumers.python(model, table)[2]
    for scores in results:
        np.testing.assert_allclose(scores, expected, atol=1e-9)


every_route = pytest.mark.parametrize("route", [*READERS, *DATABASES])


@every_route
@pytest.mark.parametrize("gaps", [0, 1])
@pytest.mark.slow
def test_every_kind_of_column(route, gaps):
    names = list(POOLS)
    for start in range(0, len(names), 3):
        assert_one_answer(route, *fitted(tuple(names[start : start + 3]), gaps))


@every_route
@settings(max_examples=8)
@given(tables, st.integers(0, 99))
@pytest.mark.slow
def test_any_table(route, names, seed):
    assert_one_answer(route, *fitted(tuple(names), seed))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("gaps", [0, 1])
@pytest.mark.slow
def test_a_model_fitted_through_any_reader_scores_the_original(reader, gaps, tmp_path):
    codes = np.arange(240) % 12
    X = pd.DataFrame({name: pool[codes % len(pool)] for name, pool in CATEGORIES.items()})
    X = X.astype({"account": "Int64"}).mask((codes[:, None] == 11) & np.full(X.shape, bool(gaps)))
    table = READERS[reader](X)
    for name, pool in CATEGORIES.items():
        y = (codes % len(pool) == 0) | (codes == 11 * gaps)
        own = [{name: row[name]} for row in table] if isinstance(table, list) else None
        own = own or nw.from_native(pa.table(table) if reader == "arrow batch" else table)[[name]]
        model = BoostedGPClassifier(max_rounds=1, categorical_features=[name], random_state=0)
        save(model.fit(own, y), tmp_path / "model.json")
        assert load(tmp_path / "model.json").score(X, y) == 1, name
