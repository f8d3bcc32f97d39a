"""The thresholds that a feature may be compared with, which are round in the column's units."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..._model.features import CategoryFeature, Kind, MissingFeature, NumericFeature
from ..._model.temporal import round_time
from ..._utils.decimals import roundest_within, shortest_between
from ..._utils.memory import rows_in_budget
from ..._utils.typing import Floats
from .problem import Problem

# The most thresholds of one feature.
MAX_CUTS = 255
# The most rows from which they are chosen.
_CUT_SAMPLE = 50_000
# Numbers that differ by a smaller share may be equal, or in another order, in float32.
_RESOLUTION = 1e-6


def cuts_between(
    values: Floats, centre: float, scale: float, kind: Kind | None, max_cuts: int
) -> list[float]:
    """Return the `_cuts` of a feature, scaled as it is."""
    return ((_cuts(values, centre, scale, kind, max_cuts) - centre) / scale).tolist()


def round_cuts(values: Floats, kind: Kind, max_cuts: int) -> list[float]:
    """Return the `_cuts` of a column in its own units, however large or small its values are."""
    if not len(values):
        return []
    centre = float(np.quantile(values, 0.5, method="lower"))
    # Halves cannot overflow.
    distances = np.abs(values[values != centre] / 2 - centre / 2)
    scale = 1.0
    if len(distances):
        scale = max(float(np.quantile(distances, 0.5, method="lower")), 1e-300)
    feature = replace(NumericFeature.unscaled(0, centre), centre=centre, scale=scale).unclipped()
    return _cuts(values.clip(feature.low, feature.high), centre, scale, kind, max_cuts).tolist()


def _cuts(values: Floats, centre: float, scale: float, kind: Kind | None, max_cuts: int) -> Floats:
    """Return round thresholds, spread evenly over both the distinct values and the rows.

    One may equal a value only if that is a whole number in a column of some ``kind``, since any
    other value may be rounded to either side of it, by float32 or by arithmetic.
    """
    distinct, counts = np.unique(values, return_counts=True)
    # Neighbours that float32 cannot tell apart have no threshold between them.
    scaled = (distinct - centre) / scale
    gaps = np.flatnonzero(np.diff(scaled) > _RESOLUTION * np.abs(scaled[1:]) + 1e-30)
    if not len(gaps):
        return np.empty(0)
    # Each threshold is the roundest number in a stretch of neighbouring gaps.
    stretches = np.arange(len(gaps))
    if len(gaps) > max_cuts:
        progress = counts.cumsum()[gaps] / len(values) + gaps / len(distinct)
        stretches = np.rint((progress - progress[0]) / np.ptp(progress) * (max_cuts - 1))
    firsts = np.flatnonzero(np.diff(stretches, prepend=-1))
    lasts = np.append(firsts[1:], len(gaps)) - 1
    cuts = _roundest(distinct[gaps[firsts]], distinct[gaps[lasts] + 1], kind)
    # A threshold that is too near one of the values around it moves between them.
    places = gaps[np.clip(distinct[gaps].searchsorted(cuts, "right") - 1, firsts, lasts)]
    below = distinct[places]
    above = distinct[places + 1]
    with np.errstate(over="ignore"):
        margin = _RESOLUTION * np.maximum(np.abs(cuts - centre), np.minimum(above - below, scale))
        is_tie = (cuts == below) & (cuts % 1 == 0) & (kind is not None)
        # A lone wide gap is better cut in its middle.
        is_tie &= (firsts < lasts) | (above - below <= 1) | (cuts == 0)
        is_clear = np.minimum(cuts - below, above - cuts) > margin
    for k in np.flatnonzero(~is_tie & ~is_clear).tolist():
        cuts[k] = _between(float(below[k]), float(above[k]), kind)
    return cuts


def _roundest(lows: Floats, highs: Floats, kind: Kind | None) -> Floats:
    """Return the roundest number, date or duration in each of some ranges."""
    if kind and kind.is_temporal:
        ranges = zip(lows.tolist(), highs.tolist(), strict=True)
        return np.array([_between(low, high, kind) for low, high in ranges])
    return roundest_within(lows, highs)


def _between(low: float, high: float, kind: Kind | None) -> float:
    """Return a round number, or a round date or duration, strictly between two."""
    is_time = kind and kind.is_temporal
    time = round_time(low / 2 + high / 2, high / 2 - low / 2) if is_time else None
    return shortest_between(low, high) if time is None else time


def candidate_thresholds(
    problem: Problem, rng: np.random.Generator, max_cuts: int = MAX_CUTS
) -> list[Floats]:
    """Return the thresholds that each feature may be compared with; at least one."""
    n_rows = min(_CUT_SAMPLE, rows_in_budget(len(problem.model_features), 1 / 4))
    columns = np.array([feature.column for feature in problem.model_features], np.int64)
    cells = problem.table.cells(problem.sample(n_rows, rng).rows, columns).T
    all_cuts = []
    for feature, column in zip(problem.model_features, cells, strict=True):
        match feature:
            case NumericFeature(k, fill, low, high, centre, scale):
                values = np.where(np.isnan(column), fill, column).clip(low, high)
                kind = problem.table.columns[k].kind
                cuts = cuts_between(values, centre, scale, kind=kind, max_cuts=max_cuts)
            case CategoryFeature(_, codes, missing, unseen):
                levels = sorted({*codes, *(value for value in (missing, unseen) if value)})
                cuts = [(a + b) / 2 for a, b in pairwise(levels)]
                cuts = cuts[:: len(levels) // (MAX_CUTS + 1) + 1]
            case MissingFeature():
                cuts = [0.5]
        all_cuts.append(np.array(cuts or [0.0]))
    return all_cuts
