"""Writing and reading the bins and points of a scorecard."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

from ..._model.bins import Bins, Edge, Groups, Intervals
from ..._model.card import MAX_POINTS, Card, Characteristic
from ..._model.features import Column
from ..._model.operators import LIMIT
from .values import StoredValue


def write_card(card: Card) -> dict[str, Any]:
    """Return the stored form of a card."""

    def characteristic(bins: Bins, points: Sequence[int]) -> dict[str, Any]:
        name, parts = (
            ("edges", bins.edges) if isinstance(bins, Intervals) else ("groups", bins.groups)
        )
        return {"column": bins.column, name: [*map(list, parts)], "points": list(points)}

    characteristics = [characteristic(*own) for own in card.characteristics]
    return {"characteristics": characteristics, "intercept": card.intercept, "slope": card.slope}


def _bins(value: StoredValue, columns: Sequence[Column]) -> Bins:
    k = value["column"].integer(0, len(columns) - 1)
    if (categories := columns[k].categories) is None:
        pairs = (item.items(2, 2) for item in value["edges"].items())
        edges = tuple(Edge(number.number(), flag.flag()) for number, flag in pairs)
        value["edges"].require(all(a < b for a, b in pairwise(edges)), "ascend")
        return Intervals(k, edges)
    groups = tuple(
        tuple(code.integer(0, len(categories) - 1) for code in group.items(1))
        for group in value["groups"].items()
    )
    value["groups"].require(len({*chain(*groups)}) == sum(map(len, groups)), "share no category")
    return Groups(k, groups, len(categories), is_ordered=bool(columns[k].order))


def read_card(value: StoredValue, columns: Sequence[Column]) -> Card:
    """Return a checked card."""
    characteristics = []
    for item in value["characteristics"].items(1, len(columns)):
        stored = item["points"].items(len(bins := _bins(item, columns)), len(bins))
        points = tuple(own.integer(-MAX_POINTS, MAX_POINTS) for own in stored)
        characteristics.append(Characteristic(bins, points))
    value["slope"].require(slope := value["slope"].number(LIMIT), "not be zero")
    card = Card(tuple(characteristics), value["intercept"].number(LIMIT), slope)
    value.require(len(card.totals) <= MAX_POINTS, f"have at most {MAX_POINTS} totals")
    return card
