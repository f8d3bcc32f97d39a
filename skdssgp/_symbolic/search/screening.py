"""A quick test of whether a target may follow a law at all."""

from itertools import islice

import numpy as np

from ..._utils.typing import Floats
from ..fitting.least_squares import TINY, FittingRows
from .subset_selection import MAX_DEGREE, forward_selection, monomials_of

_N_ROWS = 512
_MAX_MONOMIALS = 400
_MAX_SELECTED = 24


def unexplained_share(sample: FittingRows) -> float:
    """Return the share of the variance that some monomials for ``y`` or its logarithm leave.

    It is measured on rows that did not choose them, takes a few milliseconds and no kernel, and is
    small for nearly every smooth law.
    """
    x = sample.inputs[:, :_N_ROWS]
    y = sample.y[:_N_ROWS]
    weights = sample.weights[:_N_ROWS]
    factors = sorted([(k, 1) for k in range(len(x))] + [(k, -1) for k in sample.positive])
    monomials = [values for _, values in islice(monomials_of(factors, x), _MAX_MONOMIALS)]
    standard = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    powers = np.cumprod([standard] * MAX_DEGREE, axis=0).reshape(-1, len(y))
    columns = np.vstack([monomials, powers, np.log(x[sample.positive])])
    half = len(y) // 2

    def predicted(target: Floats, scales: Floats) -> Floats:
        fitted = columns[:, :half] * scales[:half]
        target = (target * scales)[:half]
        steps = islice(forward_selection(fitted, target), min(_MAX_SELECTED, half // 5))
        chosen = [k for k, _ in steps]
        norms = np.linalg.norm(fitted[chosen], axis=1)
        return np.linalg.lstsq(fitted[chosen].T / norms, target)[0] / norms @ columns[chosen]

    plain = sample.mean + predicted(y - sample.mean, weights**0.5)
    size = np.exp(predicted(np.log(np.abs(y) + TINY), y * weights**0.5))
    predictions = np.array([plain, size * np.sign(sample.mean), np.full(len(y), sample.mean)])
    *errors, variance = (predictions - y)[:, half:] ** 2 @ weights[half:]
    return float(np.fmin(*errors) / variance)
