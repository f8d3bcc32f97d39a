"""Dates and durations."""

import functools
import pickle
import re

import duckdb
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sympy

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier, export, plot
from tests.data.readers import DATABASES, SQL_ERRORS, sql_scores
from tests.export import consumers
from tests.helpers import quick

DAYS = pd.date_range("2023-12-01", periods=200)
# A column, and the threshold after its first hundred cells.
COLUMNS = {
    "date": (DAYS, "date('2024-03-09 12:00:00')"),
    "weekly": (pd.date_range("1960-01-01", periods=200, freq="6D"), "date('1961-08-20')"),
    "zoned": (DAYS.tz_localize("Asia/Tokyo"), "date('2024-03-09 00:00:00Z')"),
    "duration": (pd.to_timedelta(np.arange(200) * 2, "h"), "duration('8 days 07:00:00')"),
    "negative": (pd.to_timedelta(np.arange(200) * 2 - 300, "s"), "duration('-00:01:41')"),
}


@functools.cache
def fitted(name, functions=("compare",)):
    X = pd.DataFrame({"t": COLUMNS[name][0]})
    model = BoostedGPClassifier(max_instructions=1, function_set=functions, random_state=0)
    return model.fit(X, np.arange(200) >= 100), X


@pytest.mark.parametrize("name", COLUMNS)
def test_a_threshold_prints_as_a_date_in_every_export(name):
    (model, X), literal = fitted(name), COLUMNS[name][1]
    assert model.predict(X).sum() == 100
    for exporter in export.to_text, export.to_latex, export.to_sympy:
        assert literal in str(exporter(model))
    for exporter in export.to_python, export.to_c, export.to_sql, export.to_onnx:
        assert literal.split("'")[1] in str(exporter(model))
    figure = plot.program_graph(model).figure
    assert any(literal in text.get_text() for text in figure.axes[0].texts)
    plt.close(figure)


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("functions", [("compare",), ("hinge",), ("add",)])
@pytest.mark.slow
def test_the_numbers_are_seconds(name, functions):
    model, X = fitted(name, functions)
    origin = pd.Timedelta(0) if X.t.dtype.kind == "m" else pd.Timestamp(0, tz=X.t.dt.tz and "UTC")
    seconds, expected = (X - origin).map(pd.Timedelta.total_seconds), model.decision_function(X)
    for consumer in consumers.c, consumers.onnx_runtime:
        np.testing.assert_allclose(consumer(model, seconds)[2], expected, atol=1e-9)
    function = sympy.lambdify(sympy.Symbol("t"), export.to_sympy(model))
    np.testing.assert_allclose(function(seconds.t.to_numpy()), expected, atol=1e-6)
    assert not re.search(r"t [-+><=]+ \d|\d - t", export.to_text(model))


@pytest.mark.parametrize("name", COLUMNS)
def test_the_unit_and_the_zone_do_not_matter(name):
    model, X = fitted(name, ("add",))
    forms = [X.t.dt.as_unit(unit) for unit in ("s", "ms", "ns")]
    forms += [X.t.dt.tz_convert("America/Lima")] if name == "zoned" else []
    for form in forms:
        for table in form.to_frame(), form.to_frame().convert_dtypes(dtype_backend="pyarrow"):
            np.testing.assert_array_equal(
                model.decision_function(table), model.decision_function(X)
            )


@pytest.mark.parametrize("route", ["estimator", "python", *DATABASES])
@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("date", DAYS[0].tz_localize("UTC")),
        ("date", "13/13/2024"),
        ("date", 20240101),
        ("date", pd.Timedelta(days=1)),
        ("zoned", DAYS[0]),
        ("duration", 3600),
    ],
)
def test_a_cell_of_another_kind_is_refused(name, cell, route):
    model, X = fitted(name)[0], pd.DataFrame({"t": [cell]})
    with pytest.raises((ValueError, *SQL_ERRORS), match=r"Column '+t'"):
        if route in DATABASES:
            sql_scores(route, model, X)
        else:
            model.predict(X) if route == "estimator" else consumers.python(model, X)


def test_dates_are_not_taken_for_numbers_or_mixed_with_them():
    model = quick(DSSGPClassifier).fit(pd.DataFrame({"t": [0, 1]}), [0, 1])
    with pytest.raises(ValueError, match="'t' held numbers in training, but has dates"):
        model.predict(pd.DataFrame({"t": DAYS}))
    with pytest.raises(ValueError, match="'t' mixes dates without a time zone and times with"):
        model.fit(pd.DataFrame({"t": [DAYS[0], DAYS[1].tz_localize("UTC")]}), [0, 1])


def test_dates_in_an_array_in_chunks_and_with_gaps():
    X, y = DAYS.to_numpy()[:, None].copy(), np.arange(200) >= 100
    X[::10], y[::10] = np.datetime64("NaT"), True
    assert quick(BoostedGPClassifier).fit(X, y).score(X, y) > 0.98
    model, frame = quick(DSSGPClassifier), pd.DataFrame({"t": X[:, 0]})
    for start in 0, 1:
        model = pickle.loads(
            pickle.dumps(model.partial_fit(frame[start::2], y[start::2], [False, True]))
        )
    assert model.score(frame, y) > 0.93 and "date('2024" in export.to_text(model)


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y-%m"],
)
def test_dates_kept_as_text_get_one_warning(form):
    X = pd.DataFrame({"opened": DAYS.strftime(form), "x": np.arange(200)})
    with pytest.warns(UserWarning, match="'opened' is text that looks like dates") as seen:
        quick(BoostedGPClassifier).fit(X, X.x > 99)
    assert len(seen) == 1


SPANS = {
    "1 month": 30,
    "11 months 2 days": 332,
    "1 year": 360,
    "2 years 3 months": 810,
    "-1 year -1 month": -390,
    "19 years 5 days 12:00:00": 6845.5,
}


@pytest.mark.parametrize("route", ["estimator", "python", "duckdb", "postgresql"])
def test_a_month_is_thirty_days_and_a_year_is_twelve_months(route):
    days = np.arange(-1000.0, 9000, 50)
    model = BoostedGPRegressor(terms=["t"], max_rounds=0)
    model.fit(pd.DataFrame({"t": pd.to_timedelta(days, "D")}), days)
    expected = model.predict(pd.DataFrame({"t": pd.to_timedelta(list(SPANS.values()), "D")}))
    assert np.ptp(expected) > 7000
    X = pd.DataFrame({"t": list(SPANS)})
    intervals = duckdb.sql("SELECT t::INTERVAL AS t FROM X")
    if route == "estimator":
        predicted = model.predict(intervals)
    elif route == "python":
        (predicted,) = consumers.python(model, intervals.arrow().read_all())
    else:
        with DATABASES[route][0](X) as connection:
            connection.execute("CREATE TEMP TABLE spans AS SELECT t::text::interval AS t FROM data")
            rows = connection.execute(export.to_sql(model, "spans", route)).fetchall()
        predicted = np.ravel(rows)
    np.testing.assert_allclose(predicted, expected, rtol=1e-12)


@pytest.mark.parametrize("text", ["1 year 3 days", "2 mons 3 days 04:00:00"])
def test_sqlite_refuses_text_with_months_or_years_as_the_estimator_does(text):
    model, X = fitted("duration")[0], pd.DataFrame({"t": [text]})
    with pytest.raises(ValueError, match="Column 't'"):
        model.predict(X)
    with pytest.raises(SQL_ERRORS, match=r"Column '+t'"):
        sql_scores("sqlite", model, X)


def test_sql_intervals_are_refused_as_categories():
    table = duckdb.sql("SELECT to_months((i % 20)::INT) AS t, i AS y FROM range(100) r(i)")
    with pytest.raises(ValueError, match="'t' has SQL intervals, which cannot be categories"):
        BoostedGPRegressor(categorical_features=["t"]).fit(table, "y")
