"""What no change should make worse: the suite's losses, fit times, and thread scaling."""

import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import as_array, command_line, lightgbm, load, run_parts, seconds
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from suite import TASKS, read, results
from threadpoolctl import threadpool_limits

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, DSSGPClassifier

HEADER = ["Figure", "Table", "Value"]
TIME = "Fit time over default LightGBM's"


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def time_ratio(first, second, X, y, repeats):
    """The median over pairs of fits, timed back to back so that the machine's drift cancels."""
    pairs = [[seconds(make(s).fit, X, y) for make in (first, second)] for s in range(repeats)]
    return np.median(np.divide(*np.transpose(pairs)))


def boosted(seed, n_jobs=1):
    return BoostedGPClassifier(n_jobs=n_jobs, random_state=seed)


def eight_runs(seed, n_jobs=1):
    return DSSGPClassifier(n_runs=8, n_jobs=n_jobs, random_state=seed)


def share_outside_kernels(model, X, y):
    """The share of a warm fit that is outside the compiled functions, which each get a timer."""
    spent = []

    def timed(kernel):
        def call(*arguments):
            start = time.perf_counter()
            result = kernel(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return call

    model.fit(X, y)
    callers = [m for name, m in sys.modules.items() if "skdssgp" in name and "_kernels" not in name]
    patches = [
        patch.object(module, name, timed(value))
        for module in callers
        for name, value in vars(module).items()
        if hasattr(value, "py_func")
    ]
    for each in patches:
        each.start()
    whole = seconds(model.fit, X, y)
    patch.stopall()
    return 1 - sum(spent) / whole


def on_suite(arguments):
    table = results(arguments.tables, arguments.seeds, ("Defaults",)).query("model == 'Defaults'")
    for column, figure, form in (
        ("loss", "Loss over tuned LightGBM's", ".3f"),
        ("time", TIME, ".1f"),
    ):
        for task, title in TASKS.items():
            ratio = geometric_mean(table[column][table.task == task])
            yield figure, f"Suite, {title.lower()}", f"{ratio:{form}}"
    worst = table.loc[table.time.idxmax()]
    yield TIME, f"Worst table of the suite: {worst.table}", f"{worst.time:.1f}"


def on_many_classes():
    """One pair of fits for each table, as LightGBM's is long. As many rows again test the loss."""
    boosted(0).fit(*make_classification(n_informative=3, n_classes=3, random_state=0))  # compiles
    for n_classes, n_rows in (30, 10_000), (100, 5000):
        X, y = make_classification(
            2 * n_rows,
            n_informative=10,
            n_classes=n_classes,
            n_clusters_per_class=1,
            random_state=0,
        )
        models, title = (boosted(0), lightgbm()), f"{n_classes} classes, {n_rows:,} rows by 20"
        ours, theirs = (seconds(model.fit, X[:n_rows], y[:n_rows]) for model in models)
        yield TIME, title, f"{ours / theirs:.2f}"
        ours, theirs = (log_loss(y[n_rows:], model.predict_proba(X[n_rows:])) for model in models)
        yield "Loss over default LightGBM's", title, f"{ours / theirs:.2f}"


def on_two_threads(X, y, repeats):
    for make in boosted, eight_runs:
        make(0).fit(X, y)  # compiles
    for title, make in ("Adult", boosted), ("Adult, eight runs of DSSGPClassifier", eight_runs):
        gain = time_ratio(make, lambda seed, make=make: make(seed, 2), X, y, repeats)
        yield "Gain from n_jobs=2", title, f"{gain:.2f}"
    fit = delayed(seconds)(eight_runs(0).fit, X, y)
    gains = [
        2 * seconds(eight_runs(0).fit, X, y) / max(Parallel(2)([fit, fit])) for _ in range(repeats)
    ]
    yield "Gain from n_jobs=2", "The machine's limit: two separate fits", f"{np.median(gains):.2f}"


def read_adult(arguments):
    X, y, *_ = load(arguments.data, "adult")
    return as_array(X), y


def headline(arguments):
    """Figures that `suite.py` and `speed.py` give too, among many others that take longer."""
    with threadpool_limits(1):
        rows = [*on_suite(arguments)]
        ratio = time_ratio(boosted, lambda _: lightgbm(), *read_adult(arguments), arguments.repeats)
    return HEADER, [*rows, (TIME, "Adult", f"{ratio:.1f}")]


def scaling(arguments):
    adult = read_adult(arguments)
    profiled = {
        "credit": (boosted(0), *read(arguments.tables, "binary", "credit")),
        "concrete": (
            BoostedGPRegressor(random_state=0),
            *read(arguments.tables, "regression", "concrete"),
        ),
        "Adult": (boosted(0), *adult),
        "Adult, eight runs of DSSGPClassifier": (eight_runs(0), *adult),
    }
    with threadpool_limits(1):
        rows = [*on_many_classes(), *on_two_threads(*adult, arguments.repeats)]
        for title, fit in profiled.items():
            rows.append(("Share outside the kernels", title, f"{share_outside_kernels(*fit):.0%}"))
    return HEADER, rows


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("tables", type=Path, help="folder of the suite's tables")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=5)
    run_parts(parser, [headline, scaling])
