"""Parquet files, and the ways to open them."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

OPENERS = {
    "polars": lambda folder: pl.scan_parquet(folder),
    "pyarrow": lambda folder: ds.dataset(folder, partitioning="hive"),
    "duckdb": lambda folder: duckdb.read_parquet(f"{folder}/**/*.parquet", hive_partitioning=True),
    "dask": lambda folder: dd.read_parquet(folder),
}
every_library = pytest.mark.parametrize("scan", OPENERS.values(), ids=OPENERS)
local_libraries = pytest.mark.parametrize("scan", list(OPENERS.values())[:3], ids=list(OPENERS)[:3])


def events(n_rows, seed=0, intercept=-1.0):
    """Numbers, text, a boolean and gaps; the label ``fraud``, and its true ``logit`` apart."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "age": rng.integers(18, 80, n_rows),
            "shop": rng.choice(np.array(["web", "till", "phone", None]), n_rows),
            "abroad": rng.random(n_rows) < 0.3,
            "noise": rng.normal(size=n_rows),
        }
    )
    logit = intercept + 1.5 * frame.amount.fillna(1) + 2 * (frame.shop == "web") + frame.abroad
    return frame.assign(fraud=logit > rng.logistic(size=n_rows)), logit.to_numpy(float)


def shops(n_rows=80_000, seed=0):
    """A target ``y`` with an effect for each of 400 shops, and its mean apart.

    The best estimate from all 80,000 rows has a squared error of 0.02, and one from 8,000 of 0.17.
    """
    rng = np.random.default_rng(seed)
    shop, size = rng.integers(400, size=n_rows), rng.normal(size=n_rows)
    truth = size + np.random.default_rng(99).normal(size=400)[shop]
    frame = pd.DataFrame({"size": size, "shop": [f"s{k}" for k in shop]})
    return frame.assign(y=truth + 2 * rng.normal(size=n_rows)), truth


def write(folder, frame, n_files=4):
    """Return the folder, with the rows in order in files of several row groups."""
    for k, rows in enumerate(np.array_split(np.arange(len(frame)), n_files)):
        write_file(folder / f"part-{k:02}.parquet", frame.iloc[rows])
    return folder


def write_file(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    pq.write_table(table, path, row_group_size=max(len(frame) // 3, 1))


def computed(result):
    return np.asarray(result.compute() if hasattr(result, "compute") else result)
