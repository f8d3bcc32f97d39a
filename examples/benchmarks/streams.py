"""Fitting on Parquet files, on one machine and on a Dask cluster. For Linux.

Each measurement has a process of its own, so that its peak memory is its own.
"""

import re
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from common import command_line, run_parts, seconds
from lightgbm import DaskLGBMClassifier, LGBMClassifier
from scipy.special import expit

from skdssgp import BoostedGPClassifier

FILE_ROWS, N_THREADS = 1_000_000, 2
LEVELS = {"channel": 4, "country": 40, "product": 200, "shop": 1000}
# The defaults diverge at 0.1% positives, so the peer is given what cures that.
PEER = {"reg_lambda": 100, "verbose": -1, "random_state": 0}


def generate(number):
    """Return a file's table of 16 numeric and 4 text columns, and each row's true logit."""
    rng, effects = np.random.default_rng(number), np.random.default_rng(0)
    x = rng.standard_normal((16, FILE_ROWS), np.float32)
    logit = -9.05 + x[0] - 0.7 * x[1] + 0.5 * x[2] * x[3] + 1.2 * (x[4] > 1) + 0.6 * np.abs(x[5])
    x[6, rng.random(FILE_ROWS) < 0.1] = np.nan
    logit += 0.7 * np.isnan(x[6])
    columns = {f"x{k}": pa.array(values, from_pandas=True) for k, values in enumerate(x)}
    for name, n_levels in LEVELS.items():
        codes = (n_levels * rng.random(FILE_ROWS) ** 2).astype(int)
        logit += effects.normal(0, 0.35, n_levels)[codes]
        columns[name] = pa.array([f"{name}-{k}" for k in range(n_levels)]).take(codes)
    return pa.table(columns | {"fraud": logit > rng.logistic(size=FILE_ROWS)}), logit


def files(arguments, n_rows):
    """Return the paths of a table's files, and write those that are not there yet."""
    paths = [arguments.folder / f"{k:04}.parquet" for k in range(1, n_rows // FILE_ROWS + 1)]
    for path in paths:
        if not path.exists():
            pq.write_table(generate(int(path.stem))[0], path, row_group_size=FILE_ROWS // 4)
    return list(map(str, paths))


def loss(model):
    """Return the expected log loss on new rows, over that of the true probabilities."""
    table, logit = generate(0)
    X, truth = as_frame(table)[0], expit(logit.astype(float))
    ours, least = (
        -np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p))
        for p in (model.predict_proba(X)[:, 1].clip(1e-12, 1 - 1e-12), truth)
    )
    return f"{ours / least:.3f}"


def as_frame(table):
    frame = table.to_pandas(strings_to_categorical=True, split_blocks=True)
    return frame, frame.pop("fraud")


def peak():
    """Return the process's peak resident memory. That of getrusage may be its parent's."""
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return f"{1024 * int(kilobytes) / 1e9:.2f} GB"


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def scan(paths):
    pa.set_cpu_count(N_THREADS)
    return seconds(lambda: sum(batch.num_rows for batch in ds.dataset(paths).to_batches()))


def opened(library, paths):
    if library == "polars":
        import polars

        return polars.scan_parquet(paths)
    if library == "DuckDB":
        import duckdb

        return duckdb.read_parquet(paths)
    return ds.dataset(paths)


def loaded(kind, **parameters):
    """Return an estimator whose kernels are loaded."""
    X = np.random.default_rng(0).normal(size=(500, 3))
    kind(n_runs=1).fit(X, X[:, 0] > 0)
    return kind(n_jobs=N_THREADS, random_state=0, **parameters)


def fit_stream(kind, library, paths):
    warnings.filterwarnings("ignore", "max_time ended")
    model = loaded(kind)
    elapsed, memory = seconds(model.fit, opened(library, paths), "fraud"), peak()
    limited = seconds(loaded(kind, max_time=1).fit, opened(library, paths), "fraud")
    return elapsed, memory, loss(model), f"{limited:.1f} s"


def fit_in_memory(kind, paths):
    """The time includes the reading. Our estimators get an array."""
    model = (
        LGBMClassifier(n_jobs=N_THREADS, **PEER)
        if kind is LGBMClassifier
        else loaded(kind, categorical_features=range(16, 20))
    )
    start = time.perf_counter()
    X, y = as_frame(
        ds.dataset(paths, format=ds.ParquetFileFormat(dictionary_columns=LEVELS)).to_table()
    )
    if kind is LGBMClassifier:
        model.fit(X, y)
        return time.perf_counter() - start, peak(), loss(model), ""
    model.fit(coded(X), y)
    elapsed, memory, predict_proba = time.perf_counter() - start, peak(), model.predict_proba
    model.predict_proba = lambda X: predict_proba(coded(X))
    return elapsed, memory, loss(model), ""


def coded(X):
    codes = {c: X[c].cat.rename_categories(lambda text: int(text.split("-")[1])) for c in LEVELS}
    return np.ascontiguousarray(X.assign(**codes).astype(np.float32))


def parquet(arguments):
    ours, rows = BoostedGPClassifier, []
    for n_rows, fits in (
        (arguments.rows // 10, [(ours, "polars"), (ours, "memory"), (LGBMClassifier, "memory")]),
        (arguments.rows, [(ours, "polars"), (ours, "pyarrow"), (ours, "DuckDB")]),
    ):
        paths = files(arguments, n_rows)
        unit = np.median([alone(scan, paths) for _ in range(3)])
        rows.append([f"{n_rows:,}", f"One scan, of {unit:.1f} s", "pyarrow", "1.0", "", "", ""])
        for kind, source in fits:
            call = (fit_in_memory, kind) if source == "memory" else (fit_stream, kind, source)
            elapsed, *cells = alone(*call, paths)
            rows.append(["", kind.__name__, source, f"{elapsed / unit:.1f}", *cells])
    return ["Rows", "", "From", "Time, in scans", "Peak memory", "Loss", "With max_time=1"], rows


def fit_on_cluster(is_ours, paths, n_workers):
    import dask.dataframe as dd
    import psutil
    from distributed import Client, LocalCluster

    def sent():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as workers,
        Client(workers) as client,
    ):
        client.run(__import__, "skdssgp" if is_ours else "lightgbm")
        frame = dd.read_parquet(paths, split_row_groups=True)
        model = loaded(BoostedGPClassifier) if is_ours else DaskLGBMClassifier(**PEER)
        before, start = sent(), time.perf_counter()
        if is_ours:
            model.fit(frame, "fraud")
        else:
            for name, n in LEVELS.items():
                known = pd.CategoricalDtype([f"{name}-{k}" for k in range(n)])
                frame[name] = frame[name].astype(known)
            frame = frame.persist()  # or Dask gives the label other partitions than the rest
            model = model.fit(frame.drop(columns="fraud"), frame.fraud).to_local()
        elapsed, n_bytes = time.perf_counter() - start, sent() - before
        memory = max(client.run(peak).values()), peak()
    return elapsed, n_bytes, *memory, loss(model)


def cluster(arguments):
    rows = []
    for n_rows, n_workers in (2_000_000, 2), (10_000_000, 2), (10_000_000, 4), (arguments.rows, 2):
        paths = files(arguments, n_rows)
        unit, size = alone(scan, paths), sum(Path(path).stat().st_size for path in paths)
        for is_ours in [True] + [False] * (n_rows < arguments.rows and n_workers == 2):
            elapsed, n_bytes, *cells = alone(fit_on_cluster, is_ours, paths, n_workers)
            title = "BoostedGPClassifier" if is_ours else "lightgbm.dask"
            traffic = f"{n_bytes / 1e6:.0f} MB", f"{n_bytes / size:.1%}"
            rows.append(
                [f"{n_rows:,}", n_workers, title, f"{elapsed / unit:.1f}", *traffic, *cells]
            )
    return [
        "Rows",
        "Workers",
        "",
        "Time, in scans",
        "Sent",
        "of the files",
        "Peak of a worker",
        "of the client",
        "Loss",
    ], rows


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("--rows", type=int, default=100_000_000)
    with tempfile.TemporaryDirectory() as folder:
        parser.add_argument(
            "--folder", type=Path, default=Path(folder), help="to keep the files in"
        )
        run_parts(parser, [parquet, cluster])
