"""Fitting on a read-only memory map, with the process's data segment capped. For Linux."""

import resource
import tempfile
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import ESTIMATORS, command_line, run_parts, seconds

N_COLUMNS, CAP = 40, 1_500_000_000


def generate(n_rows, rng):
    X = rng.standard_normal((n_rows, N_COLUMNS), np.float32)
    return X, X[:, 0] * X[:, 1] + X[:, 2] - X[:, 3] + 0.5 * rng.standard_normal(n_rows) > 2.5


def write_map(folder, n_rows):
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, (n_rows, N_COLUMNS))
    y, rng = np.empty(n_rows, bool), np.random.default_rng(0)
    for start in range(0, n_rows, 500_000):
        part = slice(start, start + 500_000)
        X[part], y[part] = generate(len(y[part]), rng)
    X.flush()
    np.save(folder / "y.npy", y)


def measure(folder, kind, n_rows):
    """Runs in a process of its own."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    X, y = np.load(folder / "X.npy", mmap_mode="r")[:n_rows], np.load(folder / "y.npy")[:n_rows]
    kind(max_time=0.1).fit(X[:1000], y[:1000])  # loads the kernels
    warnings.filterwarnings("ignore", "max_time ended")
    model = kind(n_runs=1, random_state=0, **{"n_layers": 4} if "Cascade" in kind.__name__ else {})
    time = seconds(model.fit, X, y)
    training_error = np.mean(model.predict(X) != y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return time, peak / 1e6, 100 * training_error, seconds(model.set_params(max_time=1).fit, X, y)


def scale(arguments):
    rows = []
    with tempfile.TemporaryDirectory() as name:
        write_map(Path(name), arguments.rows)
        for kind in ESTIMATORS:
            for n_rows in arguments.rows // 10, arguments.rows:
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    time, peak, error, limited = pool.submit(
                        measure, Path(name), kind, n_rows
                    ).result()
                cells = f"{time:.1f} s", f"{peak:.0f} MB", f"{error:.2f}", f"{limited:.1f} s"
                rows.append([kind.__name__, f"{n_rows:,}", *cells])
    return ["", "Rows", "Fit", "Peak allocated", "Error, %", "Fit with max_time=1"], rows


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("--rows", type=int, default=20_000_000)
    run_parts(parser, [scale])
