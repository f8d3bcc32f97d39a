"""What the parts share: reading data, the LightGBM baselines, timing and parallel runs."""

import time
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from lightgbm import LGBMClassifier, LGBMModel, LGBMRegressor, early_stopping
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    BoostedGPRegressor,
    CascadeGPClassifier,
    DSSGPClassifier,
    DSSGPRegressor,
)

N_CORES = 2
# This is added to a log loss, so that a table that is solved does not dominate a mean of ratios.
LOSS_FLOOR = 0.01
CLASSIFIERS = BoostedGPClassifier, DSSGPClassifier, BalancedBlockGPClassifier, CascadeGPClassifier
PAPER_TABLES = {
    "adult": "Adult",
    "census": "Census",
    "shuttle": "Shuttle",
    "kdd99": "KDD'99",
    "thyroid": "Thyroid",
}

# These warnings are expected on the benchmarks' tables, and would bury the results.
for message in (
    "The fitted model predicts only one class",
    "Rare categories count as unseen",
    "Column .* (has unseen categories|is text that looks like numbers)",
    "Bins whose width are too small",
):
    warnings.filterwarnings("ignore", message)


class Split(NamedTuple):
    """The training rows and the test rows of a table."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def text_columns(X: pd.DataFrame) -> list[str]:
    return [name for name in X if X[name].dtype.kind not in "biuf"]


def with_categories(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(text_columns(X), "category"))


def as_array(X: pd.DataFrame) -> np.ndarray:
    """Return a float32 array, with categories as integer codes."""
    codes = {name: X[name].factorize(sort=True)[0] for name in text_columns(X)}
    return np.ascontiguousarray(X.assign(**codes), np.float32)


def recoded(split: Split, recode: Callable) -> Split:
    """Recode the training and test rows together, so that a category has one code in both."""
    both = recode(pd.concat([split.X, split.X_test], ignore_index=True))
    n_train = len(split.y)
    return split._replace(X=both[:n_train], X_test=both[n_train:])


@cache
def read_paper_table(folder: Path, name: str) -> Split:
    """Return the complete rows of one of the paper's tables. An event is any unusual label."""

    def read(part: str) -> tuple[pd.DataFrame, pd.Series]:
        path = folder / "data" / f"{name}-{part}.csv.gz"
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
        frame = frame.drop(columns=["attack", "instance_weight"], errors="ignore").dropna()
        return frame.drop(columns="label"), frame["label"]

    X, labels = read("train")
    X_test, test_labels = read("test")
    usual = "normal" if name == "kdd99" else labels.mode()[0]
    return Split(X, labels.ne(usual).to_numpy(), X_test, test_labels.ne(usual).to_numpy())


def read_tasks(folder: Path) -> dict[str, str]:
    """Return the task of each table in a folder, by the table's name."""
    return pd.read_csv(folder / "index.csv", index_col="name")["task"].to_dict()


def read_table(folder: Path, name: str, task: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table's columns and its target, with classes as integer codes."""
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop("target").to_numpy()
    if task != "regression":
        y = np.unique(y, return_inverse=True)[1]
    return X, y


def three_folds(X: pd.DataFrame, y: np.ndarray, *, stratify: bool) -> list[Split]:
    splitter = StratifiedKFold if stratify else KFold
    folds = splitter(n_splits=3, shuffle=True, random_state=0).split(X, y)
    return [Split(X.iloc[train], y[train], X.iloc[test], y[test]) for train, test in folds]


def held_out_loss(model: BaseEstimator, split: Split) -> float:
    """Return the RMSE or the log loss on the test rows."""
    if is_regressor(model):
        return root_mean_squared_error(split.y_test, model.predict(split.X_test))
    probabilities = model.predict_proba(split.X_test).clip(1e-6)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return log_loss(split.y_test, probabilities, labels=model.classes_)


def loss_floor(task: str) -> float:
    return 0.0 if task == "regression" else LOSS_FLOOR


def default_lightgbm(task: str = "binary") -> LGBMModel:
    kind = LGBMRegressor if task == "regression" else LGBMClassifier
    return kind(n_jobs=1, verbose=-1, random_state=0)


def fit_until_stopped(model: LGBMModel, X: Any, y: np.ndarray) -> float:
    """Fit LightGBM on four fifths of the rows until the rest stop it, and return its loss there."""
    X_train, X_valid, y_train, y_valid = train_test_split(
        X, y, test_size=0.2, random_state=0, stratify=None if is_regressor(model) else y
    )
    stop = early_stopping(50, verbose=False)
    model.fit(X_train, y_train, eval_X=(X_valid,), eval_y=(y_valid,), callbacks=[stop])
    (loss,) = model.best_score_["valid_0"].values()
    return loss


def fit_tuned_lightgbm(X: pd.DataFrame, y: np.ndarray, task: str = "binary") -> LGBMModel:
    """Return the best of three tree sizes at a low learning rate, stopped early and refitted."""
    base = default_lightgbm(task).set_params(
        n_estimators=1500,
        learning_rate=0.04,
        subsample=0.8,
        subsample_freq=1,
        colsample_bytree=0.7,
        reg_lambda=1,
    )
    candidates = [clone(base).set_params(num_leaves=n_leaves) for n_leaves in (4, 12, 40)]
    best = min(candidates, key=lambda model: fit_until_stopped(model, X, y))
    return best.set_params(n_estimators=best.best_iteration_).fit(X, y)


def seeded(model: BaseEstimator, seed: int) -> BaseEstimator:
    return clone(model).set_params(random_state=seed)


def geometric_mean(values: ArrayLike, axis: int | None = None) -> Any:
    return np.exp(np.log(np.asarray(values)).mean(axis=axis))


def wall_seconds(function: Callable, *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def cpu_timed(function: Callable, *arguments: Any) -> tuple[Any, float]:
    """Return the result of a call, and its CPU seconds."""
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


@cache
def load_kernels() -> None:
    """Compile or load the kernels once in a process, so that no timed fit pays for it."""
    X = np.random.default_rng(0).normal(size=(1000, 6))
    # The first target is noise, on which the boosted model needs its evolver too.
    BoostedGPRegressor(random_state=0).fit(X[:, 1:], X[:, 0])
    DSSGPRegressor(max_rounds=1, random_state=0).fit(X[:, :2], X[:, 0] + X[:, 2] / 100)
    for kind in CLASSIFIERS:
        for y in X[:, 0] > 0, np.digitize(X[:, 0], [-1, 1]):
            kind(n_runs=1, random_state=0).fit(X, y).predict(X)


def _call_with_kernels(function: Callable, *arguments: Any) -> Any:
    load_kernels()
    return function(*arguments)


def in_parallel(function: Callable, jobs: Iterable[tuple]) -> list:
    """Call a function with each tuple of arguments, in processes of one thread each."""
    with parallel_config(backend="loky", inner_max_num_threads=1):
        calls = (delayed(_call_with_kernels)(function, *job) for job in jobs)
        return Parallel(n_jobs=N_CORES, batch_size=1)(calls)
