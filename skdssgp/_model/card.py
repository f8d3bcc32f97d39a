"""A scorecard: whole points for each bin of some columns, and the score of their total."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._utils.typing import Floats, Indices
from .bins import Bins, Edge, Groups, Intervals
from .features import CategoryFeature, Column, Feature, MissingFeature, NumericFeature
from .operators import LIMIT, N_REGISTERS, Instruction, Op
from .program import Program

# The most points in a bin, and the most totals, each of which is a line of ``risk_table_``.
MAX_POINTS = 10**7


class Characteristic(NamedTuple):
    """One column of a card: its bins, and the points of each."""

    bins: Bins
    points: tuple[int, ...]

    @classmethod
    def blank(cls, k: int, column: Column) -> Self:
        """Return the characteristic that gives no points to any cell of column ``k``."""
        categories = column.categories
        return cls(
            Intervals(k, ()) if categories is None else Groups(k, (), len(categories)), (0, 0)
        )


class CardTerm(NamedTuple):
    """A program on one feature, and the points that each unit of its output is worth."""

    feature: Feature
    program: Program
    points: int


@dataclass(frozen=True)
class Card:
    """A row's score is ``intercept + slope * total``, where the total is the sum of its points."""

    characteristics: tuple[Characteristic, ...]
    intercept: float
    slope: float

    @classmethod
    def exact(
        cls, characteristics: Sequence[Characteristic], intercept: float, slope: float
    ) -> Self:
        """Return the card with its two numbers rounded so that adding its terms loses no bit.

        Rows of one total then have the very same score, here and in every export, so no cut-off
        can part them.
        """
        # Added in order, the terms stay within a few times the columns' largest points.
        most = 1 + 8 * sum(max(map(abs, c.points)) for c in characteristics)
        grain = math.ulp(abs(intercept) + abs(slope) * most)
        zero = -intercept / slope
        rounded = round(slope / grain) * grain
        # Where a whole total has even odds, its score stays zero.
        is_whole = math.isclose(zero, round(zero), rel_tol=1e-14)
        intercept = -round(zero) * rounded if is_whole else round(intercept / grain) * grain
        return cls(tuple(characteristics), intercept, rounded)

    @property
    def totals(self) -> range:
        """All the totals from the least that a row can have to the greatest."""
        least, most = (sum(end(c.points) for c in self.characteristics) for end in (min, max))
        return range(least, most + 1)

    def by_column(self, by_line: NDArray[Any]) -> list[NDArray[Any]]:
        """Return a figure for each line of the card, split among the characteristics."""
        return np.split(by_line, np.cumsum([len(c.bins) for c in self.characteristics])[:-1])

    def with_points(self, points: Sequence[Indices]) -> Self:
        """Return the card that has other points in each characteristic, on the same scale."""
        pairs = zip(self.characteristics, points, strict=True)
        characteristics = [c._replace(points=tuple(own.tolist())) for c, own in pairs]
        return self.exact(characteristics, self.intercept, self.slope)

    def totals_of(self, scores: Floats) -> Indices:
        """Return the total points that give each score."""
        return np.rint((scores - self.intercept) / self.slope).astype(np.int64)

    def as_terms(self) -> tuple[int, list[CardTerm]]:
        """Return some points and terms that add up to any row's total."""
        constant = 0
        terms = list[CardTerm]()
        for bins, points in self.characteristics:
            if isinstance(bins, Intervals):
                constant += points[0]
                terms += _steps(bins, points)
            elif len(set(points)) == 1:
                constant += points[0]
            else:
                terms.append(_table(bins, points))
        return constant, [term for term in terms if term.points]


_INPUT = Program((Instruction(Op.ADD, 0, N_REGISTERS),))


def _table(bins: Groups, points: Sequence[int]) -> CardTerm:
    values = np.array(points, float)[bins.places(np.arange(bins.n_categories, dtype=float))]
    feature = CategoryFeature(
        bins.column, tuple(values.tolist()), float(points[-1]), float(points[-2])
    )
    return CardTerm(feature, _INPUT, 1)


def _is_past(edge: Edge, scale: float) -> Program:
    threshold = edge.value / scale
    if edge.is_closed:
        return Program((Instruction(Op.ABOVE, 0, N_REGISTERS, threshold),))
    return Program(
        (Instruction(Op.SUB, 1, N_REGISTERS), Instruction(Op.BELOW, 0, 1, 0.0 - threshold))
    )


def _steps(bins: Intervals, points: Sequence[int]) -> Iterator[CardTerm]:
    """Yield a term for each edge, and one for missing cells, which read as the first interval."""
    largest = max((abs(edge.value) for edge in bins.edges), default=0.0)
    # A threshold must be within the limit of a register, and a power of two divides exactly.
    scale = 2.0 ** max(math.frexp(largest)[1] - 120, 0)
    reach = min(LIMIT * scale, sys.float_info.max)
    first = bins.edges[0] if bins.edges else Edge(0.0)
    fill = first.value if first.is_closed else max(first.value - max(abs(first.value), 1), -reach)
    feature = NumericFeature(bins.column, fill, -reach, reach, 0.0, scale)
    for place, edge in enumerate(bins.edges):
        yield CardTerm(feature, _is_past(edge, scale), points[place + 1] - points[place])
    yield CardTerm(MissingFeature(bins.column), _INPUT, points[-1] - points[0])
