"""Lazy tables give the results of tables in memory, in memory that does not grow."""

import tracemalloc

import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest

from skdssgp import monitor
from tests.monitor.tables import fitted, payments

READERS = {
    "polars": pl.scan_parquet,
    "pyarrow": pyarrow.dataset.dataset,
    "duckdb": lambda path: duckdb.read_parquet(str(path)),
    "dask": lambda path: dd.read_parquet(path, split_row_groups=True),
}


def calls(table, **options):
    model, other = fitted("sum")[0], fitted("card")[0]
    yield monitor.cutoffs(model, table, "fraud", "weight", amounts="amount", rates=[0.01, 0.3])
    yield monitor.drift(model, table, "month", sample_weight="weight")
    yield monitor.performance(model, table, "fraud", "channel", "weight")
    yield monitor.compare(other, model, table, "fraud", **options)


def stored(n_rows, path):
    table = payments(n_rows, seed=1).assign(customer=lambda t: t.index // 3)
    table.to_parquet(path / f"{n_rows}.parquet", row_group_size=50_000)
    return table, path / f"{n_rows}.parquet"


@pytest.mark.slow
@pytest.mark.parametrize("reader", READERS)
def test_a_lazy_table_gives_nearly_the_same(reader, tmp_path):
    table, path = stored(150_000, tmp_path)
    lazy, whole = (calls(own, groups="customer") for own in (READERS[reader](path), table))
    for found, expected in zip(lazy, whole, strict=True):
        # A sample divides the shift of an interaction.
        tolerances = {"rtol": 0.004, "atol": 0.01 if "psi" in found else 0.002}
        frames = map(pd.DataFrame, (found, expected))
        pd.testing.assert_frame_equal(*frames, check_dtype=False, **tolerances)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(tmp_path):
    peaks = []
    for n_rows in 300_000, 1_200_000:
        table = pyarrow.dataset.dataset(stored(n_rows, tmp_path)[1])
        fitted("sum"), fitted("card")
        tracemalloc.start()
        assert len([*calls(table)]) == 4
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_a_lazy_table_needs_names_and_rows():
    table, (model, _) = pl.from_pandas(payments(100)), fitted("sum")
    with pytest.raises(ValueError, match="by must be the name"):
        monitor.drift(model, table.lazy(), table["month"])
    for empty in table[:0], table[:0].lazy():
        with pytest.raises(ValueError, match="no rows"):
            monitor.performance(model, empty, "fraud")
