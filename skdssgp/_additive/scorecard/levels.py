"""Joining the fine bins of a column into levels, each of which gets points of its own."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._model.bins import Bins, Intervals, simplified
from ..._model.card import Characteristic
from ..._utils.typing import Floats, Indices
from .effects import BinnedEffect
from .segments import RunLimits, best_runs
from .shapes import are_extra


class Levels(NamedTuple):
    """The level of each of a column's fine bins and of each row, and each level's mean effect.

    The first ``n_ordered`` levels are intervals from the lowest up, or groups of categories in the
    order of their effects or their own. The others are special codes, other categories and missing
    cells. ``signs`` say whether the score must rise or fall from each ordered level to the next, or
    with 0 may do either. Bins that ``are_fixed`` stay as they are, whatever their points.
    """

    bins: Bins
    of_bins: Indices
    of_rows: Indices
    values: Floats
    n_ordered: int
    signs: Floats
    are_fixed: bool = False

    def characteristic(self, points: Indices) -> Characteristic:
        """Return the fewest bins that give the levels these points, with each code on its own."""
        bins = self.bins
        by_bin = points[self.of_bins]
        if isinstance(bins, Intervals):
            keys = np.where(self.of_bins < self.n_ordered, by_bin, points.max() + 1 + self.of_bins)
        else:
            bins, places = bins.naming_all()
            by_bin = keys = by_bin[places]
        if self.are_fixed:
            return Characteristic(bins, tuple(by_bin.tolist()))
        return Characteristic(*simplified(bins, by_bin, keys))


def row_totals(columns: Sequence[Levels], by_level: Sequence[NDArray[Any]], n_rows: int) -> Any:
    """Return each row's total of the points, or of the values, that its levels have."""
    by_row = (values[column.of_rows] for column, values in zip(columns, by_level, strict=True))
    return sum(by_row, np.zeros(n_rows, int))


def _means(groups: Indices, weighted_values: Floats, weights: Floats) -> Floats:
    """Return each group's weighted mean, which is 0 if it has no weight."""
    return np.bincount(groups, weighted_values) / np.maximum(np.bincount(groups, weights), 1e-300)


def _code_of_bins(effect: BinnedEffect, counts: Floats) -> Indices:
    """Return for each bin that of the special code which it goes with, or else -1.

    An empty stretch between two codes goes with the upper one, which saves a line of the card.
    """
    codes = [k for k in effect.bins.places(np.array(effect.codes, float)).tolist() if counts[k]]
    result = np.full(len(counts), -1)
    result[codes] = codes
    for low, high in pairwise(np.flatnonzero(counts).tolist()):
        if low in codes and high in codes:
            result[low + 1 : high] = high
    return result


def find_levels(
    effect: BinnedEffect,
    weights: Floats,
    counts: Floats,
    limits: RunLimits,
    are_fixed: bool = False,
) -> Levels:
    """Return the levels that follow an effect best, given the rows' weights and counts.

    If the bins ``are_fixed``, each ordered one is a level, unless it has no rows. A bin that is
    not ordered has a level of its own if it is a special code or has enough rows. If not, it joins
    the level whose effect is nearest.
    """
    bins = effect.bins
    weights = effect.totals(weights)
    counts = effect.totals(counts)
    codes = _code_of_bins(effect, counts)
    of_bins = np.full(len(bins), -1)
    is_extra = are_extra(bins)
    is_ordered = ~is_extra & (codes < 0)
    if are_fixed:
        of_bins[is_ordered] = np.maximum(np.cumsum(counts[is_ordered] > 0) - 1, 0)
    elif counts[is_ordered].sum() >= limits.min_count:
        of_bins[is_ordered] = best_runs(
            effect.values[is_ordered],
            weights[is_ordered],
            counts[is_ordered],
            limits,
            is_step=effect.ends_at_step[is_ordered][:-1],
        )
    n_ordered = int(of_bins.max()) + 1
    for place in np.unique(codes[codes >= 0]):
        of_bins[codes == place] = of_bins.max() + 1
    for place in np.flatnonzero(is_extra & (counts >= limits.min_count)):
        of_bins[place] = of_bins.max() + 1
    if of_bins.max() < 0:
        of_bins[:] = 0
    has_level = of_bins >= 0
    values = _means(of_bins[has_level], (weights * effect.values)[has_level], weights[has_level])
    # A special code's points are for that code alone, if there are any others.
    hosts = values[: n_ordered or None]
    of_bins[~has_level] = np.abs(effect.values[~has_level, None] - hosts).argmin(axis=1)
    signs = np.sign(np.diff(values[:n_ordered]))
    return Levels(
        bins=bins,
        of_bins=of_bins,
        of_rows=of_bins[effect.places],
        values=values,
        n_ordered=n_ordered,
        signs=signs,
        are_fixed=are_fixed,
    )


def cut_slopes(effect: BinnedEffect, weights: Floats, limits: RunLimits) -> Floats:
    """Return each fine bin's value once the slopes between an effect's steps are cut into runs.

    The price of a cut is in mean squared error.
    """
    if not isinstance(effect.bins, Intervals):
        return effect.values
    values = effect.values[:-1]
    shares = effect.totals(weights / weights.sum())[:-1]
    counts = effect.totals(np.ones(len(weights)))[:-1]
    runs = best_runs(values, shares, counts, limits, effect.ends_at_step[:-2], cuts_steps=True)
    # A run without rows gets the value at its end, and a flat one stays exactly flat.
    lasts = values[runs.searchsorted(runs, "right") - 1]
    excess = _means(runs, shares * (values - lasts), shares)
    return np.append(lasts + excess[runs], effect.values[-1])
