"""A model in use: the coverage of its intervals, the cost of monitoring, and what a refit gains."""

import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
from common import command_line, lightgbm, run_parts, seconds, text_columns
from scipy.special import expit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import FixedThresholdClassifier
from streams import files, generate, peak
from suite import read

from skdssgp import BoostedGPClassifier, monitor

N_SAMPLES = 1000


def payments(n_rows, seed):
    """Return three normal columns and a label, of which about 1% are events."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    return table.assign(fraud=rng.binomial(1, expit(1.4 * table.a + table.b + table.c / 2 - 6)))


def covered(function, models, n_rows):
    """Return by metric the share of samples whose interval has the value of their population."""
    population = payments(N_SAMPLES * n_rows, seed=1)
    truth = pd.DataFrame(function(*models, population, "fraud")).set_index("metric").value
    samples = pd.DataFrame(function(*models, population, "fraud", by=population.index // n_rows))
    samples = samples.dropna().set_index("metric")
    truth = truth[samples.index]
    return ((samples.low <= truth) & (truth <= samples.high)).groupby("metric").mean()


def coverage(arguments):
    models = []
    for terms in ["a", "b"], ["a", "b", "c"]:
        model = BoostedGPClassifier(terms=terms, max_rounds=0).fit(payments(100_000, 0), "fraud")
        models.append(FixedThresholdClassifier(FrozenEstimator(model), threshold=0.1))
    names = [
        "roc_auc",
        "average_precision",
        "log_loss",
        "observed_over_expected",
        "precision",
        "recall",
    ]
    rows = []
    for function, own in (monitor.performance, models[1:]), (monitor.compare, models):
        for n_events in 10, 30, 100:
            shares = covered(function, own, 100 * n_events)[names]
            rows.append([function.__name__, n_events, *map("{:.1%}".format, shares)])
    return ["Function", "Events", *names], rows


def monitored(name, models, paths):
    """Return the time of a function over that of a scan and of `predict_proba`, and the memory."""
    table, new = ds.dataset(paths), models[-1]
    call = {
        "cutoffs": lambda own: monitor.cutoffs(new, own, "fraud"),
        "drift": lambda own: monitor.drift(new, own, by="channel"),
        "performance": lambda own: monitor.performance(new, own, "fraud", by="channel"),
        "compare": lambda own: monitor.compare(*models, own, "fraud"),
    }[name]
    call(table.head(1000))
    elapsed, memory = seconds(call, table), peak()
    scan = min(seconds(lambda: sum(1 for _ in table.to_batches())) for _ in range(2))
    return f"{elapsed / scan:.1f}", f"{elapsed / seconds(new.predict_proba, table):.1f}", memory


def monitoring(arguments):
    new = BoostedGPClassifier(random_state=0).fit(generate(0)[0], "fraud")
    models, rows = (new.pruned(10), new), []
    with tempfile.TemporaryDirectory() as folder:
        arguments.folder = Path(folder)
        for name in "cutoffs", "drift", "performance", "compare":
            figures = []
            for n_rows in 10_000_000, 30_000_000:
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    figures.append(
                        process.submit(monitored, name, models, files(arguments, n_rows)).result()
                    )
            rows.append([name, *figures[0], figures[1][-1]])
    return ["Function", "Scans", "Predictions", "Memory", "Memory at 30 million rows"], rows


def refit_losses(X, y, has_changed, seed):
    """Return the test loss of each way to update, given 500 new rows of a table."""
    order = np.random.default_rng(seed).permutation(len(y))
    if has_changed:
        # The old rows lack most events of one half of the table, so their effects are others.
        column = X.select_dtypes("number").corrwith(pd.Series(y)).abs().idxmax()
        is_kept = (y == 0) | (X[column] > X[column].median()) | (order % 4 == 0)
    new, test, old = np.split(order, [500, 500 + len(y) // 3])
    old = old[is_kept.to_numpy()[old]] if has_changed else old
    model = BoostedGPClassifier(random_state=seed).fit(X.iloc[old], y[old])
    ours = [
        model.refitted(X.iloc[new], y[new]),
        model,
        model.refitted(X.iloc[new], y[new], prior_rows=math.inf),
        model.refitted(X.iloc[new], y[new], prior_rows=0),
        clone(model).fit(X.iloc[new], y[new]),
    ]
    coded = X.astype(dict.fromkeys(text_columns(X), "category"))
    coded.columns = [f"c{k}" for k in range(X.shape[1])]
    trees = lightgbm().fit(coded.iloc[old], y[old]).booster_
    chances = [own.predict_proba(X.iloc[test])[:, 1] for own in ours]
    chances += [
        own.predict(coded.iloc[test]) for own in (trees, trees.refit(coded.iloc[new], y[new]))
    ]
    return [log_loss(y[test], own.clip(1e-6, 1 - 1e-6)) for own in chances]


def refitting(arguments):
    index = pd.read_csv(arguments.tables / "index.csv").query("task == 'binary'")
    tables = [read(arguments.tables, "binary", name) for name in index.name]
    tables = [(X, y) for X, y in tables if len(y) > 4000 and X.select_dtypes("number").shape[1]]
    columns = []
    for has_changed in False, True:
        losses = np.array(
            [refit_losses(X, y, has_changed, seed) for X, y in tables for seed in range(3)]
        )
        columns.append([f"{x:.3f}" for x in np.exp(np.log(losses / losses[:, 1:2]).mean(axis=0))])
    names = [
        "refitted",
        "The old model",
        "Only the totals matched",
        "No shrinkage",
        "A new fit on the new rows",
        "LightGBM, the old model",
        "LightGBM's refit",
    ]
    return ["Update", "Nothing has changed", "An effect has changed"], [
        *zip(names, *columns, strict=True)
    ]


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("tables", type=Path, help="folder of the thirty tables")
    run_parts(parser, [coverage, monitoring, refitting])
