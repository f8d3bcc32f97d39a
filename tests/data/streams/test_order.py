"""An array of results lines up with a query's rows, or the query is refused."""

import duckdb
import numpy as np
import polars as pl
import pytest

from skdssgp import BoostedGPClassifier, BoostedGPRegressor
from tests.data.streams.tables import events, write
from tests.helpers import quick, run_python

FRAME = events(600)[0].assign(id=np.arange(600))
AGES = pl.LazyFrame({"age": range(100), "band": np.arange(100) // 10})
MEAN = pl.col("amount").mean()
REFUSAL = r"another order each time.*skdssgp\.predict_table"


def joined(rows, **options):
    return rows.join(AGES, on="age", **options)


POLARS_FIXED = {
    "scan": lambda rows: rows,
    "filter": lambda rows: rows.filter(pl.col("age").is_in(range(30, 60))).head(100),
    "projection": lambda rows: rows.select("amount", join=MEAN.over("age")),
    "concatenation": lambda rows: pl.concat([rows, rows]),
    "sorted join": lambda rows: joined(rows).filter(pl.col("band") > 2).sort("id"),
    "two keys": lambda rows: joined(rows).sort("band", "id", descending=[True, False]),
    "stable sort": lambda rows: rows.sort("age", maintain_order=True),
    "sorted groups": lambda rows: rows.group_by("age").agg(MEAN).sort("age"),
    "ordered join": lambda rows: joined(rows, how="left", maintain_order="left"),
    "ordered groups": lambda rows: rows.group_by("age", maintain_order=True).agg(MEAN),
}
POLARS_LOOSE = {
    "join": joined,
    "left join": lambda rows: joined(rows, how="left").filter(pl.col("band") > 2),
    "join, then columns": lambda rows: joined(rows).with_columns(pl.col("amount") * 2),
    "join, then numbers": lambda rows: joined(rows).with_row_index(),
    "sort, then join": lambda rows: joined(rows.sort("id")),
    "joins in a row": lambda rows: pl.concat([joined(rows).sort("id"), joined(rows)]),
    "groups": lambda rows: rows.group_by("age").agg(MEAN),
    "sort with ties": lambda rows: joined(rows).sort("band"),
    "stable sort of a join": lambda rows: joined(rows).sort("band", maintain_order=True),
    "unique values": lambda rows: rows.select(pl.col("amount").unique()),
    "unique": lambda rows: rows.unique("age"),
}
DUCKDB_FIXED = [
    "FROM events",
    "FROM events WHERE age > 30 AND shop IN ('web', 'till') LIMIT 100",
    "SELECT amount, row_number() OVER () AS n, 'JOIN' AS order_by FROM events",
    "FROM events UNION ALL FROM events",
    "FROM banded WHERE band > 2 ORDER BY id",
    'FROM banded ORDER BY band DESC, "id" NULLS LAST',
    "SELECT age, avg(amount) AS amount FROM events GROUP BY age ORDER BY age",
]
DUCKDB_LOOSE = [
    "FROM events LEFT JOIN ages USING (age)",
    "FROM banded",
    "FROM banded ORDER BY band",
    "SELECT amount FROM banded ORDER BY band",
    "SELECT amount FROM events, ages",
    "FROM events WHERE age % 50 IN (1, 3, 5, 8, 13, 21, 34, 44)",  # which is run as a join
    "FROM (FROM events ORDER BY id) JOIN ages USING (age)",
    "FROM events WHERE age IN (SELECT age FROM ages WHERE band > 3)",
    "SELECT avg(amount) AS amount FROM events GROUP BY shop",
    "SELECT DISTINCT amount FROM events",
    "FROM events UNION FROM events",
    "SELECT avg(amount) OVER (PARTITION BY age ORDER BY id) AS amount FROM events",
]


@pytest.fixture(scope="module")
def model():
    return BoostedGPClassifier(terms=["amount"], max_rounds=0).fit(FRAME, "fraud")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("events"), FRAME)


@pytest.fixture
def database(folder):
    with duckdb.connect() as connection:
        connection.read_parquet(f"{folder}/*").create_view("events")
        connection.execute("CREATE TABLE ages AS SELECT i age, i // 10 band FROM range(100) t(i)")
        connection.execute("CREATE VIEW banded AS FROM events JOIN ages USING (age)")
        yield connection


@pytest.mark.parametrize("query", POLARS_FIXED.values(), ids=POLARS_FIXED)
def test_polars_in_a_fixed_order(query, model, folder):
    table = query(pl.scan_parquet(folder))
    np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(table.collect()))


@pytest.mark.parametrize("query", POLARS_LOOSE.values(), ids=POLARS_LOOSE)
def test_polars_in_no_fixed_order(query, model, folder):
    with pytest.raises(ValueError, match=REFUSAL):
        model.predict(query(pl.scan_parquet(folder)))


@pytest.mark.parametrize("query", DUCKDB_FIXED)
def test_duckdb_in_a_fixed_order(query, model, database):
    table = database.sql(query)
    np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(table.df()))


@pytest.mark.parametrize("query", DUCKDB_LOOSE)
def test_duckdb_in_no_fixed_order(query, model, database):
    with pytest.raises(ValueError, match=REFUSAL):
        model.predict(database.sql(query))


def test_duckdb_that_is_told_not_to_keep_the_order(model, database):
    database.execute("SET preserve_insertion_order = false")
    with pytest.raises(ValueError, match=REFUSAL):
        model.predict(database.table("events"))
    assert (model.predict(database.table("events").order("id")) == model.predict(FRAME)).all()


@pytest.mark.slow
def test_duckdb_in_a_notebook_refuses_and_shows_no_plan():
    pytest.importorskip("IPython")
    printed = run_python("""
        from IPython import InteractiveShell
        from traitlets.config import Config

        InteractiveShell.instance(config=Config(IPKernelApp={"name": "notebook"}))
        import duckdb
        from skdssgp import BoostedGPRegressor

        rows = duckdb.sql("SELECT i AS x, 2 * i AS y FROM range(50) t(i)")
        model = BoostedGPRegressor(terms=["x"], max_rounds=0).fit(rows, "y")
        for table in rows, rows.distinct(), rows.distinct().order("x"):
            try:
                print(len(model.predict(table)))
            except ValueError:
                print("refused")
        print(duckdb.__jupyter__)
    """)
    assert printed.split() == ["50", "refused", "50", "True"]


def test_only_results_that_are_matched_by_position_are_refused(folder):
    table = joined(pl.scan_parquet(folder))
    model = quick(BoostedGPClassifier).fit(table, "fraud", X_val=table, y_val="fraud")
    regressor = BoostedGPRegressor(max_rounds=0).fit(table, "noise")
    assert model.score(table, "fraud") == model.score(table.collect(), "fraud")
    for method in (
        *(model.predict, model.predict_proba, model.decision_function, model.transform),
        *(regressor.predict, lambda X: model.score(X, FRAME.fraud)),
    ):
        with pytest.raises(ValueError, match=REFUSAL):
            method(table)


def test_a_plan_in_other_words_is_refused(model, folder, monkeypatch):
    monkeypatch.setattr(pl.LazyFrame, "explain", lambda *_, **__: "SHUFFLE\n  Parquet SCAN []")
    with pytest.raises(ValueError, match=REFUSAL):
        model.predict(pl.scan_parquet(folder))
