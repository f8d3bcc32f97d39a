"""Weighted statistics of a target, and of a sample."""

import math
from typing import Any

import numpy as np

from .sampling import subsample_indices
from .typing import Floats, Floats32


def mean_and_spread(y: Floats, weights: Floats32 | None) -> tuple[float, float]:
    """Return the weighted mean and standard deviation; 1 for that of a constant."""
    mean = float(np.average(y, weights=weights))
    # Scaled first, so that the squares of tiny values do not vanish.
    reach = float(np.abs(y - mean).max())
    if y.min() == y.max():
        return float(y[0]), 1.0
    return mean, reach * math.sqrt(np.average(((y - mean) / reach) ** 2, weights=weights)) or reach


def winsorised(y: Floats) -> Floats:
    """Return the values, clipped at ten times their interdecile range from the median."""
    low, median, high = np.quantile(y[subsample_indices(len(y), 10_000)], [0.1, 0.5, 0.9])
    return y.clip(median - 10 * (high - low), median + 10 * (high - low)) if high > low else y


def least_rows(sampled: Floats, estimated: Floats, variance: Floats) -> Floats:
    """Return a bound on a count of rows: its estimate less three standard errors, or those seen."""
    return np.maximum(sampled, estimated - 3 * np.sqrt(np.maximum(variance, 0)))


def chance_gain(n_tried: int) -> float:
    """Return about the largest of so many score statistics, if all their candidates are noise."""
    return 2 * math.log(n_tried + 1)


def ratios(numerators: Any, denominators: Any) -> Floats:
    """Return the ratios, with NaN where there is nothing to divide by."""
    return numerators / np.where(denominators, denominators, np.nan)
