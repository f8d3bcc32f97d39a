"""Tables as their libraries really store them."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from skdssgp import BoostedGPRegressor

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.normal(size=200), "shop": RNG.choice(["a", "b"], 200)})
FRAME["y"] = FRAME.x + (FRAME.shop == "a")
TABLE = pa.Table.from_pandas(FRAME, preserve_index=False)


def fitted(table):
    return BoostedGPRegressor(random_state=0, max_rounds=2).fit(table, "y")


def assert_read_as_the_frame(table):
    model = fitted(table)
    assert model.feature_names_in_.tolist() == ["x", "shop"]
    np.testing.assert_allclose(model.predict(table), fitted(FRAME).predict(FRAME))


@pytest.mark.parametrize(
    "reader", [ds.dataset, pq.read_table, pl.scan_parquet, duckdb.read_parquet]
)
def test_a_stored_pandas_index_is_no_feature(reader, tmp_path):
    path, ranks = str(tmp_path / "a.parquet"), FRAME.y.rank().to_numpy()
    FRAME.set_index(ranks).to_parquet(path)
    assert_read_as_the_frame(reader(path))
    if reader in (ds.dataset, pq.read_table):  # the others do not read pandas' metadata
        FRAME.set_index(pd.Index(ranks, name="row")).to_parquet(path)
        assert_read_as_the_frame(reader(path))


def test_feather_string_views_and_unions(tmp_path):
    feather.write_feather(TABLE[:100], tmp_path / "a.feather")
    pq.write_table(TABLE[100:], tmp_path / "b.parquet")
    parts = ds.dataset(tmp_path / "a.feather", format="feather"), ds.dataset(tmp_path / "b.parquet")
    assert_read_as_the_frame(ds.dataset([*parts]))
    assert fitted(parts[0]).n_samples_seen_ == 100
    viewed = TABLE.set_column(1, "shop", TABLE["shop"].cast(pa.string_view()))
    for table in viewed, ds.dataset(viewed):
        assert_read_as_the_frame(table)


@pytest.mark.parametrize(
    "wrap", [pa.table, lambda own: pa.table(own).to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_integers_that_a_float_rounds(wrap):
    table = wrap({"stamp": [None, *(2**60 + 1 + k * 2**50 for k in range(99))], "y": range(100)})
    assert fitted(table).score(table, "y") > 0.99


def test_files_of_mixed_float_widths_lose_no_digits(tmp_path):
    X = pd.DataFrame({"x": 2.0**30 + np.arange(100)})
    model = BoostedGPRegressor(terms=["x"], max_rounds=0).fit(X, np.arange(100))
    pq.write_table(pa.table({"x": np.float32([2**30])}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [2.0**30 + 7]}), tmp_path / "b.parquet")
    np.testing.assert_allclose(model.predict(ds.dataset(tmp_path)), [0, 7], atol=0.01)
    with pytest.raises(ValueError, match="'x' as float32"):
        model.predict(ds.dataset(tmp_path).filter(ds.field("x") > 0))


def test_a_partition_that_is_filtered_out_may_differ(tmp_path):
    for year, table in enumerate([TABLE, TABLE.drop_columns("x")]):
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(table, tmp_path / f"year={year}" / "a.parquet")
    table = ds.dataset(tmp_path, partitioning="hive")
    assert fitted(table.filter(ds.field("year") == 0)).n_samples_seen_ == 200
    with pytest.raises(ValueError, match="lacks 'x'"):
        fitted(table)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "{:.3f}"])
def test_iso_dates_and_decimals_as_text_are_read_as_such(form):
    if form.startswith("%"):
        texts = pd.Series(pd.date_range("2020-01-01", periods=200).strftime(form))
        clean = pd.to_datetime(texts)
    else:
        texts = pd.Series(np.linspace(0, 1, 200)).map(form.format)
        clean = texts.astype(float)
    tables = [pd.DataFrame({"x": own, "y": np.arange(200)}) for own in (texts, clean)]
    np.testing.assert_array_equal(*(fitted(table).predict(table) for table in tables))
    with pytest.raises(ValueError, match=r"Column 'x' holds \w+ as text, beside '\?'"):
        fitted(tables[0].replace(texts[5], "?"))


@pytest.mark.parametrize("wrap", [pl.LazyFrame, pd.DataFrame])
def test_a_sampled_fit_does_not_clip_its_own_rows(wrap, small_samples):
    x = np.append(np.random.default_rng(0).random(99_999), 50)
    model = BoostedGPRegressor(terms=["x"], max_rounds=0, random_state=0)
    model.fit(wrap({"x": x, "y": 3 * x}), "y")
    assert model.predict([{"x": 50}]) == pytest.approx(150, rel=0.01)
