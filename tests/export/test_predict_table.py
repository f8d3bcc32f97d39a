"""Predictions as a stream of Arrow batches, beside their rows' keys."""

import copy
import datetime
from decimal import Decimal

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier, export, predict_table
from tests.data.streams.tables import OPENERS, events, every_library, write
from tests.helpers import linear, quick, run_python

FRAME = events(3000)[0].assign(id=np.arange(3000))
IN_MEMORY = [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.to_dict("records")]


@pytest.fixture(scope="module")
def model():
    return BoostedGPClassifier(terms=["amount", "shop == 'web'"], max_rounds=0).fit(FRAME, "fraud")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in "stream", "keyed":
        monkeypatch.setattr(f"skdssgp._data.streams.{module}.batch_size", lambda n_columns: 500)


def assert_scores_belong_to_their_rows(reader, model):
    assert isinstance(reader, pa.RecordBatchReader)
    result = reader.read_all()
    ids = result["id"].to_pylist()
    assert sorted(ids) == FRAME.id.tolist()
    np.testing.assert_array_equal(result["score"], model.decision_function(FRAME)[ids])
    return ids


def wrapped():
    steps = SimpleImputer(), StandardScaler(), quick(BoostedGPClassifier)
    search = GridSearchCV(make_pipeline(*steps), {"simpleimputer__strategy": ["median"]}, cv=2)
    return FixedThresholdClassifier(search, threshold=0.2)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (quick(BoostedGPClassifier), FRAME.fraud),
        (quick(BoostedGPClassifier), np.digitize(FRAME.age, [40, 60]) * 10 - 3),
        (quick(DSSGPClassifier), np.where(FRAME.fraud, "yes", "no")),
        (BoostedGPRegressor(loss="poisson", max_rounds=3, random_state=0), FRAME.age // 10),
        (wrapped(), FRAME.fraud),
    ],
)
def test_the_columns_are_those_of_the_sql_export(estimator, y):
    X = FRAME[["amount", "age", "noise"]]
    estimator.fit(X, y)
    query = export.to_sql(estimator, "FRAME", "duckdb", ["id", "age"])
    expected = duckdb.sql(query).order("id").df()
    result = predict_table(estimator, FRAME, ["id", "age"]).read_pandas()
    pd.testing.assert_frame_equal(result, expected, check_dtype=False, rtol=1e-9)
    np.testing.assert_array_equal(result.prediction, estimator.predict(X))
    assert result.prediction.tolist()[0].__class__ is estimator.predict(X).tolist()[0].__class__


@every_library
def test_a_scan_keeps_its_order(scan, model, tmp_path):
    reader = predict_table(model, scan(write(tmp_path, FRAME, 7)), "id")
    assert assert_scores_belong_to_their_rows(reader, model) == FRAME.id.tolist()


@pytest.mark.parametrize("convert", IN_MEMORY)
def test_a_table_in_memory_keeps_its_order(convert, model):
    reader = predict_table(model, convert(FRAME), ["shop", "id"])
    assert assert_scores_belong_to_their_rows(reader, model) == FRAME.id.tolist()
    assert [batch.num_rows for batch in predict_table(model, convert(FRAME))] == [500] * 6


def test_a_join_needs_no_order_and_gives_no_warning(model):
    left, right = FRAME[["id", "amount"]], FRAME[["id", "shop"]].sample(frac=1, random_state=0)
    parts = [dd.from_pandas(side, npartitions=5, sort=False) for side in (left, right)]
    for table in (
        pl.from_pandas(left).lazy().join(pl.from_pandas(right).lazy(), on="id"),
        duckdb.from_df(left).join(duckdb.from_df(right), "id"),
        parts[0].merge(parts[1], on="id", shuffle_method="tasks"),
    ):
        assert_scores_belong_to_their_rows(predict_table(model, table, ["id"]), model)


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, sparse.csr_array, pd.DataFrame])
def test_columns_without_names(convert):
    X, y = linear(700, 3)
    model = quick(BoostedGPClassifier).fit(convert(X), y)
    result = predict_table(model, convert(X), ["x2"]).read_all()
    np.testing.assert_array_equal(result["x2"], X[:, 2])
    np.testing.assert_array_equal(result["proba_1"], model.predict_proba(convert(X))[:, 1])


def test_a_key_is_not_counted_among_columns_that_are_found_by_position():
    X, y = linear(700, 2)
    model = quick(BoostedGPClassifier).fit(X, y)
    frame = pl.DataFrame({"id": range(700), "a": X[:, 0], "b": X[:, 1]})
    for table, key in (frame, "id"), (frame.lazy(), "id"), (frame.drop("id"), "b"):
        with pytest.warns(UserWarning, match="fitted without feature names"):
            result = predict_table(model, table, [key]).read_all()
        np.testing.assert_array_equal(result["score"], model.decision_function(X))


def test_kept_columns_keep_their_types_and_values(model):
    keys = {
        "large": pa.array([2**63 + 1, None], pa.uint64()),
        "small": pa.array([None, 3], pa.int8()),
        "money": pa.array([Decimal("1.10"), None], pa.decimal128(9, 2)),
        "day": pa.array([None, datetime.date(2024, 3, 1)]),
        "nested": pa.array([{"a": 1}, None]),
        "a.b *": pa.array([0.1, None], pa.float32()),
    }
    rows = pa.table({"amount": [0.5, 1.0], "shop": ["web", "till"], **keys})
    frame = rows.to_pandas(types_mapper=pd.ArrowDtype)
    for table in (
        *(rows, ds.dataset(rows), duckdb.from_arrow(rows), pl.from_arrow(rows).lazy()),
        *(frame, dd.from_pandas(frame, npartitions=2)),
    ):
        result = predict_table(model, table, list(keys)).read_all()
        assert result.select(list(keys)).equals(pa.table(keys))


def test_a_pandas_column_has_one_type_in_all_batches(model):
    late = pd.Series([None] * 2000 + [datetime.date(2024, 3, 1)] * 1000)
    result = predict_table(model, FRAME.assign(day=late), ["day"]).read_all()
    assert result["day"].to_pylist() == late.tolist()

    def partition(size):
        return FRAME[:size].assign(code=pd.Categorical(map(str, range(size))))

    table = dd.from_map(partition, [0, 5, 300], meta=partition(0), enforce_metadata=False)
    codes = predict_table(model, table, ["code"]).read_all()["code"]
    assert pa.types.is_dictionary(codes.type)
    assert codes.to_pylist() == [*map(str, range(5)), *map(str, range(300))]


def test_partitions_of_different_types_are_refused(model):
    with dask.config.set({"dataframe.convert-string": False}):
        table = dd.from_pandas(FRAME.assign(id=[1] * 1500 + ["a"] * 1500), npartitions=2)
        with pytest.raises(ValueError, match="'id' is int64 in the first partition, but string"):
            predict_table(model, table, ["id"]).read_all()


def test_a_table_without_rows_has_the_columns_of_any_other(model, tmp_path):
    folder = write(tmp_path, FRAME)
    expected = predict_table(model, FRAME, ["id"]).schema
    for table in (
        FRAME[:0],
        pl.scan_parquet(folder).filter(pl.col("id") < 0),
        ds.dataset(folder).filter(ds.field("id") < 0),
        OPENERS["duckdb"](folder).filter("id < 0"),
        dd.read_parquet(folder).query("id < 0"),
    ):
        assert predict_table(model, table, ["id"]).read_all().equals(expected.empty_table())


@pytest.mark.parametrize(
    ("kept", "message"),
    [
        (["ID"], "'ID', which the table lacks. Its columns are 'amount'"),
        (["id", "id"], "'id' more than once"),
        (["score"], "'score', which is the name of a result"),
        (["proba_True"], "'proba_True', which is the name of a result"),
        ([0], "must be a name or a sequence of names"),
        (3, "must be a name or a sequence of names"),
    ],
)
def test_bad_kept_columns_are_refused_at_once(kept, message, model):
    frame = pl.from_pandas(FRAME).with_columns(score=1, proba_True=2)
    for table in frame, frame.lazy():
        with pytest.raises(ValueError, match=message):
            predict_table(model, table, kept)


def test_a_bad_model_or_table_is_refused_at_once(model):
    with pytest.raises(NotFittedError):
        predict_table(BoostedGPClassifier(), FRAME)
    with pytest.raises(ValueError, match="yet now missing:\n- shop"):
        predict_table(model, FRAME.drop(columns="shop"))


def test_a_bad_cell_in_a_later_batch_is_named(model):
    reader = predict_table(model, FRAME.assign(amount=[1.0] * 2999 + ["many"]))
    with pytest.raises(ValueError, match="'amount' held numbers in training"):
        reader.read_all()


@pytest.mark.parametrize("scan", [*list(OPENERS.values())[:3], pd.read_parquet])
def test_unseen_categories_get_one_warning_at_the_end(scan, model, tmp_path):
    folder = write(tmp_path, FRAME.assign(shop=["post"] * 2000 + ["web"] * 1000))
    reader = predict_table(model, scan(folder))
    with pytest.warns(UserWarning, match="in 2000 of 3000 cells") as caught:
        reader.read_all()
    assert [warning.filename for warning in caught] == [__file__]


@every_library
def test_a_table_can_be_read_again_after_a_reader_is_abandoned(scan, model, tmp_path):
    table = scan(write(tmp_path, FRAME))
    with predict_table(model, table, ["id"]) as abandoned:
        assert 0 < abandoned.read_next_batch().num_rows < 3000
    assert_scores_belong_to_their_rows(predict_table(model, table, ["id"]), model)


def test_another_query_on_duckdbs_connection_loses_no_rows_silently(model):
    with duckdb.connect() as connection:
        connection.from_df(FRAME).create("events")
        reader = predict_table(model, connection.table("events"), ["id"])
        with connection.cursor() as cursor:
            cursor.from_arrow(reader).create("scores")
        assert_scores_belong_to_their_rows(connection.table("scores").arrow(), model)
        with (
            predict_table(model, connection.table("events"), ["id"]) as reader,
            pytest.raises(Exception, match=r"has an open result|ran another query"),
        ):
            connection.execute("SELECT 1").fetchall()
            reader.read_all()


def test_a_later_fit_does_not_change_a_reader(model):
    refitted = copy.deepcopy(model)
    reader = predict_table(refitted, FRAME, ["id"])
    refitted.fit(FRAME.assign(fraud=~FRAME.fraud), "fraud")
    assert_scores_belong_to_their_rows(reader, model)


@every_library
def test_the_result_goes_straight_to_parquet(scan, model, tmp_path):
    reader = predict_table(model, scan(write(tmp_path / "in", FRAME)), ["id"])
    ds.write_dataset(reader, tmp_path / "out", format="parquet")
    assert_scores_belong_to_their_rows(pq.read_table(tmp_path / "out").to_reader(), model)


def test_dask_computes_only_the_partitions_that_are_asked_for(model, monkeypatch):
    def partition(number):
        computed.append(number)
        return FRAME

    computed = []
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    reader = predict_table(model, dd.from_map(partition, range(20), meta=FRAME[:0]))
    for _ in range(3):
        reader.read_next_batch()
    assert sorted(computed) == [0, 1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("library", ["polars", "pyarrow", "duckdb"])
def test_memory_does_not_grow_and_an_unfinished_reader_lets_python_exit(library, tmp_path):
    rows = np.arange(500_000)
    pq.write_table(pa.table({"id": rows, "x": np.sin(rows)}), path := tmp_path / "rows.parquet")
    printed = run_python(f"""
        import duckdb, polars, psutil, pyarrow.dataset, skdssgp

        scan = dict(
            polars=polars.scan_parquet, pyarrow=pyarrow.dataset.dataset, duckdb=duckdb.read_parquet
        )[{library!r}]
        duckdb.sql("SET enable_progress_bar = false")  # which a slow run would print
        model = skdssgp.BoostedGPRegressor(terms=["x"], max_rounds=0)
        model.fit(polars.read_parquet({str(path)!r}, n_rows=100), "id")
        # pyarrow may read some hundred megabytes ahead, so even the shorter table exceeds that.
        for n_files in 80, 280:
            reader = skdssgp.predict_table(model, scan([{str(path)!r}] * n_files), ["id"])
            print(max(psutil.Process().memory_info().rss for _ in reader))
        unfinished = skdssgp.predict_table(model, scan([{str(path)!r}] * n_files), ["id"])
    """)
    few, many = map(int, printed.split())
    assert many - few < 0.25 * 16 * 200 * len(rows)
