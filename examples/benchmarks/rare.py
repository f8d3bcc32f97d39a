"""Rare events: the classifiers against tuned LightGBM, the strategies, and a grid search."""

import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import ESTIMATORS, command_line, lightgbm, run_parts, text_columns
from joblib import Parallel, delayed
from large import tuned
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from skdssgp import DSSGPClassifier
from skdssgp.subsets import (
    BalancedBlockDSS,
    ClassBalancedSubset,
    DynamicSubset,
    HierarchicalDSS,
    RandomSubset,
)

NAMES = "KDD'99", "Shuttle", "Census", "Late flights", "Held-up flights"
# All have the subsets of the default strategy, and working sets of the same size.
STRATEGIES = {
    "HierarchicalDSS": HierarchicalDSS(),
    "The same, by age alone": HierarchicalDSS(difficulty_weight=0),
    "BalancedBlockDSS": BalancedBlockDSS(tol=0),
    "ClassBalancedSubset": ClassBalancedSubset(subset_size=512),
    "DynamicSubset": DynamicSubset(subset_size=512),
    "RandomSubset": RandomSubset(subset_size=512),
}
GRID = {"working_size": [4096, 16_384, 65_536], "difficulty_weight": [0.7, 1.0]}


def read(data, large, name):
    """Return a table, and which of its rows are events."""
    if name == "KDD'99":
        X = pd.read_csv(data / "kdd99-train.csv.gz")
        return X.drop(columns=["label", "attack"]), X.label.isin(["r2l", "u2r"])
    if name == "Shuttle":
        X = pd.concat(pd.read_csv(data / f"shuttle-{part}.csv.gz") for part in ("train", "test"))
        return X.drop(columns="label"), ~X.label.isin([1, 4, 5])
    if name == "Census":
        X = pd.read_parquet(large / "census.parquet")
        return X.drop(columns=["capital_gains", "target"]), X.capital_gains > 10_000
    if name == "Census incomes":
        X = pd.read_parquet(large / "census.parquet")
        return X.drop(columns="target"), X.target.ne(X.target.mode()[0])
    X = pd.read_parquet(large / "flights_delay.parquet")
    if name == "Late flights":
        return X.drop(columns=["dep_delay", "target"]), X.target > 180
    return X.drop(columns="target"), X.target - X.dep_delay > 60


@cache
def split(data, large, name):
    """Return X_train, y_train, X_test and y_test, with text as categories."""
    X, y = read(data, large, name)
    X, y = X.astype(dict.fromkeys(text_columns(X), "category")), y.to_numpy(int)
    train, test = next(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    return X.iloc[train], y[train], X.iloc[test], y[test]


def measure(fit, X, y, X_test, y_test):
    """Return the test loss over a constant's, plus 0.01, and the CPU seconds of the fit."""
    start = time.process_time()
    model = fit(X, y)
    elapsed = time.process_time() - start
    risk = model.predict_proba(X_test)[:, 1].clip(1e-6, 1 - 1e-6)
    constant = log_loss(y_test, np.full(len(y_test), y.mean()))
    return log_loss(y_test, risk) / constant + 0.01, elapsed


def fit_tuned(X, y):
    return tuned(LGBMClassifier, X, y, is_regression=False)


def seeded(model, n_seeds):
    return [clone(model).set_params(random_state=seed).fit for seed in range(n_seeds)]


def results(arguments, fits, names=NAMES):
    """Return `measure` by fit and table."""
    jobs = (
        delayed(measure)(fit, *split(arguments.data, arguments.large, name))
        for fit in fits
        for name in names
    )
    return np.reshape(Parallel(arguments.jobs)(jobs), (len(fits), len(names), 2))


def with_error(ratios):
    """Return the geometric mean of the seeds' ratios, and its standard error."""
    logarithms = np.log(ratios)
    mean = np.exp(logarithms.mean())
    return f"{mean:.3f} ± {mean * logarithms.std(ddof=1) / np.sqrt(len(ratios)):.3f}"


def cells(ratios):
    """Return a cell for each table and one for their mean, given ratios by seed and table."""
    return [*map(with_error, ratios.T), with_error(np.exp(np.log(ratios).mean(axis=1)))]


def rare_events(arguments):
    best, default = results(arguments, [fit_tuned, lightgbm().fit])
    rows = []
    for kind in ESTIMATORS:
        results(arguments, seeded(kind(), arguments.jobs), ["Shuttle"])  # loads the kernels
        own = results(arguments, seeded(kind(), arguments.seeds))
        duration = np.exp(np.log(own[..., 1] / default[:, 1]).mean())
        rows.append([kind.__name__, *cells(own[..., 0] / best[:, 0]), f"{duration:.1f}"])
    return ["", *NAMES, "Geometric mean", "Time"], rows


def rare_strategies(arguments):
    losses = {}
    for title, strategy in STRATEGIES.items():
        fits = seeded(DSSGPClassifier(strategy=strategy), arguments.seeds)
        losses[title] = results(arguments, fits)[..., 0]
    unit = np.exp(np.log(losses["RandomSubset"]).mean(axis=0))
    rows = [[title, *cells(own / unit)] for title, own in losses.items()]
    return ["", *NAMES, "Geometric mean"], rows


def rare_grid(arguments):
    rows = []
    for name in "Census incomes", "Held-up flights":
        X, y, *_ = split(arguments.data, arguments.large, name)
        search = GridSearchCV(
            DSSGPClassifier(random_state=0),
            GRID,
            scoring="neg_log_loss",
            cv=StratifiedKFold(2, shuffle=True, random_state=0),
            n_jobs=arguments.jobs,
            refit=False,
        )
        chosen = search.fit(X, y).best_params_
        before, after = (
            results(arguments, seeded(DSSGPClassifier(**own), arguments.seeds), [name])[:, 0, 0]
            for own in ({}, chosen)
        )
        rows.append([name, *(chosen[key] for key in GRID), with_error(before), with_error(after)])
    return ["", *GRID, "Loss with the defaults", "Loss as tuned"], rows


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("large", type=Path, help="the folder of large tables")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=2, help="fits at a time")
    run_parts(parser, [rare_events, rare_strategies, rare_grid])
