"""Learning how to impute, clip, centre and scale a numeric column."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from ..._model.features import Kind, NumericFeature
from ..._model.temporal import round_time, round_unit
from ..._utils.decimals import coarsely_rounded
from ..._utils.typing import Floats

# A sentinel is a code such as -999. Each end of a column's range may have this many.
_MAX_SENTINELS = 3
# Together they hold at least this share of the cells.
_SENTINEL_SHARE = 0.2
# They lie more than this many times the interdecile range of the other values away from those.
_SENTINEL_GAP = 20


def _round_scale(scale: float) -> float:
    """Return the nearest of 1, 2, 5, 10, 20 and so on, which keep short decimals short."""
    power, third = divmod(round(3 * math.log10(scale)), 3)
    return float(f"{(1, 2, 5)[third]}e{power}")


def round_range(low: float, high: float, kind: Kind) -> tuple[float, float]:
    """Return a range that is a little wider, whose ends are round numbers and no row's cells."""
    width = high - low
    unit = round_unit(width / 10) if kind.is_temporal else None
    if unit:
        return float(math.floor(low / unit) * unit), float(math.ceil(high / unit) * unit)
    least = float(coarsely_rounded(low, width, np.floor))
    most = float(coarsely_rounded(high, width, np.ceil))
    return min(least, low), max(most, high)


def numeric_feature(
    column: int, kind: Kind, values: Floats, low: float, high: float
) -> NumericFeature:
    """Return a column's feature, from a sample of its ``values`` and its whole range.

    The centre is the median, and the scale the upper quartile of the distances from it, so that
    outliers move neither. Both leave out sentinels, and are rounded to be short.
    """
    low, high = round_range(low, high, kind)
    values = _without_sentinels(np.sort(values[~np.isnan(values)]))
    centre = float(values[len(values) // 2]) if len(values) else low
    # Halves cannot overflow. Leaving out the median's ties gives a mostly constant column a scale.
    distances = np.sort(np.abs(values[values != centre] / 2 - centre / 2))
    half = float(distances[len(distances) * 3 // 4]) if len(distances) else high / 2 - low / 2
    scale = _round_scale(min(max(2 * half, 1e-300), 1e300))
    if abs(centre) < 1e308:  # or rounding could overflow
        rounded = round_time(centre, scale / 10) if kind.is_temporal else None
        if rounded is None:
            rounded = round(centre, 1 - math.floor(math.log10(scale)))
        centre = min(max(rounded, low), high)
    if (low, high) == (0, 1) and np.isin(values, (0, 1)).all():
        return NumericFeature(column, fill=centre, low=0.0, high=1.0, centre=0.0, scale=1.0)
    point = NumericFeature(column, fill=centre, low=centre, high=centre, centre=centre, scale=scale)
    return widened(point, low, high)


def _without_sentinels(values: Floats) -> Floats:
    """Return the sorted values less any sentinels: a few common values, far from all the others."""
    distinct, starts = np.unique(values, return_index=True)
    halves = (distinct / 2).tolist()
    edges = [*starts.tolist(), len(values)]
    ordinary = values
    # The choice that drops the most distinct values comes last, and so wins.
    for n_low, n_high in sorted(product(range(_MAX_SENTINELS + 1), repeat=2), key=sum)[1:]:
        end = len(halves) - n_high
        if end - n_low < 2 or edges[end] - edges[n_low] > (1 - _SENTINEL_SHARE) * len(values):
            continue
        tenth = (end - n_low) // 10
        gap = _SENTINEL_GAP * (halves[end - 1 - tenth] - halves[n_low + tenth])
        is_far_below = not n_low or halves[n_low] - halves[n_low - 1] > gap
        is_far_above = not n_high or halves[end] - halves[end - 1] > gap
        if is_far_below and is_far_above:
            ordinary = values[edges[n_low] : edges[end]]
    return ordinary


def widened(feature: NumericFeature, low: float, high: float) -> NumericFeature:
    """Return the feature with its clipping range widened to cover ``low`` and ``high``."""
    widest = feature.unclipped()
    low = min(feature.low, max(low, widest.low))
    high = max(feature.high, min(high, widest.high))
    return replace(feature, low=low, high=high)


def uncentred(feature: NumericFeature, clip: bool) -> NumericFeature:
    """Return the feature with the column's own zero, as ratios and logarithms need it.

    It keeps the column's own unit too, unless its values are very large or small.
    """
    size = min(max(abs(feature.centre), feature.scale), 1e300)
    scale = 1.0 if 0.01 <= size <= 100 else 10.0 ** round(math.log10(size))
    plain = replace(feature, centre=0.0, scale=scale).unclipped()
    if not clip:
        return plain
    return replace(plain, low=max(feature.low, plain.low), high=min(feature.high, plain.high))
