"""The bins of one column: intervals of a number, or groups of categories.

Every cell is in exactly one bin, and the last bin is that of missing cells.
"""

import math
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._utils.typing import Floats, Indices
from .categories import spelling
from .features import Column, Kind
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
        return cls(value, is_closed=False), cls(value, is_closed=True)


def _edge_text(value: float, kind: Kind) -> str:
    if kind.is_temporal and math.isfinite(value):
        return time_text(value, kind)
    short = f"{value:.12g}"
    return short if float(short) == value else repr(value).removesuffix(".0")


def _interval_text(low: Edge, high: Edge, kind: Kind) -> str:
    """Return an interval as ``pd.cut`` writes it, or the one boolean that it has."""
    has_false = low.last < 0 <= high.last
    has_true = low.last < 1 <= high.last
    if kind is Kind.BOOLEAN and has_false != has_true:
        return str(has_true)
    # An edge that closes one interval is outside the next.
    opening = "(" if low.is_closed else "["
    closing = "]" if high.is_closed else ")"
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
        intervals = [_interval_text(low, high, column.kind) for low, high in pairwise(ends)]
        return [*intervals, "missing"]

    def merged(self, keys: NDArray[Any]) -> tuple[Self, Indices]:
        """Return the bins with neighbours of equal key joined, and the new place of each."""
        differs = keys[:-2] != keys[1:-1]
        edges = tuple(compress(self.edges, differs))
        return replace(self, edges=edges), np.cumsum([0, *differs, 1])


@dataclass(frozen=True)
class Groups:
    """The bins of a categorical column: ``groups`` of codes, and then all other categories.

    If it ``is_ordered``, the groups follow the order of the categories, as intervals do.
    """

    column: int
    groups: tuple[tuple[int, ...], ...]
    n_categories: int
    is_ordered: bool = False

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

        Of ordered groups only neighbours are joined. Others are put in the order of their keys.
        """
        group_keys = keys[:-2]
        if self.is_ordered:
            # Each run of equal keys gets a key of its own.
            group_keys = np.cumsum(group_keys != np.roll(group_keys, 1))
        distinct, places = np.unique_inverse(group_keys)
        members: list[list[int]] = [[] for _ in distinct]
        for place, codes in zip(places.tolist(), self.groups, strict=True):
            members[place] += codes
        groups = tuple(tuple(codes if self.is_ordered else sorted(codes)) for codes in members)
        return replace(self, groups=groups), np.array([*places, len(groups), len(groups) + 1], int)

    def naming_all(self) -> tuple[Self, Indices]:
        """Return the bins with one more group, for any known categories that fall in "other".

        Also return, for each new bin, the old bin that held its cells.
        """
        places = np.arange(len(self))
        rest = sorted(set(range(self.n_categories)).difference(*self.groups))
        if not rest:
            return self, places
        return replace(self, groups=(*self.groups, tuple(rest))), np.insert(places, -2, places[-2])


Bins = Intervals | Groups


def simplified(
    bins: Bins, values: NDArray[Any], keys: NDArray[Any] | None = None
) -> tuple[Bins, tuple[Any, ...]]:
    """Return the bins `merged` by their values or by finer ``keys``, and the value of each."""
    merged, places = bins.merged(values if keys is None else keys)
    result = np.empty(len(merged), values.dtype)
    result[places] = values
    return merged, tuple(result.tolist())
