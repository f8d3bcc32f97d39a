"""New points for the bins of a card, shrunk towards the old ones."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..._data import Table
from ..._glm.rows import Rows
from ..._glm.updating import weight_changes
from ..._model.bins import Bins
from ..._model.card import Card
from ..._model.model import Model
from ..._model.state import CardState
from ..._utils.typing import Floats, Indices
from ..refitting import Refit, working_rows
from .effects import column_cells
from .levels import Levels, row_totals
from .shapes import are_ordinary, step_signs
from .trainer import card_state
from .weighting import Steps, best_intercept

# The steps of the bisection that decides which points are rounded up.
_N_HALVINGS = 30


def _levels(bins: Bins, values: Floats, counts: Floats, model: Model, table: Table) -> Levels:
    """Return a column's levels on some rows, given its bins' log-odds and training weights.

    A bin that was too small for points of its own goes on sharing those of another, its host. So do
    the intervals on either side of a special code.
    """
    is_ordinary = are_ordinary(bins, model)
    hosts = np.arange(len(bins))
    is_large = counts >= model.constraints.min_support
    is_large |= is_ordinary & (counts > 0)
    is_large[bins.places(np.array(model.constraints.codes_of(bins.column), float))] = True
    for place in np.flatnonzero(~is_large):
        options = np.flatnonzero(is_large & (values == values[place]))
        if len(options):
            hosts[place] = options[np.abs(options - place).argmin()]
    for low, high in pairwise(np.flatnonzero(is_ordinary & is_large)):
        if values[low] == values[high] and not is_ordinary[low:high].all():
            hosts[hosts == high] = hosts[low]
    distinct = np.unique(hosts)
    ordered = distinct[is_ordinary[distinct]]
    level_hosts = np.concatenate([ordered, distinct[~is_ordinary[distinct]]])
    of_bins = (hosts[:, None] == level_hosts).argmax(axis=1)
    return Levels(
        bins=bins,
        of_bins=of_bins,
        of_rows=of_bins[bins.places(column_cells(table, bins.column))],
        values=values[level_hosts],
        n_ordered=len(ordered),
        signs=step_signs(bins, ordered, model),
    )


def _new_values(columns: Sequence[Levels], rows: Rows, prior_rows: float | None) -> list[Floats]:
    """Return the new log-odds of each column's levels, but for a constant."""
    steps = Steps(columns)
    pairs = zip(steps.bases, columns, strict=True)
    solutions = [np.linalg.lstsq(basis.T, c.values - c.values[0])[0] for basis, c in pairs]
    old = np.concatenate(solutions).round(12)
    # A turn may lie inside a bin, which is then free to stay on either side of it.
    signs = np.where(steps.signs * old >= 0, steps.signs, 0)
    (new,) = old + weight_changes(rows, steps.outputs, old[None], signs, prior_rows=prior_rows)
    return [c.values[0] + rises for c, rises in zip(columns, steps.values(new), strict=True)]


def _by_bin(columns: Sequence[Levels], points: Sequence[Indices]) -> list[Indices]:
    return [by_level[c.of_bins] for c, by_level in zip(columns, points, strict=True)]


def _on_same_scale(card: Card, columns: Sequence[Levels], values: list[Floats], rows: Rows) -> Card:
    """Return the card whose points are the values, rounded up or down to match the events."""
    shift = best_intercept(rows, card.intercept + row_totals(columns, values, len(rows)))
    exact = [(by_level + shift / len(columns)) / card.slope for by_level in values]
    # The columns take turns in rounding up, so that the total rises in small steps.
    leads = ((np.arange(len(columns)) + 0.5) / len(columns) - 0.5) / 2

    def rounded(lift: float) -> list[Indices]:
        pairs = zip(exact, leads, strict=True)
        return [np.rint(by_level + lead + lift).astype(np.int64) for by_level, lead in pairs]

    def excess(lift: float) -> float:
        """Return by how many points the rounded totals are too high."""
        scores = card.intercept + card.slope * row_totals(columns, rounded(lift), len(rows))
        return -best_intercept(rows, scores) / card.slope

    low, high = -1.0, 1.0
    for _ in range(_N_HALVINGS):
        middle = (low + high) / 2
        if excess(middle) < 0:
            low = middle
        else:
            high = middle
    lift = min(0.0, low, high, key=lambda option: abs(excess(option)))
    return card.with_points(_by_bin(columns, rounded(lift)))


def _bedside(
    card: Card, columns: Sequence[Levels], values: list[Floats], rows: Rows, max_points: int
) -> Card:
    """Return the card whose points are the values from 0 to ``max_points``, on a new scale."""
    old = row_totals(columns, [column.values for column in columns], len(rows))
    new = row_totals(columns, values, len(rows))
    variance, covariance = np.cov(old, new, aweights=rows.weights, bias=True)[0]
    slope = card.slope
    if variance * covariance > 0:
        slope *= float(covariance / variance)
    exact = [(by_level - by_level.min()) / slope for by_level in values]
    points = [np.rint(by_level).clip(0, max_points).astype(int) for by_level in exact]
    intercept = best_intercept(rows, slope * row_totals(columns, points, len(rows)))
    return replace(card, intercept=intercept, slope=slope).with_points(_by_bin(columns, points))


def refitted_card(state: CardState, refit: Refit, max_points: int | None) -> CardState:
    """Return the state of a card with the same bins, and with points that suit the new rows."""
    model = state.model.for_event("A scorecard")
    data = refit.data
    card = model.card
    assert card
    of_event = refit._replace(data=replace(data, y=(data.y == state.model.event).view(np.uint8)))
    rows = working_rows(model, of_event, len(state.counts))
    table = data.table.take(rows.indices)
    counts = card.by_column(np.array(state.counts))
    columns = [
        _levels(bins, card.slope * np.array(points), bin_counts, model=model, table=table)
        for (bins, points), bin_counts in zip(card.characteristics, counts, strict=True)
    ]
    values = _new_values(columns, rows, refit.prior_rows)
    if max_points and card.slope > 0:
        card = _bedside(card, columns, values, rows, max_points=max_points)
    else:
        card = _on_same_scale(card, columns, values, rows)
    model = model.with_card(card)
    return card_state(state, model if state.model.event else model.mirrored(), data, refit.whole)
