"""New points for the bins of a card, shrunk towards the old ones."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..._data import Table
from ..._glm.rows import Rows
from ..._glm.updating import weight_changes
from ..._model.card import Card, Characteristic
from ..._model.model import Model
from ..._model.state import CardState
from ..._utils.typing import Floats, Indices
from ..refitting import Refit, working_rows
from .levels import Levels
from .shapes import are_ordinary, step_signs
from .trainer import card_state
from .weighting import step_basis

_N_HALVINGS = 30


def _levels(c: Characteristic, counts: Floats, model: Model, table: Table) -> Levels:
    """Return a column's levels on some rows, given its bins' training weights.

    A bin that was too small for points of its own goes on sharing those of another. So do the
    intervals on either side of a special code.
    """
    points = np.array(c.points)
    is_ordinary = are_ordinary(c.bins, model)
    hosts = np.arange(len(points))
    is_large = counts >= model.constraints.min_support
    is_large |= is_ordinary & (counts > 0)
    is_large[c.bins.places(np.array(model.constraints.codes_of(c.bins.column), float))] = True
    for place in np.flatnonzero(~is_large).tolist():
        if len(options := np.flatnonzero(is_large & (points == points[place]))):
            hosts[place] = options[np.abs(options - place).argmin()]
    for low, high in pairwise(np.flatnonzero(is_ordinary & is_large).tolist()):
        if points[low] == points[high] and not is_ordinary[low:high].all():
            hosts[hosts == high] = hosts[low]
    own = np.unique(hosts)
    ordered = own[is_ordinary[own]]
    firsts = np.concatenate([ordered, own[~is_ordinary[own]]])
    of_bins = (hosts[:, None] == firsts).argmax(axis=1)
    cells = table.cells(np.arange(table.n_rows), np.array([c.bins.column]))[:, 0]
    signs = step_signs(c.bins, ordered, model)
    slope = model.card.slope if model.card else 0.0
    values = slope * points[firsts]
    return Levels(c.bins, of_bins, of_bins[c.bins.places(cells)], values, len(ordered), signs)


def _new_values(columns: Sequence[Levels], rows: Rows, prior_rows: float | None) -> list[Floats]:
    """Return the new log-odds of each column's levels, but for a constant."""
    bases, signs = zip(*map(step_basis, columns), strict=True)
    pairs = list(zip(bases, columns, strict=True))
    steps = [np.linalg.lstsq(basis.T, c.values - c.values[0])[0].round(12) for basis, c in pairs]
    outputs = np.vstack([basis.astype(np.float32)[:, c.of_rows] for basis, c in pairs])
    old = np.concatenate(steps)
    # A turn may lie inside a bin, which is then free to stay on either side of it.
    allowed = np.concatenate(signs) * (np.concatenate(signs) * old >= 0)
    (new,) = old + weight_changes(rows, outputs, old[None], allowed, prior_rows)
    parts = np.split(new, np.cumsum([*map(len, bases)])[:-1])
    return [c.values[0] + own @ basis for own, (basis, c) in zip(parts, pairs, strict=True)]


def _total(columns: Sequence[Levels], values: Sequence[Floats] | Sequence[Indices]) -> Floats:
    return np.sum([own[c.of_rows] for c, own in zip(columns, values, strict=True)], axis=0)


def _shift(rows: Rows, scores: Floats) -> float:
    """Return what to add to some scores to predict as many events as the rows have."""
    return float(rows.loss.intercepts(rows.y, scores.astype(np.float32)[None], rows.weights)[0])


def _by_bin(columns: Sequence[Levels], points: Sequence[Indices]) -> list[Indices]:
    return [own[c.of_bins] for c, own in zip(columns, points, strict=True)]


def _on_same_scale(card: Card, columns: Sequence[Levels], values: list[Floats], rows: Rows) -> Card:
    """Return the card whose points are the values, rounded up or down to match the events."""
    shift = _shift(rows, card.intercept + _total(columns, values))
    exact = [(own + shift / len(columns)) / card.slope for own in values]
    # The columns take turns in rounding up, so that the total rises in small steps.
    leads = ((np.arange(len(columns)) + 0.5) / len(columns) - 0.5) / 2

    def rounded(lift: float) -> list[Indices]:
        pairs = zip(exact, leads, strict=True)
        return [np.rint(own + lead + lift).astype(np.int64) for own, lead in pairs]

    def excess(lift: float) -> float:
        scores = card.intercept + card.slope * _total(columns, rounded(lift))
        return -_shift(rows, scores) / card.slope

    low, high = -1.0, 1.0
    for _ in range(_N_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if excess(middle) < 0 else (low, middle)
    lift = min(0.0, low, high, key=lambda option: abs(excess(option)))
    return card.with_points(_by_bin(columns, rounded(lift)))


def _bedside(
    card: Card, columns: Sequence[Levels], values: list[Floats], rows: Rows, max_points: int
) -> Card:
    """Return the card whose points are the values from 0 to ``max_points``, on a new scale."""
    old, new = (_total(columns, own) for own in ([c.values for c in columns], values))
    (variance, covariance), _ = np.cov(old, new, aweights=rows.weights, bias=True)
    slope = card.slope * (covariance / variance if variance * covariance > 0 else 1.0)
    points = [np.rint((own - own.min()) / slope).clip(0, max_points).astype(int) for own in values]
    intercept = _shift(rows, slope * _total(columns, points))
    return replace(card, intercept=intercept, slope=float(slope)).with_points(
        _by_bin(columns, points)
    )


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
    pairs = zip(card.characteristics, counts, strict=True)
    columns = [_levels(c, own, model, table) for c, own in pairs]
    values = _new_values(columns, rows, refit.prior_rows)
    if max_points and card.slope > 0:
        model = model.with_card(_bedside(card, columns, values, rows, max_points))
    else:
        model = model.with_card(_on_same_scale(card, columns, values, rows))
    return card_state(state, model if state.model.event else model.mirrored(), data, refit.whole)
