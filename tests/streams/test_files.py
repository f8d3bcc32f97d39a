"""Damaged files, and files whose columns differ."""

import os

import dask.dataframe as dd
import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

from skdssgp import BoostedGPClassifier
from tests.helpers import quick
from tests.streams.tables import computed, events, every_library, write, write_file

FRAME = events(2000)[0]


@pytest.fixture(scope="module")
def model():
    return quick(BoostedGPClassifier, max_rounds=1).fit(FRAME[:200], "fraud")


def overwrite_a_page(path):
    start = pq.ParquetFile(path).metadata.row_group(1).column(0).data_page_offset
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 40 + content[start + 40 :])


DAMAGE = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "empty": lambda path: path.write_bytes(b""),
    "a bad page": overwrite_a_page,
    "a column less": lambda path: write_file(path, FRAME.drop(columns="amount")),
    "a column more": lambda path: write_file(path, FRAME.assign(more=1)),
    "renamed": lambda path: write_file(path, FRAME.rename(columns={"amount": "sum"})),
    "text for numbers": lambda path: write_file(path, FRAME.assign(amount="many")),
    "numbers for text": lambda path: write_file(path, FRAME.assign(shop=1)),
}


@every_library
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("name", ["part-00.parquet", "part-02.parquet"])
def test_the_error_names_the_file_and_nothing_is_lost(scan, damage, name, model, tmp_path):
    before = model._state
    damage(write(tmp_path, FRAME) / name)
    try:
        table = scan(tmp_path)
    except Exception:
        return pytest.skip("The library itself refuses to open the files.")
    with pytest.raises(ValueError, match=name):
        model.fit(table, "fraud")
    assert model._state is before


@every_library
def test_fractions_after_integers_are_not_rounded(scan, tmp_path):
    write_file(write(tmp_path, FRAME) / "part-01.parquet", FRAME.assign(age=FRAME.age + 0.5))
    with pytest.raises(ValueError, match=r"part-01.*'age' is double and not int64"):
        BoostedGPClassifier().fit(scan(tmp_path), "fraud")


@every_library
def test_prediction_names_a_file_that_lacks_a_column(scan, tmp_path):
    model = quick(BoostedGPClassifier).fit(FRAME, "fraud")
    DAMAGE["renamed"](write(tmp_path, FRAME) / "part-03.parquet")
    with pytest.raises(ValueError, match=r"part-03.*lacks 'amount'"):
        computed(model.predict(scan(tmp_path)))


def test_a_query_may_reconcile_or_join_files_that_differ(tmp_path):
    DAMAGE["a column less"](write(tmp_path / "a", FRAME) / "part-03.parquet")
    ages = FRAME[["age"]].drop_duplicates().assign(band=lambda own: own.age // 10)
    write(tmp_path / "b", ages, 1)
    first, second = tmp_path / "a" / "part-00.parquet", tmp_path / "b" / "part-00.parquet"
    for table, n_columns in (
        (pl.scan_parquet(tmp_path / "a", missing_columns="insert"), 5),
        (duckdb.read_parquet(f"{tmp_path}/a/*", union_by_name=True), 5),
        (duckdb.sql(f"FROM '{first}' JOIN '{second}' AS b USING (age)"), 6),
        (dd.read_parquet(tmp_path / "a", columns=["age", "shop", "fraud"]), 2),
    ):
        assert quick(BoostedGPClassifier).fit(table, "fraud").n_features_in_ == n_columns


def test_an_error_of_the_query_stays_its_own(tmp_path):
    table = pl.scan_parquet(write(tmp_path, FRAME)).with_columns(pl.col("shop").cast(int))
    with pytest.raises(pl.exceptions.InvalidOperationError):
        BoostedGPClassifier().fit(table, "fraud")


def test_limiting_polars_leaves_the_environment_as_it_was(tmp_path, monkeypatch):
    table, before, during = pl.scan_parquet(write(tmp_path, FRAME)), dict(os.environ), []
    collect_batches = pl.LazyFrame.collect_batches

    def watched(query, **options):
        during.append(os.environ.keys() - before.keys())
        return collect_batches(query, **options)

    monkeypatch.setattr("skdssgp._streams.polars._LARGE_ROW_GROUP", 0)
    monkeypatch.setattr(pl.LazyFrame, "collect_batches", watched)
    model = quick(BoostedGPClassifier).fit(table, "fraud")
    assert model._state.provenance["Training rows"] == "2,000"
    assert during[0] == {"POLARS_ROW_GROUP_PREFETCH_SIZE"} and os.environ == before
