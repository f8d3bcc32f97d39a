"""Learning how to impute, clip, centre and scale a numeric column."""

import math
from dataclasses import replace

import numpy as np

from .._model.features import NumericFeature
from .._utils.typing import Floats

# Scaled values are clipped here, so that a product of three still fits in float32.
_MAX_SCALED = 1e12


def _round_scale(scale: float) -> float:
    """Return the nearest of 1, 2, 5, 10, 20 and so on, which keep short decimals short."""
    power, third = divmod(round(3 * math.log10(scale)), 3)
    return float(f"{(1, 2, 5)[third]}e{power}")


def numeric_feature(column: int, values: Floats, low: float, high: float) -> NumericFeature:
    """Return a column's feature, from a sample of its ``values`` and its whole range.

    The centre is the median, and the scale the upper quartile of the distances from it, so that
    outliers move neither. Both are rounded to short decimals.
    """
    values = np.sort(values[~np.isnan(values)])
    centre = float(values[len(values) // 2]) if len(values) else low
    # Halves cannot overflow. Leaving out the median's ties gives a mostly constant column a scale.
    distances = np.sort(np.abs(values[values != centre] / 2 - centre / 2))
    half = float(distances[len(distances) * 3 // 4]) if len(distances) else high / 2 - low / 2
    scale = _round_scale(min(max(2 * half, 1e-300), 1e300))
    if abs(centre) < 1e308:  # or rounding could overflow
        centre = min(max(round(centre, 1 - math.floor(math.log10(scale))), low), high)
    if (low, high) == (0, 1) and np.isin(values, (0, 1)).all():
        return NumericFeature(column, centre, 0.0, 1.0, 0.0, 1.0)
    return widened(NumericFeature(column, centre, centre, centre, centre, scale), low, high)


def widened(feature: NumericFeature, low: float, high: float) -> NumericFeature:
    """Return the feature with its clipping range widened to cover ``low`` and ``high``."""
    reach = min(_MAX_SCALED * feature.scale, 8e307)
    return replace(
        feature,
        low=min(feature.low, max(low, feature.centre - reach)),
        high=max(feature.high, min(high, feature.centre + reach)),
    )
