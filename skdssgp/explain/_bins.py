"""The bins of a scorecard's column: intervals of a number, or groups of categories."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._model.categories import spelling
from .._model.features import MAX_UNGROUPED, Column, Kind
from .._model.temporal import time_text
from .._preprocessing.thresholds import cuts_between
from .._utils.typing import Floats, Indices

_N_CANDIDATES = 48
# A split must lower the mean squared error of the points by this much. Rounding alone costs 1/12.
_MIN_GAIN = 0.04


class Bins(NamedTuple):
    """Some bins' labels and points, and the bin of each row."""

    labels: list[str]
    points: list[int]
    of_rows: Indices


def _refined(
    edges: set[float], values: Floats, points: Floats, kind: Kind, max_bins: int
) -> set[float]:
    """Return the edges, and the round ones that best follow the points where they slope."""
    order = values.argsort()
    values, sums = values[order], np.append(0, (points[order] - points.mean()).cumsum())

    def explained(own: set[float]) -> float:
        ends = np.array([0, *values.searchsorted(sorted(own), "right"), len(values)])
        return float(np.diff(sums[ends]) ** 2 @ (1 / np.maximum(np.diff(ends), 1))) / len(values)

    candidates = cuts_between(values[np.isfinite(values)], 0.0, 1.0, kind, _N_CANDIDATES)
    while candidates and len(edges) + 1 < max_bins:
        best = max((edges | {cut} for cut in candidates), key=explained)
        if explained(best) < explained(edges) + _MIN_GAIN:
            break
        edges = best
    return edges


def _interval(low: float, high: float, column: Column, open_edges: Mapping[float, float]) -> str:
    """Return an interval as ``pd.cut`` writes it. An open edge stands for the value just above."""
    if column.kind is Kind.BOOLEAN and (low < 0 <= high) != (low < 1 <= high):
        return str(low >= 0)

    def text(edge: float) -> str:
        edge = open_edges.get(edge, edge)
        is_time = column.kind.is_temporal and math.isfinite(edge)
        return time_text(edge, column.kind) if is_time else f"{edge:.12g}"

    opening, closing = "(["[low in open_edges], "])"[high in open_edges or high == math.inf]
    return f"{opening}{text(low)}, {text(high)}{closing}"


def numeric_bins(
    column: Column,
    cells: Floats,
    points_of: Callable[[Floats], Floats],
    steps: set[tuple[str, float]],
    max_bins: int,
) -> Bins:
    """Return intervals and then a bin for missing cells. ``steps`` are the model's comparisons."""
    open_edges = {math.nextafter(x, -math.inf): x for sign, x in steps if sign in ("<", ">=")}
    edges = {*open_edges, *(x for sign, x in steps if sign in (">", "<="))}
    values = cells[is_present := ~np.isnan(cells)]
    points = points_of(values)
    if len(values):
        edges = _refined(edges, values, points, column.kind, max_bins)
    ordered = np.array(sorted(edges))
    places = ordered.searchsorted(values)
    counts, sums = (np.bincount(places, own, len(edges) + 1) for own in (None, points))
    # A bin without rows gets the points of a value at its end.
    ends = points_of(np.append(ordered, np.nextafter(max(edges, default=0.0), math.inf)))
    whole = np.rint(np.where(counts, sums / np.maximum(counts, 1), ends)).astype(int)
    is_step = np.diff(whole) != 0
    bounds, of_rows = [-math.inf, *ordered[is_step].tolist(), math.inf], np.empty(len(cells), int)
    of_rows[is_present], of_rows[~is_present] = (
        ordered[is_step].searchsorted(values),
        len(bounds) - 1,
    )
    return Bins(
        [*(_interval(*pair, column, open_edges) for pair in pairwise(bounds)), "missing"],
        [*whole[np.append(True, is_step)].tolist(), round(points_of(np.array([np.nan]))[0])],
        of_rows,
    )


def category_bins(column: Column, cells: Floats, points_of: Callable[[Floats], Floats]) -> Bins:
    """Return groups of categories of equal points, then "other", which has unseen ones too."""
    categories = column.categories or ()
    *known, missing, unseen = points_of(np.array([*range(len(categories)), np.nan, -1])).tolist()
    groups: dict[int, list[int]] = {}
    for code in np.argsort(known, kind="stable").tolist():
        if known[code] != unseen or len(categories) <= MAX_UNGROUPED:
            groups.setdefault(round(known[code]), []).append(code)
    # The last two places are those of the codes -2 and -1.
    places = np.full(len(categories) + 2, len(groups))
    places[-2] += 1
    for place, codes in enumerate(groups.values()):
        places[codes] = place
    spelt = [repr(c) if isinstance(c, str) else spelling(c) for c in categories]
    return Bins(
        [
            *(", ".join(spelt[code] for code in codes) for codes in groups.values()),
            "other",
            "missing",
        ],
        [*groups, round(unseen), round(missing)],
        places[np.nan_to_num(cells, nan=-2).astype(np.intp)],
    )
