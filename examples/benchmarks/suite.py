"""Our models against LightGBM and other peers, on a folder of tables.

The folder has NAME.parquet with a column `target` for each row of index.csv (task, name), and the
peers' losses under the same protocol in peers.csv (task, table, model, loss).
"""

import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import ESTIMATORS, command_line, lightgbm, run_parts, text_columns
from lightgbm import LGBMRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from skdssgp import BoostedGPClassifier, BoostedGPRegressor

TASKS = {"binary": "Two classes", "multiclass": "Multiclass", "regression": "Regression"}
VARIANTS = {
    "Defaults": {},
    "max_instructions=30": {"max_instructions": 30},
    "population_size=0": {"population_size": 0},
}
PEERS = {
    "lightgbm": "LightGBM, defaults",
    "lightgbm_30_splits": "LightGBM, 30 splits",
    "catboost": "CatBoost",
    "ebm": "EBM",
    "linear": "Linear model",
}


def measure(model, task, X, y):
    """Return the mean loss and the CPU seconds of the fits, over a table's folds."""
    splitter = (KFold if task == "regression" else StratifiedKFold)(3, shuffle=True, random_state=0)
    results = []
    for train, test in list(splitter.split(X, y))[: 3 if len(y) < 5000 else 1]:
        start = time.process_time()
        model.fit(X.iloc[train], y[train])
        elapsed = time.process_time() - start
        if task == "regression":
            loss = root_mean_squared_error(y[test], model.predict(X.iloc[test]))
        else:
            p = model.predict_proba(X.iloc[test]).clip(1e-6)
            loss = log_loss(y[test], p / p.sum(axis=1, keepdims=True), labels=model.classes_)
        results.append((loss, elapsed))
    return np.mean(results, axis=0)


def read(folder, task, name):
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop("target").to_numpy()
    return X, y if task == "regression" else np.unique(y, return_inverse=True)[1]


def lightgbm_seconds(task, X, y):
    peer = LGBMRegressor(n_jobs=1, verbose=-1) if task == "regression" else lightgbm()
    coded = X.astype(dict.fromkeys(text_columns(X), "category"))
    coded.columns = [f"c{k}" for k in range(X.shape[1])]
    return np.median([measure(peer, task, coded, y)[1] for _ in range(3)])


@cache
def results(folder, n_seeds, variants=tuple(VARIANTS)):
    """Return each model's loss over tuned LightGBM's, and our times over default LightGBM's."""
    peers, rows = pd.read_csv(folder / "peers.csv").set_index(["table", "model"]).loss, []
    for task, name in pd.read_csv(folder / "index.csv")[["task", "name"]].to_numpy():
        (X, y), is_regression = read(folder, task, name), task == "regression"
        kind = BoostedGPRegressor if is_regression else BoostedGPClassifier
        kind(max_rounds=1).fit(X, y)  # compiles
        with threadpool_limits(1):
            unit = lightgbm_seconds(task, X, y)
            ours = {
                title: np.mean(
                    [measure(kind(**own, random_state=s), task, X, y) for s in range(n_seeds)],
                    axis=0,
                )
                for title, own in VARIANTS.items()
                if title in variants
            }
        theirs = {title: (peers.get((name, key), np.nan), np.nan) for key, title in PEERS.items()}
        floor = 0 if is_regression else 0.01
        for title, (loss, elapsed) in (ours | theirs).items():
            ratio = (loss + floor) / (peers[name, "lightgbm_tuned"] + floor)
            rows.append((task, name, title, ratio, elapsed / unit))
    return pd.DataFrame(rows, columns=["task", "table", "model", "loss", "time"])


def summary(arguments, column, form):
    """For each model and task, the geometric mean over the tables, and the median in brackets."""
    table = results(arguments.tables, arguments.seeds).dropna(subset=column)
    cells = table.groupby(["model", "task"], sort=False)[column].agg(
        lambda ratios: f"{np.exp(np.log(ratios).mean()):{form}} ({ratios.median():{form}})"
    )
    cells = cells.unstack(sort=False).reindex(columns=list(TASKS)).fillna("")
    return ["", *TASKS.values()], [[title, *own] for title, own in cells.iterrows()]


def suite_loss(arguments):
    return summary(arguments, "loss", ".3f")


def suite_time(arguments):
    return summary(arguments, "time", ".1f")


def suite_tables(arguments):
    table = results(arguments.tables, arguments.seeds).query("model == 'Defaults'")
    rows = [[r.table, TASKS[r.task], f"{r.loss:.2f}", f"{r.time:.1f}"] for r in table.itertuples()]
    return ["Table", "Task", "Loss", "Time"], rows


def suite_paper(arguments):
    """The DSS classifiers, and what the first owes to its parts."""
    first = ESTIMATORS[0]
    models = {kind.__name__: kind() for kind in ESTIMATORS[:3]} | {
        "The first, with n_iter_no_change=8": first(n_iter_no_change=8),
        "With n_runs=1": first(n_runs=1),
        "With one subset in a run": first(max_blocks=1, max_subsets=1),
    }
    peers = pd.read_csv(arguments.tables / "peers.csv").set_index(["table", "model"]).loss + 0.01
    index, rows = pd.read_csv(arguments.tables / "index.csv").query("task != 'regression'"), []
    for task, name in index[["task", "name"]].to_numpy():
        X, y = read(arguments.tables, task, name)
        first(n_runs=1).fit(X, y)  # compiles
        with threadpool_limits(1):
            unit = lightgbm_seconds(task, X, y)
            for title, model in models.items():
                seeded = (model.set_params(random_state=s) for s in range(arguments.seeds))
                loss, elapsed = np.mean([measure(each, task, X, y) for each in seeded], axis=0)
                rows.append(
                    (title, task, (loss + 0.01) / peers[name, "lightgbm_tuned"], elapsed / unit)
                )
    table = pd.DataFrame(rows, columns=["model", "task", "loss", "time"])
    by_model = table.groupby(["model", "task"])
    means, medians = by_model.agg(lambda ratios: np.exp(np.log(ratios).mean())), by_model.median()

    def cells(key):
        return f"{means.loss[key]:.3f} ({medians.loss[key]:.3f})", f"{means.time[key]:.1f}"

    header = ["", "Two classes: loss", "time", "Multiclass: loss", "time"]
    return header, [
        [title, *cells((title, "binary")), *cells((title, "multiclass"))] for title in models
    ]


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("tables", type=Path, help="the folder of tables")
    parser.add_argument("--seeds", type=int, default=3)
    run_parts(parser, [suite_loss, suite_time, suite_tables, suite_paper])
