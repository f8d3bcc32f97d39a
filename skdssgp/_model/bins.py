"""The bins of one column: intervals of a number, or groups of categories.

Every cell is in exactly one bin, and the last bin is that of missing cells.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._utils.typing import Floats, Indices
from .categories import spelling
from .features import MAX_UNGROUPED, Column, Kind
from .temporal import time_text


class Edge(NamedTuple):
    """The upper end of an interval, which has the ``value`` itself if it ``is_closed``."""

    value: float
    is_closed: bool = True

    @property
    def last(self) -> float:
        """The largest number that is not past the edge."""
        return self.value if self.is_closed else math.nextafter(self.value, -math.inf)

    @classmethod
    def around(cls, value: float) -> tuple[Self, Self]:
        """Return the two edges between which there is only this value."""
        return cls(value, False), cls(value, True)


def _edge_text(value: float, kind: Kind) -> str:
    if kind.is_temporal and math.isfinite(value):
        return time_text(value, kind)
    short = f"{value:.12g}"
    return short if float(short) == value else repr(value).removesuffix(".0")


def _interval_text(low: Edge, high: Edge, kind: Kind) -> str:
    """Return an interval as ``pd.cut`` writes it, or the one boolean that it has."""
    has_false, has_true = (low.last < x <= high.last for x in (0, 1))
    if kind is Kind.BOOLEAN and has_false != has_true:
        return str(has_true)
    opening, closing = "[("[low.is_closed], ")]"[high.is_closed]
    return f"{opening}{_edge_text(low.value, kind)}, {_edge_text(high.value, kind)}{closing}"


@dataclass(frozen=True)
class Intervals:
    """The bins of a numeric column: an interval up to each of the ``edges``, and one past them."""

    column: int
    edges: tuple[Edge, ...]

    def __len__(self) -> int:
        return len(self.edges) + 2

    def places(self, cells: Floats) -> Indices:
        """Return the bin of each cell."""
        intervals = np.searchsorted([edge.last for edge in self.edges], cells)
        return np.where(np.isnan(cells), len(self) - 1, intervals)

    def examples(self) -> Floats:
        """Return a cell of each bin."""
        lasts = [edge.last for edge in self.edges]
        return np.array([*lasts, math.nextafter(max(lasts, default=0.0), math.inf), math.nan])

    def labels(self, column: Column) -> list[str]:
        """Return the text of each bin."""
        ends = Edge(-math.inf), *self.edges, Edge(math.inf, is_closed=False)
        return [*(_interval_text(*pair, column.kind) for pair in pairwise(ends)), "missing"]

    def merged(self, keys: NDArray[Any]) -> tuple[Self, Indices]:
        """Return the bins with neighbours of equal key joined, and the new place of each."""
        differs = keys[:-2] != keys[1:-1]
        edges = tuple(edge for edge, own in zip(self.edges, differs, strict=True) if own)
        return replace(self, edges=edges), np.cumsum([0, *differs, 1])


@dataclass(frozen=True)
class Groups:
    """The bins of a categorical column: ``groups`` of codes, and then all other categories."""

    column: int
    groups: tuple[tuple[int, ...], ...]
    n_categories: int

    def __len__(self) -> int:
        return len(self.groups) + 2

    def places(self, cells: Floats) -> Indices:
        """Return the bin of each cell."""
        # The last two entries are for missing cells and for the code -1.
        by_code = np.full(self.n_categories + 2, len(self.groups))
        by_code[-2] += 1
        for place, codes in enumerate(self.groups):
            by_code[list(codes)] = place
        return by_code[np.nan_to_num(cells, nan=-2).astype(np.intp)]

    def examples(self) -> Floats:
        """Return a cell of each bin."""
        return np.array([*(codes[0] for codes in self.groups), -1, math.nan])

    def labels(self, column: Column) -> list[str]:
        """Return the text of each bin."""
        texts = [repr(c) if isinstance(c, str) else spelling(c) for c in column.categories or ()]
        listed = (", ".join(texts[code] for code in codes) for codes in self.groups)
        return [*listed, "other", "missing"]

    def merged(self, keys: NDArray[Any]) -> tuple[Self, Indices]:
        """Return the bins with groups of equal key joined, and the new place of each.

        The groups are in the order of their keys. If categories are many, those that have the key
        of "other" are no longer named.
        """
        *named, other, _ = keys.tolist()
        kept = sorted(set(named) - ({other} if self.n_categories > MAX_UNGROUPED else set()))
        members: dict[Any, list[int]] = {key: [] for key in kept}
        for key, codes in zip(named, self.groups, strict=True):
            members.get(key, []).extend(codes)
        places = {key: place for place, key in enumerate(kept)}
        return (
            replace(self, groups=tuple(tuple(sorted(codes)) for codes in members.values())),
            np.array([*(places.get(key, len(kept)) for key in named), len(kept), len(kept) + 1]),
        )


Bins = Intervals | Groups


def simplified(
    bins: Bins, values: NDArray[Any], keys: NDArray[Any] | None = None
) -> tuple[Bins, tuple[Any, ...]]:
    """Return the bins `merged` by their values or by finer ``keys``, and the value of each."""
    merged, places = bins.merged(values if keys is None else keys)
    result = np.empty(len(merged), values.dtype)
    result[places] = values
    return merged, tuple(result.tolist())
