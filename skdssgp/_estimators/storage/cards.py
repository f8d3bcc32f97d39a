"""Writing and reading the bins and points of a scorecard."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from ..._model.bins import Bins, Edge, Groups, Intervals
from ..._model.card import MAX_POINTS, Card, Characteristic
from ..._model.features import Column
from ..._model.operators import LIMIT
from .values import StoredValue


def _write_characteristic(bins: Bins, points: Sequence[int]) -> dict[str, Any]:
    if isinstance(bins, Intervals):
        return {"column": bins.column, "edges": bins.edges, "points": points}
    return {"column": bins.column, "groups": bins.groups, "points": points}


def write_card(card: Card) -> dict[str, Any]:
    """Return the fields of a stored card."""
    characteristics = [_write_characteristic(bins, points) for bins, points in card.characteristics]
    return {"characteristics": characteristics, "intercept": card.intercept, "slope": card.slope}


def _bins(value: StoredValue, columns: Sequence[Column]) -> Bins:
    k = value["column"].index(len(columns))
    categories = columns[k].categories
    if categories is None:
        edges = tuple(Edge(number.number(), flag.flag()) for number, flag in value["edges"].rows(2))
        value["edges"].require_ascending(edges)
        return Intervals(k, edges)
    groups = tuple(
        tuple(code.index(len(categories)) for code in group.items(least=1))
        for group in value["groups"].items()
    )
    codes = list(chain(*groups))
    value["groups"].require(len(set(codes)) == len(codes), "share no category")
    return Groups(k, groups, len(categories), is_ordered=bool(columns[k].order))


def read_card(value: StoredValue, columns: Sequence[Column]) -> Card:
    """Return a checked card."""
    characteristics = []
    for item in value["characteristics"].items(1, len(columns)):
        bins = _bins(item, columns)
        stored = item["points"].exactly(len(bins))
        points = tuple(number.integer(-MAX_POINTS, MAX_POINTS) for number in stored)
        characteristics.append(Characteristic(bins, points))
    slope = value["slope"].number(LIMIT)
    value["slope"].require(slope != 0, "not be zero")
    card = Card(tuple(characteristics), value["intercept"].number(LIMIT), slope)
    value.require(len(card.totals) <= MAX_POINTS, f"have at most {MAX_POINTS} totals")
    return card
