"""Fit and prediction times as ratios to peers, thread scaling, and start-up cost."""

import cProfile
import os
import pstats
import subprocess
import sys
import tempfile

import numpy as np
from common import ESTIMATORS, TITLES, as_array, command_line, lightgbm, load, run_parts, seconds
from joblib import Parallel, delayed, parallel_config
from sklearn.datasets import make_classification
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


def gil_share(model, X, y):
    """The share of a run that is outside the kernels. The profiler makes it a little high."""
    with cProfile.Profile() as profile:
        model.fit(X, y)
    times = [(key[0], own[2]) for key, own in pstats.Stats(profile).stats.items()]
    return sum(time for path, time in times if "_kernels" not in path) / sum(t for _, t in times)


def two_jobs(arguments):
    """The limit is what two whole fits gain from running at once, in separate processes."""
    rows = []
    for name in "adult", "kdd99":
        X, y = arrays(arguments, name)
        for kind in ESTIMATORS[:2]:
            speedups = {"threading": [], "loky": []}
            limits = []
            with parallel_config(backend="loky"):
                kind(n_runs=8, n_jobs=2, max_blocks=20).fit(X, y)  # starts the processes
            for _ in range(arguments.repeats):
                alone = seconds(kind(n_runs=8, random_state=0).fit, X, y)
                for backend, own in speedups.items():
                    with parallel_config(backend=backend):
                        own.append(
                            alone / seconds(kind(n_runs=8, n_jobs=2, random_state=0).fit, X, y)
                        )
                fit = delayed(seconds)(kind(n_runs=8, random_state=0).fit, X, y)
                limits.append(2 * alone / max(Parallel(2)([fit, fit])))
            share = gil_share(kind(n_runs=2, random_state=0), X, y)
            cells = (f"{np.median(own):.2f}" for own in (*speedups.values(), limits))
            rows.append([kind.__name__, TITLES[name], *cells, f"{share:.0%}"])
    return ["", "", "Threads", "Processes", "The machine's limit", "Outside the kernels"], rows


def boosted_time(arguments):
    """Each pair of fits is timed back to back, and the ratios are medians."""

    def ratio(first, second, X, y):
        pairs = [
            [seconds(make(seed).fit, X, y) for make in (first, second)]
            for seed in range(arguments.repeats)
        ]
        return f"{np.median(np.divide(*np.transpose(pairs))):.2f}"

    def ours(seed, n_jobs=1):
        return BoostedGPClassifier(n_jobs=n_jobs, random_state=seed)

    X, y = make_classification(
        9000, n_informative=10, n_classes=30, n_clusters_per_class=1, random_state=0
    )
    return ["", "Ratio"], [
        [
            "30 classes, 9,000 generated rows: over LightGBM's time",
            ratio(ours, lambda _: lightgbm(), X, y),
        ],
        [
            "Adult: speed-up from n_jobs=2",
            ratio(ours, lambda seed: ours(seed, 2), *arrays(arguments, "adult")),
        ],
    ]


FIRST_FIT = """
import time, numpy as np, skdssgp
X = np.random.default_rng(0).normal(size=(500, 5))
times = []
for _ in range(2):
    start = time.perf_counter()
    skdssgp.{}(random_state=0).fit(X, X[:, 0] > 0)
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def start_up(arguments):
    rows = []
    for kind in DSSGPClassifier, BoostedGPClassifier:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIRST_FIT.format(kind.__name__)]
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            extras = [float(subprocess.check_output(command, env=environment)) for _ in range(2)]
        rows.append([kind.__name__, *(f"{extra:.1f} s" for extra in extras)])
    return ["", "First fit ever", "First fit of a later process"], rows


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    run_parts(parser, [fit_time, boosted_time, prediction_speed, two_jobs, start_up])
