"""Weighted statistics of a target, and of a sample."""

import math
from typing import Any

import numpy as np

from .sampling import subsample_indices
from .typing import Floats, Floats32


def mean_and_spread(y: Floats, weights: Floats32 | None) -> tuple[float, float]:
    """Return the weighted mean and standard deviation. The latter is 1 for a constant."""
    if y.min() == y.max():
        return float(y[0]), 1.0
    mean = float(np.average(y, weights=weights))
    # The deviations are scaled first, so that the squares of tiny ones do not vanish.
    reach = float(np.abs(y - mean).max())
    spread = reach * math.sqrt(np.average(((y - mean) / reach) ** 2, weights=weights))
    return mean, spread or reach


def winsorised(y: Floats) -> Floats:
    """Return the values, clipped at ten times their interdecile range from the median."""
    low, median, high = np.quantile(y[subsample_indices(len(y), 10_000)], [0.1, 0.5, 0.9])
    reach = 10 * (high - low)
    return y.clip(median - reach, median + reach) if high > low else y


def count_lower_bound(sampled: Floats, estimated: Floats, variance: Floats) -> Floats:
    """Return a lower bound on a count of rows that is estimated from a sample.

    It is the estimate less three standard errors, but no less than the count in the sample.
    """
    return np.maximum(sampled, estimated - 3 * np.sqrt(np.maximum(variance, 0)))


def chance_gain(n_tried: int) -> float:
    """Return about the largest score statistic among ``n_tried`` candidates that are all noise."""
    return 2 * math.log(n_tried + 1)


def ratios(numerators: Any, denominators: Any) -> Floats:
    """Return the ratios, with NaN where there is nothing to divide by."""
    return numerators / np.where(denominators, denominators, np.nan)
