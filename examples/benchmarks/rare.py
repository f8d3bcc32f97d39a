"""Rare events: the classifiers against tuned LightGBM, and what the subset strategy is worth."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    CLASSIFIERS,
    LOSS_FLOOR,
    Split,
    cpu_timed,
    default_lightgbm,
    fit_tuned_lightgbm,
    geometric_mean,
    held_out_loss,
    in_parallel,
    seeded,
    three_folds,
    with_categories,
)
from sklearn.base import BaseEstimator
from sklearn.metrics import log_loss

from skdssgp import DSSGPClassifier
from skdssgp.subsets import (
    BalancedBlockDSS,
    ClassBalancedSubset,
    DynamicSubset,
    HierarchicalDSS,
    RandomSubset,
)

N_SEEDS = 3
TABLES = "KDD'99", "Shuttle", "Census", "Late flights", "Held-up flights"
# All have subsets of the size that the default strategy has.
STRATEGIES = {
    "HierarchicalDSS": HierarchicalDSS(),
    "HierarchicalDSS, by age alone": HierarchicalDSS(difficulty_weight=0),
    "BalancedBlockDSS": BalancedBlockDSS(tol=0),
    "ClassBalancedSubset": ClassBalancedSubset(subset_size=512),
    "DynamicSubset": DynamicSubset(subset_size=512),
    "RandomSubset": RandomSubset(subset_size=512),
}


def read_events(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return a table, and which of its rows are events."""
    if name == "KDD'99":
        X = pd.read_csv(folder / "data" / "kdd99-train.csv.gz")
        return X.drop(columns=["label", "attack"]), X["label"].isin(["r2l", "u2r"])
    if name == "Shuttle":
        paths = [folder / "data" / f"shuttle-{part}.csv.gz" for part in ("train", "test")]
        X = pd.concat(map(pd.read_csv, paths))
        return X.drop(columns="label"), ~X["label"].isin([1, 4, 5])
    if name == "Census":
        X = pd.read_parquet(folder / "suite" / "large" / "census.parquet")
        return X.drop(columns=["capital_gains", "target"]), X["capital_gains"] > 10_000
    X = pd.read_parquet(folder / "suite" / "large" / "flights_delay.parquet")
    if name == "Late flights":
        return X.drop(columns=["dep_delay", "target"]), X["target"] > 180
    return X.drop(columns="target"), X["target"] - X["dep_delay"] > 60


@cache
def read_split(folder: Path, name: str) -> Split:
    X, is_event = read_events(folder, name)
    return three_folds(with_categories(X), is_event.to_numpy(int), stratify=True)[0]


def measure(fit: Callable, folder: Path, name: str) -> tuple[float, float]:
    """Return the test loss as a share of a constant model's, and the CPU seconds of the fit."""
    split = read_split(folder, name)
    model, seconds = cpu_timed(fit, split.X, split.y)
    constant_loss = log_loss(split.y_test, np.full(len(split.y_test), split.y.mean()))
    return held_out_loss(model, split) / constant_loss + LOSS_FLOOR, seconds


def measure_all(fits: list[Callable], folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the losses and the CPU seconds, each as an array by fit and table."""
    results = in_parallel(measure, [(fit, folder, name) for fit in fits for name in TABLES])
    losses, seconds = np.transpose(results)
    return losses.reshape(len(fits), -1), seconds.reshape(len(fits), -1)


def seeded_fits(model: BaseEstimator) -> list[Callable]:
    return [seeded(model, seed).fit for seed in range(N_SEEDS)]


def mean_with_error(ratios: np.ndarray) -> str:
    """Return the geometric mean of the seeds' ratios, and its standard error."""
    mean = geometric_mean(ratios)
    error = mean * np.log(ratios).std(ddof=1) / np.sqrt(len(ratios))
    return f"{mean:.3f} ± {error:.3f}"


def loss_cells(ratios: np.ndarray) -> list[str]:
    """Return a cell for each table and one for their mean, given ratios by seed and table."""
    columns = [*ratios.T, geometric_mean(ratios, axis=1)]
    return [mean_with_error(column) for column in columns]


def rare_events(folder: Path) -> pd.DataFrame:
    tuned_losses, _ = measure_all([fit_tuned_lightgbm], folder)
    _, default_seconds = measure_all([default_lightgbm().fit], folder)
    rows = []
    for kind in CLASSIFIERS:
        losses, seconds = measure_all(seeded_fits(kind()), folder)
        time = geometric_mean(seconds / default_seconds)
        rows.append([kind.__name__, *loss_cells(losses / tuned_losses), f"{time:.1f}"])
    return pd.DataFrame(rows, columns=["Model", *TABLES, "Geometric mean", "Time"])


def rare_strategies(folder: Path) -> pd.DataFrame:
    losses = {}
    for title, strategy in STRATEGIES.items():
        losses[title], _ = measure_all(seeded_fits(DSSGPClassifier(strategy=strategy)), folder)
    baseline = geometric_mean(losses["RandomSubset"], axis=0)
    rows = [[title, *loss_cells(own / baseline)] for title, own in losses.items()]
    return pd.DataFrame(rows, columns=["Strategy", *TABLES, "Geometric mean"])
