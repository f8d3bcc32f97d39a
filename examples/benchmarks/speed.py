"""Wall times: fitting, predicting, compiling, many classes and a second thread."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    CLASSIFIERS,
    PAPER_TABLES,
    as_array,
    default_lightgbm,
    read_paper_table,
    wall_seconds,
)
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from skdssgp import BoostedGPClassifier, DSSGPClassifier

N_REPEATS = 3
TABLES = "adult", "census", "kdd99"
TRAINING_ROWS_BY_CLASSES = {30: 10_000, 100: 5000}
# This prints how much longer the first fit of a process takes than the second.
FIRST_FIT = """
import sys, time
import pandas as pd
import skdssgp

X = pd.read_parquet(sys.argv[1])
y = X.pop("target")
seconds = []
for _ in range(2):
    start = time.perf_counter()
    getattr(skdssgp, sys.argv[2])(random_state=0).fit(X, y)
    seconds.append(time.perf_counter() - start)
print(seconds[0] - seconds[1])
"""


def training_arrays(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    split = read_paper_table(folder, name)
    return as_array(split.X), split.y


def prediction_speedup(
    ours: BaseEstimator, peer: BaseEstimator, X: np.ndarray, n_repeats: int
) -> float:
    pairs = [
        (wall_seconds(ours.predict_proba, X), wall_seconds(peer.predict_proba, X))
        for _ in range(n_repeats)
    ]
    our_seconds, peer_seconds = np.median(pairs, axis=0)
    return peer_seconds / our_seconds


def times_on_table(X: np.ndarray, y: np.ndarray) -> dict[str, str]:
    """Return one table's cells, by the title of their row."""
    lightgbm = default_lightgbm()
    lightgbm_seconds = []
    ratios = {kind.__name__: [] for kind in CLASSIFIERS}
    # Our fits directly follow one of LightGBM, so that drift in the machine's speed cancels.
    for seed in range(N_REPEATS):
        lightgbm_seconds.append(wall_seconds(lightgbm.fit, X, y))
        for kind in CLASSIFIERS:
            seconds = wall_seconds(kind(n_runs=1, random_state=seed).fit, X, y)
            ratios[kind.__name__].append(seconds / lightgbm_seconds[-1])
    cells = {f"Fit: {name}": f"{np.median(own):.2f}" for name, own in ratios.items()}
    cells["Fit: LightGBM itself"] = f"{np.median(lightgbm_seconds):.2f} s"

    boosted = BoostedGPClassifier(random_state=0).fit(X, y)
    histogram = HistGradientBoostingClassifier(random_state=0).fit(X, y)
    all_rows = prediction_speedup(boosted, lightgbm, X, n_repeats=N_REPEATS)
    one_row = prediction_speedup(boosted, histogram, X[:1], n_repeats=300)
    cells["Predicting all rows: speed-up over LightGBM"] = f"{all_rows:.1f}"
    cells["Predicting one row: speed-up over HistGradientBoosting"] = f"{one_row:.1f}"
    return cells


def first_fit_cells(folder: Path, estimator: str) -> dict[str, str]:
    """Return the extra time of a first fit, with an empty cache of kernels and with a full one."""
    command = [sys.executable, "-c", FIRST_FIT, folder / "suite" / "credit.parquet", estimator]
    cells = {}
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        for column in "First fit ever", "First fit of a later process":
            seconds = float(subprocess.check_output(command, env=environment))
            cells[column] = f"+{seconds:.1f} s"
    return cells


def speed(folder: Path) -> pd.DataFrame:
    with threadpool_limits(1):
        table = pd.DataFrame(
            {PAPER_TABLES[name]: times_on_table(*training_arrays(folder, name)) for name in TABLES}
        )
    for estimator in "BoostedGPClassifier", "DSSGPClassifier":
        for column, cell in first_fit_cells(folder, estimator).items():
            table.loc[f"Fit: {estimator}", column] = cell
    return table.reset_index(names="Figure")


def many_class_rows(n_classes: int, n_train: int) -> list[list[str]]:
    X, y = make_classification(
        n_samples=2 * n_train,
        n_informative=10,
        n_classes=n_classes,
        n_clusters_per_class=1,
        random_state=0,
    )
    seconds = []
    losses = []
    for model in BoostedGPClassifier(random_state=0), default_lightgbm():
        seconds.append(wall_seconds(model.fit, X[:n_train], y[:n_train]))
        losses.append(log_loss(y[n_train:], model.predict_proba(X[n_train:])))
    case = f"BoostedGPClassifier, {n_classes} classes, {n_train:,} rows"
    return [
        ["Fit time over default LightGBM's", case, f"{seconds[0] / seconds[1]:.2f}"],
        ["Loss over default LightGBM's", case, f"{losses[0] / losses[1]:.2f}"],
    ]


def second_thread_speedup(model: BaseEstimator, X: np.ndarray, y: np.ndarray) -> float:
    speedups = []
    for seed in range(5):
        one_thread = clone(model).set_params(n_jobs=1, random_state=seed)
        two_threads = clone(model).set_params(n_jobs=2, random_state=seed)
        speedups.append(wall_seconds(one_thread.fit, X, y) / wall_seconds(two_threads.fit, X, y))
    return np.median(speedups)


def scaling(folder: Path) -> pd.DataFrame:
    X, y = training_arrays(folder, "adult")
    threaded = {
        "BoostedGPClassifier, Adult": BoostedGPClassifier(),
        "DSSGPClassifier(n_runs=8), Adult": DSSGPClassifier(n_runs=8),
    }
    rows = []
    with threadpool_limits(1):
        for n_classes, n_train in TRAINING_ROWS_BY_CLASSES.items():
            rows += many_class_rows(n_classes, n_train)
        for case, model in threaded.items():
            speedup = second_thread_speedup(model, X, y)
            rows.append(["Speed-up from n_jobs=2", case, f"{speedup:.2f}"])
    return pd.DataFrame(rows, columns=["Figure", "Case", "Value"])
