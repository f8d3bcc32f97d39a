"""Large tables: five real ones against tuned LightGBM, and the loss as a generated one grows."""

import tempfile
import time
from itertools import combinations
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from common import command_line, run_parts, seconds
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from streams import N_THREADS, alone, loaded, peak, scan

from skdssgp import BoostedGPClassifier, BoostedGPRegressor

FILE_ROWS, N_NUMBERS, N_BINS = 1_000_000, 8, 8
LEVELS = {"region": 100, "shop": 3000}
QUIET = {"verbose": -1, "random_state": 0}


def stopped_early(model, X, y, is_regression):
    """Fit LightGBM on four fifths of the rows until the rest stop it, and return its loss there."""
    strata = None if is_regression else y
    A, B, a, b = train_test_split(X, y, test_size=0.2, random_state=0, stratify=strata)
    model.fit(
        A, a, eval_X=(B,), eval_y=(b,), callbacks=[lightgbm.early_stopping(50, verbose=False)]
    )
    return next(iter(model.best_score_["valid_0"].values()))


def tuned(kind, X, y, is_regression):
    """Return the best of three tree sizes at a low learning rate, stopped early and refitted."""
    sampling = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.7, "reg_lambda": 1}
    models = [
        kind(num_leaves=n, n_estimators=1500, learning_rate=0.04, n_jobs=1, **sampling, **QUIET)
        for n in (4, 12, 40)
    ]
    best = min(models, key=lambda model: stopped_early(model, X, y, is_regression))
    return best.set_params(n_estimators=best.best_iteration_).fit(X, y)


def compared(path, is_regression, n_seeds):
    """Return the rows, our loss and default LightGBM's, the times likewise, and our size.

    Losses and times are over tuned LightGBM's.
    """
    X = pd.read_parquet(path)
    y = X.pop("target").to_numpy()
    y = y if is_regression else np.unique(y, return_inverse=True)[1]
    folds = (KFold if is_regression else StratifiedKFold)(3, shuffle=True, random_state=0)
    train, test = next(folds.split(X, y))
    coded = X.astype({name: "category" for name in X if X[name].dtype.kind not in "biuf"})
    ours, theirs = BoostedGPClassifier, lightgbm.LGBMClassifier
    if is_regression:
        ours, theirs = BoostedGPRegressor, lightgbm.LGBMRegressor

    def measured(fit, table):
        start = time.process_time()
        model = fit(table.iloc[train], y[train])
        elapsed, rows = time.process_time() - start, table.iloc[test]
        if is_regression:
            loss = root_mean_squared_error(y[test], model.predict(rows))
        else:
            loss = log_loss(y[test], model.predict_proba(rows).clip(1e-6, 1 - 1e-6)[:, 1]) + 0.01
        return loss, elapsed, getattr(model, "n_instructions_", 1)

    ours().fit(X.iloc[:40_000], y[:40_000])  # loads the kernels
    unit = measured(lambda *data: tuned(theirs, *data, is_regression), coded)
    own = np.mean([measured(ours(random_state=seed).fit, X) for seed in range(n_seeds)], axis=0)
    default = np.divide(measured(theirs(n_jobs=1, **QUIET).fit, coded), unit)
    loss, elapsed, size = own / unit
    return len(train), loss, default[0], elapsed, default[1], size


def large_tables(arguments):
    index = pd.read_csv(arguments.tables / "index.csv")
    figures = [
        alone(compared, arguments.tables / f"{name}.parquet", task == "regression", arguments.seeds)
        for task, name in zip(index.task, index.name, strict=True)
    ]
    figures.append(np.exp(np.log(figures).mean(axis=0)))
    rows = [
        [name, f"{n_rows:,.0f}", *(f"{ratio:.3f}" for ratio in ratios), f"{size:,.0f}"]
        for name, (n_rows, *ratios, size) in zip(
            [*index.name, "Geometric mean"], figures, strict=True
        )
    ]
    header = ["", "Training rows", "Loss", "Default LightGBM's", "Fit time", "Default LightGBM's "]
    return [*header, "Instructions"], rows


def generate(number):
    """Return a file's table, and each row's true logit, which is a sum of 4,992 small effects.

    There is one for each category, a slope for each region, and one for each cell of a grid on
    each pair of the numeric columns.
    """
    rng, effects = np.random.default_rng(number), np.random.default_rng(0)
    x = rng.random((N_NUMBERS, FILE_ROWS), np.float32)
    bins, logit = (N_BINS * x).astype(np.uint8), np.full(FILE_ROWS, -1.0)
    for first, second in combinations(bins, 2):
        logit += effects.normal(0, 0.1, N_BINS**2)[first * N_BINS + second]
    columns = {f"x{k}": values for k, values in enumerate(x)}
    for name, n_levels in LEVELS.items():
        codes = (n_levels * rng.random(FILE_ROWS) ** 2).astype(int)
        logit += effects.normal(0, 0.4, n_levels)[codes]
        if name == "region":
            logit += effects.normal(0, 1, n_levels)[codes] * (x[0] - 0.5)
        columns[name] = pa.array([f"{name}-{k}" for k in range(n_levels)]).take(codes)
    return pa.table(columns | {"y": logit > rng.logistic(size=FILE_ROWS)}), logit


def files(folder, n_rows):
    """Return the paths of a table's files, and write those that are not there yet."""
    size = min(n_rows, FILE_ROWS)
    paths = [folder / f"effects-{size}-{k:03}.parquet" for k in range(1, n_rows // size + 1)]
    for number, path in enumerate(paths, start=1):
        if not path.exists():
            pq.write_table(generate(number)[0][:size], path, row_group_size=FILE_ROWS // 4)
    return list(map(str, paths))


def excess(model, convert):
    """Return by how many per cent the expected log loss on new rows is above the least possible."""
    table, logit = generate(0)
    truth, p = expit(logit), model.predict_proba(convert(pl.from_arrow(table).drop("y")))[:, 1]
    ours, least = (-np.mean(truth * np.log(q) + (1 - truth) * np.log1p(-q)) for q in (p, truth))
    return f"{100 * (ours / least - 1):.2f}"


def fit_ours(paths):
    model = loaded(BoostedGPClassifier)
    elapsed, memory = seconds(model.fit, pl.scan_parquet(paths), "y"), peak()
    return excess(model, lambda frame: frame), elapsed, memory


def fit_lightgbm(paths, stops_early):
    def coded(frame):
        codes = (pl.col(name).str.strip_prefix(f"{name}-").cast(pl.Float32) for name in LEVELS)
        return frame.lazy().with_columns(codes).collect(engine="streaming").to_numpy(order="c")

    start, table = time.perf_counter(), pl.scan_parquet(paths)
    X, y = coded(table.drop("y")), table.select("y").collect()["y"].to_numpy()
    options = {"categorical_column": [N_NUMBERS, N_NUMBERS + 1], "n_jobs": N_THREADS, **QUIET}
    if stops_early:
        model = lightgbm.LGBMClassifier(n_estimators=1500, num_leaves=40, **options)
        stopped_early(model, X, y, is_regression=False)
    else:
        model = lightgbm.LGBMClassifier(**options).fit(X, y)
    elapsed = time.perf_counter() - start
    return excess(model, coded), elapsed


def learning_curve(arguments):
    rows = []
    for n_rows in 10 ** np.arange(4, 9):
        if n_rows > arguments.rows:
            break
        paths = files(arguments.folder, n_rows)
        (ours, elapsed, memory), default = alone(fit_ours, paths), alone(fit_lightgbm, paths, False)
        long = alone(fit_lightgbm, paths, True) if n_rows <= arguments.peer_rows else None
        cells = (
            f"{each[0]} ({each[1] / default[1]:.1f})" if each else ""
            for each in ((ours, elapsed), long)
        )
        scans = f"{elapsed / alone(scan, paths):.0f}" if n_rows >= 10 * FILE_ROWS else ""
        rows.append([f"{n_rows:,}", *cells, f"{default[0]} (1)", memory, scans])
    peers = ["LightGBM, stopped early", "Default LightGBM"]
    return ["Rows", "BoostedGPClassifier", *peers, "Our peak memory", "Our time, in scans"], rows


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("tables", type=Path, help="folder of NAME.parquet, with an index.csv")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--peer-rows", type=int, default=10_000_000, help="for early stopping")
    with tempfile.TemporaryDirectory() as folder:
        parser.add_argument(
            "--folder", type=Path, default=Path(folder), help="to keep the files in"
        )
        run_parts(parser, [large_tables, learning_curve])
