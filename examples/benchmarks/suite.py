"""Loss and fit time on thirty tables, and the AUC on small samples."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    PAPER_TABLES,
    cpu_timed,
    default_lightgbm,
    geometric_mean,
    held_out_loss,
    in_parallel,
    loss_floor,
    read_paper_table,
    read_table,
    read_tasks,
    seeded,
    three_folds,
    with_categories,
)
from sklearn import datasets
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    BoostedGPRegressor,
    CascadeGPClassifier,
    DSSGPClassifier,
)

N_BOOSTED_SEEDS = 3
N_DSS_SEEDS = 2
N_SMALL_SPLITS = 6
# A table with at least this many rows is measured on its first fold alone.
ONE_FOLD_ROWS = 5000
TASKS = {"binary": "Two classes", "multiclass": "Multiclass", "regression": "Regression"}
BOOSTED = {
    "Boosted": {},
    "Boosted, max_instructions=30": {"max_instructions": 30},
    "Boosted, without evolution": {"population_size": 0},
}
DSS = {
    "CascadeGPClassifier": CascadeGPClassifier(),
    "BalancedBlockGPClassifier": BalancedBlockGPClassifier(),
    "DSSGPClassifier": DSSGPClassifier(),
    "DSSGPClassifier, n_iter_no_change=8": DSSGPClassifier(n_iter_no_change=8),
    "DSSGPClassifier, one subset a run": DSSGPClassifier(max_blocks=1, max_subsets=1),
}
# The losses of these are read from peers.csv.
PEERS = {
    "lightgbm": "LightGBM, defaults",
    "lightgbm_30_splits": "LightGBM, 30 splits",
    "catboost": "CatBoost",
    "ebm": "EBM",
    "linear": "Linear model",
}


def cross_validate(model: BaseEstimator, X: pd.DataFrame, y: np.ndarray, task: str) -> np.ndarray:
    """Return the mean test loss and the mean CPU seconds of a fit, over a table's folds."""
    folds = three_folds(X, y, stratify=task != "regression")
    if len(y) >= ONE_FOLD_ROWS:
        folds = folds[:1]
    results = []
    for fold in folds:
        _, seconds = cpu_timed(model.fit, fold.X, fold.y)
        results.append((held_out_loss(model, fold), seconds))
    return np.mean(results, axis=0)


def time_lightgbm(folder: Path, name: str, task: str) -> float:
    X, y = read_table(folder / "suite", name, task)
    # LightGBM refuses some characters in the names of columns.
    X = with_categories(X).set_axis([f"c{k}" for k in range(X.shape[1])], axis="columns")
    return np.median([cross_validate(default_lightgbm(task), X, y, task)[1] for _ in range(3)])


@cache
def lightgbm_seconds(folder: Path) -> dict[str, float]:
    """Return the CPU seconds of default LightGBM on each table."""
    tasks = read_tasks(folder / "suite")
    seconds = in_parallel(time_lightgbm, [(folder, name, task) for name, task in tasks.items()])
    return dict(zip(tasks, seconds, strict=True))


@cache
def stored_losses(folder: Path) -> pd.Series:
    return pd.read_csv(folder / "suite" / "peers.csv", index_col=["table", "model"])["loss"]


def over_tuned_lightgbm(loss: float, folder: Path, name: str, task: str) -> float:
    floor = loss_floor(task)
    return (loss + floor) / (stored_losses(folder)[name, "lightgbm_tuned"] + floor)


def measure(folder: Path, title: str, name: str, task: str) -> tuple[float, float]:
    """Return the mean loss and the median CPU seconds of one of our models, over its seeds."""
    if title in BOOSTED:
        kind = BoostedGPRegressor if task == "regression" else BoostedGPClassifier
        models = [kind(**BOOSTED[title], random_state=seed) for seed in range(N_BOOSTED_SEEDS)]
    else:
        models = [seeded(DSS[title], seed) for seed in range(N_DSS_SEEDS)]
    X, y = read_table(folder / "suite", name, task)
    losses, seconds = np.transpose([cross_validate(model, X, y, task) for model in models])
    return np.mean(losses), np.median(seconds)


@cache
def our_ratios(folder: Path, title: str) -> pd.DataFrame:
    """Return by table a model's loss over tuned LightGBM's and its time over default LightGBM's."""
    tables = [
        (name, task)
        for name, task in read_tasks(folder / "suite").items()
        if title in BOOSTED or task != "regression"
    ]
    results = in_parallel(measure, [(folder, title, name, task) for name, task in tables])
    return pd.DataFrame(
        {
            "table": name,
            "task": task,
            "loss": over_tuned_lightgbm(loss, folder, name, task),
            "time": seconds / lightgbm_seconds(folder)[name],
        }
        for (name, task), (loss, seconds) in zip(tables, results, strict=True)
    )


def peer_ratios(folder: Path, peer: str) -> pd.DataFrame:
    """Return by table a peer's stored loss over tuned LightGBM's."""
    losses = stored_losses(folder)
    return pd.DataFrame(
        {"task": task, "loss": over_tuned_lightgbm(losses[name, peer], folder, name, task)}
        for name, task in read_tasks(folder / "suite").items()
        if (name, peer) in losses.index
    )


def summary(title: str, ratios: pd.DataFrame, column: str, digits: int) -> dict[str, str]:
    """Return a row with each task's geometric mean, and its median in brackets."""
    row = {"Model": title}
    for task, values in ratios.groupby("task")[column]:
        row[TASKS[task]] = f"{geometric_mean(values):.{digits}f} ({values.median():.{digits}f})"
    return row


def suite_loss(folder: Path) -> pd.DataFrame:
    ratios = {title: our_ratios(folder, title) for title in BOOSTED | DSS}
    ratios |= {title: peer_ratios(folder, peer) for peer, title in PEERS.items()}
    return pd.DataFrame(summary(title, own, "loss", digits=3) for title, own in ratios.items())


def suite_time(folder: Path) -> pd.DataFrame:
    return pd.DataFrame(
        summary(title, our_ratios(folder, title), "time", digits=1) for title in BOOSTED | DSS
    )


def suite_tables(folder: Path) -> pd.DataFrame:
    """Return the boosted model's ratios on each table, and their mean for each task."""
    rows = []
    for task, ratios in our_ratios(folder, "Boosted").groupby("task"):
        for table in ratios.itertuples():
            rows.append([table.table, TASKS[task], f"{table.loss:.2f}", f"{table.time:.1f}"])
        loss, time = geometric_mean(ratios[["loss", "time"]], axis=0)
        rows.append(["Geometric mean", TASKS[task], f"{loss:.3f}", f"{time:.1f}"])
    return pd.DataFrame(rows, columns=["Table", "Task", "Loss", "Time"])


def small_problems(folder: Path) -> Iterator[tuple[str, int, tuple]]:
    """Yield each problem's title, its number of training rows, and its X and y."""

    def generated(n_rows: int, n_columns: int, **parameters: Any) -> tuple:
        return datasets.make_classification(n_rows, n_columns, random_state=100, **parameters)

    digits = datasets.load_digits()
    diabetes = datasets.load_diabetes()
    yield "Breast cancer", 380, datasets.load_breast_cancer(return_X_y=True)
    yield "Digits, odd or even", 1200, (digits.data, digits.target % 2)
    yield "Diabetes, above 140", 300, (diabetes.data, diabetes.target > 140)
    for name, n_train in ("adult", 1000), ("adult", 5000), ("census", 2000):
        split = read_paper_table(folder, name)
        X = with_categories(split.X[:20_000])
        yield f"{PAPER_TABLES[name]}, training file", n_train, (X, split.y[:20_000])
    yield "Generated, clusters", 2000, generated(8000, 20, n_informative=8)
    yield "Generated, 200 columns", 1000, generated(6000, 200, n_informative=10)
    yield "Generated, noisy labels", 500, generated(6000, 40, n_informative=5, flip_y=0.35)
    yield "Generated, Hastie 10.2", 2000, datasets.make_hastie_10_2(7000, random_state=100)


def small_sample_aucs(X: Any, y: np.ndarray, n_train: int, seed: int) -> list[float]:
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, train_size=n_train, stratify=y, random_state=seed
    )
    models = BoostedGPClassifier(random_state=seed), HistGradientBoostingClassifier()
    return [
        roc_auc_score(y_test, model.fit(X_train, y_train).decision_function(X_test))
        for model in models
    ]


def small_data(folder: Path) -> pd.DataFrame:
    rows = []
    for title, n_train, (X, y) in small_problems(folder):
        jobs = [(X, y, n_train, 100 + k) for k in range(N_SMALL_SPLITS)]
        ours, theirs = np.mean(in_parallel(small_sample_aucs, jobs), axis=0)
        rows.append([title, n_train, f"{ours:.3f}", f"{theirs:.3f}"])
    return pd.DataFrame(
        rows, columns=["Table", "Rows", "BoostedGPClassifier", "HistGradientBoosting"]
    )
