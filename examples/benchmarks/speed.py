"""Fit and prediction times as ratios to peers, and start-up cost."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ESTIMATORS, TITLES, as_array, command_line, lightgbm, load, run_parts, seconds
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from skdssgp import BoostedGPClassifier, DSSGPClassifier

NAMES = "adult", "census", "kdd99"


def arrays(arguments, name):
    X, y, *_ = load(arguments.data, name)
    return as_array(X), y


def fit_time(arguments):
    """Each fit directly follows one of the peer, so that the machine's drift cancels."""
    columns = []
    for name in NAMES:
        X, y = arrays(arguments, name)
        for model in BoostedGPClassifier(max_rounds=1), DSSGPClassifier(n_runs=1):
            model.fit(X[::20], y[::20])  # compiles
        ratios, peer = {kind: [] for kind in ESTIMATORS}, []
        for seed in range(arguments.repeats):
            peer.append(seconds(lightgbm().fit, X, y))
            for kind in ESTIMATORS:
                ratios[kind].append(seconds(kind(n_runs=1, random_state=seed).fit, X, y) / peer[-1])
        columns.append(
            [*(f"{np.median(own):.2f}" for own in ratios.values()), f"{np.median(peer):.2f} s"]
        )
    titles = [*(kind.__name__ for kind in ESTIMATORS), "LightGBM itself"]
    return ["", *(TITLES[name] for name in NAMES)], list(zip(titles, *columns, strict=True))


def prediction_speed(arguments):
    def speedup(ours, theirs, X, repeats):
        pairs = [
            [seconds(model.predict_proba, X) for model in (theirs, ours)] for _ in range(repeats)
        ]
        return f"{np.divide(*np.median(pairs, axis=0)):.1f}"

    rows = []
    for name in NAMES:
        X, y = arrays(arguments, name)
        with threadpool_limits(1):
            models = (
                BoostedGPClassifier(random_state=0),
                lightgbm(),
                HistGradientBoostingClassifier(),
            )
            ours, light, histogram = (model.fit(X, y) for model in models)
            rows.append(
                [TITLES[name], speedup(ours, light, X, 5), speedup(ours, histogram, X[:1], 300)]
            )
    return ["", "All rows, against LightGBM", "One row, against HistGradientBoosting"], rows


FIRST_FIT = """
import time, pandas as pd, skdssgp
X = pd.read_parquet({!r})
y, times = X.pop("target"), []
for _ in range(2):
    start = time.perf_counter()
    skdssgp.{}(random_state=0).fit(X, y)
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def start_up(arguments):
    rows, table = [], str(arguments.tables / "credit.parquet")
    for kind in DSSGPClassifier, BoostedGPClassifier:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIRST_FIT.format(table, kind.__name__)]
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            extras = [float(subprocess.check_output(command, env=environment)) for _ in range(2)]
        rows.append([kind.__name__, *(f"{extra:.1f} s" for extra in extras)])
    return ["", "First fit ever", "First fit of a later process"], rows


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("tables", type=Path, help="folder of the suite's tables")
    parser.add_argument("--repeats", type=int, default=5)
    run_parts(parser, [fit_time, prediction_speed, start_up])
