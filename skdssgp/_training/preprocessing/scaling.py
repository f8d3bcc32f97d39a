"""Learning how to impute, clip, centre and scale a numeric column."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from ..._data import Table
from ..._model.features import NumericFeature
from ..._model.temporal import round_time
from ..._utils.decimals import shortest_between
from ..._utils.memory import chunks
from ..._utils.typing import Floats

# Sentinels are up to this many values at either end, which hold this share of the cells and lie
# this many times the interdecile range of the other values away from them.
_MAX_SENTINELS, _SENTINEL_SHARE, _SENTINEL_GAP = 3, 0.2, 20


def _round_scale(scale: float) -> float:
    """Return the nearest of 1, 2, 5, 10, 20 and so on, which keep short decimals short."""
    power, third = divmod(round(3 * math.log10(scale)), 3)
    return float(f"{(1, 2, 5)[third]}e{power}")


def numeric_feature(
    table: Table, column: int, values: Floats, low: float, high: float
) -> NumericFeature:
    """Return a column's feature, from a sample of its ``values`` and its whole range.

    The centre is the median, and the scale the upper quartile of the distances from it, so that
    outliers move neither. Both leave out sentinels, and are rounded to be short.
    """
    values = np.sort(values[~np.isnan(values)])
    if (ordinary := _without_sentinels(values)) is not values:
        low, high = _range_with_sentinels(table, column, values, ordinary, low, high)
        values = ordinary
    centre = float(values[len(values) // 2]) if len(values) else low
    # Halves cannot overflow. Leaving out the median's ties gives a mostly constant column a scale.
    distances = np.sort(np.abs(values[values != centre] / 2 - centre / 2))
    half = float(distances[len(distances) * 3 // 4]) if len(distances) else high / 2 - low / 2
    scale = _round_scale(min(max(2 * half, 1e-300), 1e300))
    if abs(centre) < 1e308:  # or rounding could overflow
        rounded = round_time(centre, scale / 10) if table.columns[column].kind.is_temporal else None
        if rounded is None:
            rounded = round(centre, 1 - math.floor(math.log10(scale)))
        centre = min(max(rounded, low), high)
    if (low, high) == (0, 1) and np.isin(values, (0, 1)).all():
        return NumericFeature(column, centre, 0.0, 1.0, 0.0, 1.0)
    return widened(NumericFeature(column, centre, centre, centre, centre, scale), low, high)


def _without_sentinels(values: Floats) -> Floats:
    """Return the sorted values less any sentinels: a few common values, far from all the others."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
    halves, edges = (values[starts] / 2).tolist(), [*starts.tolist(), len(values)]
    ordinary = values
    for n_low, n_high in sorted(product(range(_MAX_SENTINELS + 1), repeat=2), key=sum)[1:]:
        first, end = n_low, len(halves) - n_high
        if end - first < 2 or edges[end] - edges[first] > (1 - _SENTINEL_SHARE) * len(values):
            continue
        tenth = (end - first) // 10
        gap = _SENTINEL_GAP * (halves[end - 1 - tenth] - halves[first + tenth])
        if (not n_low or halves[first] - halves[first - 1] > gap) and (
            not n_high or halves[end] - halves[end - 1] > gap
        ):
            ordinary = values[edges[first] : edges[end]]
    return ordinary


def _range_with_sentinels(
    table: Table, column: int, values: Floats, ordinary: Floats, low: float, high: float
) -> tuple[float, float]:
    """Return a range that clips a lone sentinel to just beyond all the other values.

    It stays distinct there, and no longer swamps them. Several on one side would be merged, so
    those are not clipped.
    """
    least, most = float(ordinary[0]), float(ordinary[-1])
    for chunk in chunks(table.n_rows, 1):
        cells = table.cells(np.arange(chunk.start, chunk.stop), np.array([column]))
        least = cells.min(initial=least, where=cells > low).item()
        most = cells.max(initial=most, where=cells < high).item()
    margin = float(ordinary[-1]) / 2 - float(ordinary[0]) / 2
    if low == values[0] < ordinary[0] and low < least - 2 * margin < least:
        low = shortest_between(least - 2 * margin, least)
    if high == values[-1] > ordinary[-1] and high > most + 2 * margin > most:
        high = shortest_between(most, most + 2 * margin)
    return low, high


def widened(feature: NumericFeature, low: float, high: float) -> NumericFeature:
    """Return the feature with its clipping range widened to cover ``low`` and ``high``."""
    widest = feature.unclipped()
    low, high = min(feature.low, max(low, widest.low)), max(feature.high, min(high, widest.high))
    return replace(feature, low=low, high=high)


def uncentred(feature: NumericFeature, clip: bool) -> NumericFeature:
    """Return the feature with the column's own zero, as ratios and logarithms need it.

    It keeps the column's own unit too, unless its values are very large or small.
    """
    size = min(max(abs(feature.centre), feature.scale), 1e300)
    scale = 1.0 if 0.01 <= size <= 100 else 10.0 ** round(math.log10(size))
    plain = NumericFeature(feature.column, feature.fill, 0.0, 0.0, 0.0, scale).unclipped()
    if not clip:
        return plain
    return replace(plain, low=max(feature.low, plain.low), high=min(feature.high, plain.high))
