"""Time, memory and loss of fits on Parquet files. The memory is read as Linux reports it."""

import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from common import N_CORES, default_lightgbm, in_parallel, load_kernels, wall_seconds
from scipy.special import expit

from skdssgp import BoostedGPClassifier

FILE_ROWS = 1_000_000
N_NUMERIC = 16
N_CATEGORIES = {"channel": 4, "country": 40, "product": 200, "shop": 1000}
# For each number of files, these are the models to fit and where each reads from.
FITS = {
    10: [
        ("BoostedGPClassifier", "polars"),
        ("BoostedGPClassifier", "pyarrow"),
        ("BoostedGPClassifier", "DuckDB"),
        ("BoostedGPClassifier", "memory"),
        ("LightGBM", "memory"),
    ],
    100: [("BoostedGPClassifier", "polars")],
}


def generate(seed: int, n_rows: int) -> tuple[pa.Table, np.ndarray]:
    """Return a table of numeric and text columns with 0.1% events, and each row's true logit."""
    rng = np.random.default_rng(seed)
    # The effects have a fixed seed, so that all files follow the same law.
    effects = np.random.default_rng(0)
    x = rng.standard_normal((N_NUMERIC, n_rows), np.float32)
    logit = -9.05 + x[0] - 0.7 * x[1] + 0.5 * x[2] * x[3] + 1.2 * (x[4] > 1) + 0.6 * np.abs(x[5])
    x[6, rng.random(n_rows) < 0.1] = np.nan
    logit += 0.7 * np.isnan(x[6])
    columns = {f"x{k}": pa.array(values, from_pandas=True) for k, values in enumerate(x)}
    for name, n_categories in N_CATEGORIES.items():
        codes = (n_categories * rng.random(n_rows) ** 2).astype(int)
        logit += effects.normal(0, 0.35, n_categories)[codes]
        columns[name] = pa.array([f"{name}-{k}" for k in range(n_categories)]).take(codes)
    columns["fraud"] = logit > rng.logistic(size=n_rows)
    return pa.table(columns), logit


def write_file(generator: Callable, seed: int, n_rows: int, folder: str) -> str:
    """Write a generated table as a Parquet file, and return its path."""
    table, _ = generator(seed, n_rows)
    path = f"{folder}/{seed:03}.parquet"
    pq.write_table(table, path, row_group_size=250_000)
    return path


def compile_file_kernels() -> None:
    """Compile the kernels that only a table of many rows needs, so that no timed fit does."""
    with tempfile.TemporaryDirectory() as scratch:
        path = write_file(generate, seed=0, n_rows=FILE_ROWS, folder=scratch)
        BoostedGPClassifier(random_state=0).fit(ds.dataset(path), "fraud")


def loss_over_truth(probabilities: np.ndarray, logit: np.ndarray) -> float:
    """Return the expected log loss of probabilities, over that of the true ones."""
    truth = expit(logit.astype(float))

    def expected_loss(p: np.ndarray) -> float:
        return -np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p))

    return expected_loss(probabilities.clip(1e-12, 1 - 1e-12)) / expected_loss(truth)


def peak_gigabytes() -> float:
    """Return the process's peak resident memory. That of getrusage may be its parent's."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes) / 1e9


def in_new_process(function: Callable, *arguments: Any) -> Any:
    """Call a function in a process of its own, so that the peak memory is its own."""
    with ProcessPoolExecutor(max_workers=1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def scan_seconds(paths: list[str]) -> float:
    """Return the time that pyarrow takes to read every batch, as the median of three scans."""

    def scan() -> int:
        return sum(batch.num_rows for batch in ds.dataset(paths).to_batches())

    pa.set_cpu_count(N_CORES)
    return np.median([wall_seconds(scan) for _ in range(3)])


def as_frame(table: pa.Table) -> tuple[pd.DataFrame, pd.Series]:
    X = table.to_pandas(strings_to_categorical=True, split_blocks=True)
    y = X.pop("fraud")
    return X, y


def with_codes(X: pd.DataFrame) -> np.ndarray:
    def code(category: str) -> int:
        return int(category.split("-")[1])

    codes = {name: X[name].cat.rename_categories(code) for name in N_CATEGORIES}
    return np.ascontiguousarray(X.assign(**codes).astype(np.float32))


def open_files(source: str, paths: list[str]) -> Any:
    # A reader is imported only where it is used, so that it adds to no other fit's memory.
    if source == "polars":
        import polars

        return polars.scan_parquet(paths)
    if source == "DuckDB":
        import duckdb

        return duckdb.read_parquet(paths)
    return ds.dataset(paths)


def read_and_fit(title: str, source: str, paths: list[str]) -> Callable:
    """Fit a model on the files, and return its `predict_proba` for a pandas frame."""
    model = BoostedGPClassifier(n_jobs=N_CORES, random_state=0)
    if source != "memory":
        return model.fit(open_files(source, paths), "fraud").predict_proba
    file_format = ds.ParquetFileFormat(dictionary_columns=N_CATEGORIES)
    X, y = as_frame(ds.dataset(paths, format=file_format).to_table())
    if title == "LightGBM":
        # LightGBM's defaults diverge at 0.1% events, and this penalty cures that.
        peer = default_lightgbm().set_params(n_jobs=N_CORES, reg_lambda=100)
        return peer.fit(X, y).predict_proba
    model.set_params(categorical_features=range(N_NUMERIC, X.shape[1]))
    model.fit(with_codes(X), y)
    return lambda frame: model.predict_proba(with_codes(frame))


def measure(title: str, source: str, paths: list[str]) -> tuple[float, float, float]:
    """Return the seconds to read and fit, the peak memory, and the loss on new rows."""
    pa.set_cpu_count(N_CORES)
    if title != "LightGBM":
        load_kernels()
    start = time.perf_counter()
    predict_proba = read_and_fit(title, source, paths)
    seconds = time.perf_counter() - start
    gigabytes = peak_gigabytes()
    test_table, logit = generate(seed=0, n_rows=FILE_ROWS)
    X_test, _ = as_frame(test_table)
    return seconds, gigabytes, loss_over_truth(predict_proba(X_test)[:, 1], logit)


def parquet(folder: Path) -> pd.DataFrame:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [(generate, seed, FILE_ROWS, scratch) for seed in range(1, max(FITS) + 1)]
        all_paths = in_parallel(write_file, jobs)
        for n_files, fits in FITS.items():
            paths = all_paths[:n_files]
            scan = in_new_process(scan_seconds, paths)
            for title, source in fits:
                seconds, gigabytes, loss = in_new_process(measure, title, source, paths)
                rows.append(
                    {
                        "Rows": f"{n_files * FILE_ROWS:,}",
                        "Model": title,
                        "Read from": source,
                        "Seconds": f"{seconds:.0f}",
                        "Time, in scans": f"{seconds / scan:.1f}",
                        "Peak memory": f"{gigabytes:.2f} GB",
                        "Loss": f"{loss:.3f}",
                    }
                )
    return pd.DataFrame(rows)
