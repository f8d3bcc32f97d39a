"""Outcomes against predictions, in bands of rows by their prediction."""

from typing import NamedTuple

import numpy as np

from .._utils.typing import Floats

N_BANDS = 10


class Bands(NamedTuple):
    """Each band's weight, its mean prediction and its outcome, from the lowest predictions up."""

    weights: Floats
    predicted: Floats
    observed: Floats


def bands(predicted: Floats, y: Floats, weights: Floats, quantile: float | None = None) -> Bands:
    """Return bands of about equal weight, which keep equal predictions together.

    A band's outcome is its mean, or else the given ``quantile``.
    """
    levels = np.arange(1, N_BANDS) / N_BANDS
    edges = np.quantile(predicted, levels, weights=weights, method="inverted_cdf")
    places = np.unique_inverse(edges.searchsorted(predicted)).inverse_indices
    totals = np.bincount(places, weights).astype(float)
    means = np.bincount(places, weights * predicted) / totals
    observed = np.bincount(places, weights * y) / totals
    if quantile is not None:
        for k in range(len(totals)):
            rows = places == k
            observed[k] = np.quantile(
                y[rows], quantile, weights=weights[rows], method="inverted_cdf"
            )
    return Bands(totals, means, observed)
