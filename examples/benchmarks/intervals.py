"""How often the confidence intervals of `skdssgp.monitor` hold the true value."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_parallel
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from skdssgp import BoostedGPClassifier, monitor

N_SAMPLES = 1000
ROWS_PER_EVENT = 100
METRICS = [
    "roc_auc",
    "average_precision",
    "log_loss",
    "observed_over_expected",
    "precision",
    "recall",
]


def payments(n_rows: int, seed: int) -> pd.DataFrame:
    """Return three normal columns and a label, of which about 1% are events."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    logit = 1.4 * table["a"] + table["b"] + table["c"] / 2 - 6
    return table.assign(fraud=rng.binomial(1, expit(logit)))


def fit_model(terms: list[str]) -> FixedThresholdClassifier:
    model = BoostedGPClassifier(terms=terms, max_rounds=0, random_state=0)
    model.fit(payments(100_000, seed=0), "fraud")
    return FixedThresholdClassifier(FrozenEstimator(model), threshold=0.1)


def coverage_row(function: Callable, models: list, n_events: int) -> dict:
    """Return by metric the share of samples whose interval holds the value of their population."""
    sample_rows = ROWS_PER_EVENT * n_events
    population = payments(N_SAMPLES * sample_rows, seed=1)
    whole = pd.DataFrame(function(*models, population, "fraud"))
    samples = function(*models, population, "fraud", by=population.index // sample_rows)
    samples = pd.DataFrame(samples).dropna()
    truth = samples["metric"].map(whole.set_index("metric")["value"])
    shares = truth.between(samples["low"], samples["high"]).groupby(samples["metric"]).mean()
    cells = {metric: f"{shares[metric]:.1%}" for metric in METRICS}
    return {"Function": function.__name__, "Events": n_events, **cells}


def coverage(folder: Path) -> pd.DataFrame:
    old = fit_model(["a", "b"])
    new = fit_model(["a", "b", "c"])
    calls = [(monitor.performance, [new]), (monitor.compare, [old, new])]
    jobs = [
        (function, models, n_events) for function, models in calls for n_events in (10, 30, 100)
    ]
    return pd.DataFrame(in_parallel(coverage_row, jobs))
