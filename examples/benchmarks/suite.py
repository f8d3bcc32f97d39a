"""The boosted models against LightGBM and other peers, on a folder of tables.

The folder has NAME.parquet with a column `target` for each row of index.csv (task, name), and the
peers' losses under the same protocol in peers.csv (task, table, model, loss).
"""

import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import command_line, lightgbm, run_parts, text_columns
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


@cache
def results(folder, n_seeds):
    """Return each model's loss over tuned LightGBM's, and our times over default LightGBM's."""
    peers, rows = pd.read_csv(folder / "peers.csv").set_index(["table", "model"]).loss, []
    for task, name in pd.read_csv(folder / "index.csv")[["task", "name"]].to_numpy():
        X = pd.read_parquet(folder / f"{name}.parquet")
        y, is_regression = X.pop("target").to_numpy(), task == "regression"
        y = y if is_regression else np.unique(y, return_inverse=True)[1]
        kind = BoostedGPRegressor if is_regression else BoostedGPClassifier
        peer = LGBMRegressor(n_jobs=1, verbose=-1) if is_regression else lightgbm()
        coded = X.astype(dict.fromkeys(text_columns(X), "category"))
        coded.columns = [f"c{k}" for k in range(X.shape[1])]
        kind(max_rounds=1).fit(X, y)  # compiles
        with threadpool_limits(1):
            unit = np.median([measure(peer, task, coded, y)[1] for _ in range(3)])
            ours = {
                title: np.mean(
                    [measure(kind(**own, random_state=s), task, X, y) for s in range(n_seeds)],
                    axis=0,
                )
                for title, own in VARIANTS.items()
            }
        theirs = {title: (peers.get((name, key), np.nan), np.nan) for key, title in PEERS.items()}
        floor = 0 if is_regression else 0.01
        for title, (loss, elapsed) in (ours | theirs).items():
            ratio = (loss + floor) / (peers[name, "lightgbm_tuned"] + floor)
            rows.append((task, name, title, ratio, elapsed / unit))
    return pd.DataFrame(rows, columns=["task", "table", "model", "loss", "time"])


def summary(arguments, column, form):
    table = results(arguments.tables, arguments.seeds).dropna(subset=column)
    logs = np.log(table[column]).groupby([table.model, table.task], sort=False).mean()
    means = np.exp(logs).unstack(sort=False).reindex(columns=list(TASKS))
    rows = [
        [title, *("" if np.isnan(x) else format(x, form) for x in own)]
        for title, own in means.iterrows()
    ]
    return ["", *TASKS.values()], rows


def suite_loss(arguments):
    return summary(arguments, "loss", ".3f")


def suite_time(arguments):
    return summary(arguments, "time", ".1f")


def suite_tables(arguments):
    table = results(arguments.tables, arguments.seeds).query("model == 'Defaults'")
    rows = [[r.table, TASKS[r.task], f"{r.loss:.2f}", f"{r.time:.1f}"] for r in table.itertuples()]
    return ["Table", "Task", "Loss", "Time"], rows


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("tables", type=Path, help="the folder of tables")
    parser.add_argument("--seeds", type=int, default=3)
    run_parts(parser, [suite_loss, suite_time, suite_tables])
