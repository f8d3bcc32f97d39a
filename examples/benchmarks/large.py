"""Large tables: five real ones against tuned LightGBM, and the loss as a generated one grows."""

import tempfile
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from common import (
    N_CORES,
    cpu_timed,
    default_lightgbm,
    fit_tuned_lightgbm,
    fit_until_stopped,
    geometric_mean,
    held_out_loss,
    in_parallel,
    loss_floor,
    read_table,
    read_tasks,
    three_folds,
    wall_seconds,
    with_categories,
)
from parquet import loss_over_truth, write_file

from skdssgp import BoostedGPClassifier, BoostedGPRegressor

N_SEEDS = 2
CURVE_ROWS = 10_000, 100_000, 1_000_000, 10_000_000
FILE_ROWS = 1_000_000
TEST_ROWS = 200_000
N_NUMERIC = 8
N_BINS = 8
N_CATEGORIES = {"region": 100, "shop": 3000}


def measure(folder: Path, name: str, task: str, model: str, seed: int) -> dict:
    """Return the figures of one fit of the model "ours", or of "tuned" or "default" LightGBM."""
    X, y = read_table(folder, name, task)
    if model == "ours":
        kind = BoostedGPRegressor if task == "regression" else BoostedGPClassifier
        fit = kind(random_state=seed).fit
    else:
        X = with_categories(X)
        tune = partial(fit_tuned_lightgbm, task=task)
        fit = tune if model == "tuned" else default_lightgbm(task).fit
    split = three_folds(X, y, stratify=task != "regression")[0]
    fitted, seconds = cpu_timed(fit, split.X, split.y)
    return {
        "model": model,
        "table": name,
        "rows": len(split.y),
        "loss": held_out_loss(fitted, split) + loss_floor(task),
        "seconds": seconds,
        "size": fitted.n_instructions_ if model == "ours" else np.nan,
    }


def large_tables(folder: Path) -> pd.DataFrame:
    folder = folder / "suite" / "large"
    tasks = read_tasks(folder)
    fits = [("tuned", 0), ("default", 0)] + [("ours", seed) for seed in range(N_SEEDS)]
    jobs = [
        (folder, name, task, model, seed) for model, seed in fits for name, task in tasks.items()
    ]
    results = pd.DataFrame(in_parallel(measure, jobs))
    means = results.groupby(["model", "table"]).mean()
    ours = means.loc["ours"]
    tuned = means.loc["tuned"]
    default = means.loc["default"]
    table = pd.DataFrame(
        {
            "Training rows": ours["rows"],
            "Our loss": ours["loss"] / tuned["loss"],
            "Default LightGBM's loss": default["loss"] / tuned["loss"],
            "Our time": ours["seconds"] / tuned["seconds"],
            "Default LightGBM's time": default["seconds"] / tuned["seconds"],
            "Instructions": ours["size"],
        },
        index=list(tasks),
    )
    table.loc["Geometric mean"] = geometric_mean(table, axis=0)
    for name in table:
        form = "{:,.0f}" if name in ("Training rows", "Instructions") else "{:.3f}"
        table[name] = table[name].map(form.format)
    return table.reset_index(names="Table")


def generate(seed: int, n_rows: int) -> tuple[pa.Table, np.ndarray]:
    """Return a table, and each row's true logit, which is a sum of 4,992 small effects.

    There is one for each category, a slope for each region, and one for each cell of a grid on
    each pair of the numeric columns.
    """
    rng = np.random.default_rng(seed)
    # The effects have a fixed seed, so that all files follow the same law.
    effects = np.random.default_rng(0)
    x = rng.random((N_NUMERIC, n_rows), np.float32)
    bins = (N_BINS * x).astype(np.uint8)
    logit = np.full(n_rows, -1.0)
    for first, second in combinations(bins, 2):
        logit += effects.normal(0, 0.1, N_BINS**2)[first * N_BINS + second]
    columns = {f"x{k}": values for k, values in enumerate(x)}
    for name, n_categories in N_CATEGORIES.items():
        codes = (n_categories * rng.random(n_rows) ** 2).astype(int)
        logit += effects.normal(0, 0.4, n_categories)[codes]
        if name == "region":
            logit += effects.normal(0, 1, n_categories)[codes] * (x[0] - 0.5)
        columns[name] = pa.array([f"{name}-{k}" for k in range(n_categories)]).take(codes)
    columns["y"] = logit > rng.logistic(size=n_rows)
    return pa.table(columns), logit


def with_codes(frame: pl.DataFrame | pl.LazyFrame) -> np.ndarray:
    codes = [pl.col(name).str.strip_prefix(f"{name}-").cast(pl.Float32) for name in N_CATEGORIES]
    return frame.lazy().with_columns(codes).collect(engine="streaming").to_numpy(order="c")


def fit_ours(paths: list[str], X_test: pl.DataFrame) -> tuple[np.ndarray, float]:
    """Return the probabilities of the test rows, and the seconds to read and fit."""
    model = BoostedGPClassifier(n_jobs=N_CORES, random_state=0)
    seconds = wall_seconds(model.fit, pl.scan_parquet(paths), "y")
    return model.predict_proba(X_test)[:, 1], seconds


def fit_lightgbm(
    paths: list[str], X_test: pl.DataFrame, *, stop_early: bool
) -> tuple[np.ndarray, float]:
    """Return the probabilities of the test rows, and the seconds to read and fit."""
    start = time.perf_counter()
    table = pl.scan_parquet(paths)
    X = with_codes(table.drop("y"))
    y = table.select("y").collect()["y"].to_numpy()
    model = default_lightgbm()
    model.set_params(n_jobs=N_CORES, categorical_column=[N_NUMERIC, N_NUMERIC + 1])
    if stop_early:
        fit_until_stopped(model.set_params(n_estimators=1500, num_leaves=40), X, y)
    else:
        model.fit(X, y)
    seconds = time.perf_counter() - start
    return model.predict_proba(with_codes(X_test))[:, 1], seconds


def learning_curve(folder: Path) -> pd.DataFrame:
    test_table, logit = generate(seed=0, n_rows=TEST_ROWS)
    X_test = pl.from_arrow(test_table).drop("y")
    rows = []
    for n_rows in CURVE_ROWS:
        file_rows = min(n_rows, FILE_ROWS)
        with tempfile.TemporaryDirectory() as scratch:
            seeds = range(1, n_rows // file_rows + 1)
            paths = [write_file(generate, seed, file_rows, scratch) for seed in seeds]
            results = {
                "BoostedGPClassifier": fit_ours(paths, X_test),
                "LightGBM, stopped early": fit_lightgbm(paths, X_test, stop_early=True),
                "Default LightGBM": fit_lightgbm(paths, X_test, stop_early=False),
            }
        _, default_seconds = results["Default LightGBM"]
        row = {"Rows": f"{n_rows:,}"}
        for title, (probabilities, seconds) in results.items():
            excess = 100 * (loss_over_truth(probabilities, logit) - 1)
            row[title] = f"{excess:.2f} ({seconds / default_seconds:.1f})"
        rows.append(row)
    return pd.DataFrame(rows)
