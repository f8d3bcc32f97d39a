"""A card whose points the user has changed. All that it keeps is derived from its bins' counts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._data import Table
from ..._model.card import MAX_POINTS, Card
from ..._model.model import DecisionFunction, Model, TermSummary
from ..._model.size import term_size
from ..._model.state import CardState
from ..._training.prediction.predictor import PackedFunction
from ..._utils.floats import TINY
from ..._utils.typing import Floats, Indices
from ..._utils.warnings import listing, warn
from .shapes import broken_shapes


def checked_points(points: Any, n_lines: int) -> Indices:
    """Return the user's points as integers, or raise an error that says what is wrong."""
    given = np.asarray(points)
    if given.shape != (n_lines,):
        raise ValueError(
            f"points must have a value for each of the {n_lines} rows of card_; got the shape "
            f"{given.shape}."
        )
    is_in_range = given.dtype.kind in "iuf" and (np.abs(given) <= MAX_POINTS).all()
    if not is_in_range or (given % 1).any():
        raise ValueError(f"points must be whole numbers from {-MAX_POINTS} to {MAX_POINTS}.")
    return given.astype(np.int64)


def _summaries(model: Model, card: Card, counts: Floats) -> Iterator[TermSummary]:
    """Yield the summary of each term, which has one value in each bin of its column."""
    (function,) = model.functions
    pairs = zip(card.characteristics, card.by_column(counts), strict=True)
    by_column = {c.bins.column: (c.bins.examples(), weights) for c, weights in pairs}
    # Every column of a table reads the same cells, which have one row for each bin.
    places = np.zeros(len(model.columns), np.int64)
    for program in function.programs:
        (k,) = function.columns_of(program)
        cells, weights = by_column[k]
        table = Table(cells[:, None], model.columns, model.naming, places=places)
        term = DecisionFunction.of_terms(function.features, [program])
        outputs = PackedFunction(term).raw(table)
        mean = float(np.average(outputs, weights=weights))
        spread = math.sqrt(np.average((outputs - mean) ** 2, weights=weights))
        size = term_size(program, function.features)
        yield TermSummary(size, round(weights @ (outputs != 0)), spread, mean)


def _importances(card: Card, counts: Floats, n_columns: int) -> tuple[float, ...]:
    """Return how far shuffling each column moves the total, as shares of the sum of those."""
    moved = np.zeros(n_columns)
    for (bins, points), weights in zip(card.characteristics, card.by_column(counts), strict=True):
        distances = np.abs(np.subtract.outer(points, points))
        moved[bins.column] = weights @ distances @ weights / weights.sum() ** 2
    return tuple((moved / max(moved.sum(), TINY)).tolist())


def with_points(state: CardState, points: Any) -> CardState:
    """Return the state of the same bins with other points, on the same scale."""
    old = state.model.card
    counts = np.array(state.counts)
    assert old
    card = old.with_points(old.by_column(checked_points(points, len(counts))))
    if card.characteristics == old.characteristics:
        return state
    if len(card.totals) > MAX_POINTS:
        raise ValueError(f"With these points, the totals span more than the limit of {MAX_POINTS}.")
    model = state.model.with_card(card)
    constraints = model.constraints
    if broken := broken_shapes(card, counts, model):
        names = listing([model.columns[k].name for k in sorted(broken)])
        warn(f"The points go against monotonic_cst_ in {names}, so the card no longer claims that.")
        kept = constraints.on_columns(set(model.listed_columns) - broken)
        constraints = kept._replace(special_codes=constraints.special_codes)
    function = replace(model.functions[0], summaries=tuple(_summaries(model, card, counts)))
    return replace(
        state,
        model=replace(model, functions=(function,), constraints=constraints, bands=None),
        importances=_importances(card, counts, len(model.columns)),
        provenance={**state.provenance, "Points": "edited after the fit"},
    )
