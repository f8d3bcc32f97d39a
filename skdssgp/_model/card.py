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
# The program whose output is its one input.
_INPUT = Program.of_input(0)


class Characteristic(NamedTuple):
    """One column of a card: its bins, and the points of each."""

    bins: Bins
    points: tuple[int, ...]

    @classmethod
    def blank(cls, k: int, column: Column) -> Self:
        """Return the characteristic that gives no points to any cell of column ``k``."""
        if column.categories is None:
            return cls(Intervals(k, edges=()), points=(0, 0))
        return cls(Groups(k, groups=(), n_categories=len(column.categories)), points=(0, 0))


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
        """Return the card with its intercept and slope rounded so that its terms add up exactly.

        Rows of one total then have the very same score, here and in every export, so no cut-off
        can part them.
        """
        # Added in order, the terms stay within a few times the columns' largest points.
        max_total = 1 + 8 * sum(max(map(abs, points)) for _, points in characteristics)
        grain = math.ulp(abs(intercept) + abs(slope) * max_total)
        even_odds = -intercept / slope
        slope = round(slope / grain) * grain
        # Where a whole total has even odds, its score stays zero.
        if math.isclose(even_odds, round(even_odds), rel_tol=1e-14):
            intercept = -round(even_odds) * slope
        else:
            intercept = round(intercept / grain) * grain
        return cls(tuple(characteristics), intercept, slope)

    @property
    def totals(self) -> range:
        """All the totals from the least that a row can have to the greatest."""
        low = sum(min(points) for _, points in self.characteristics)
        high = sum(max(points) for _, points in self.characteristics)
        return range(low, high + 1)

    def by_column(self, by_line: NDArray[Any]) -> list[NDArray[Any]]:
        """Split an array with a value for each line of the card among the characteristics."""
        ends = np.cumsum([len(bins) for bins, _ in self.characteristics])
        return np.split(by_line, ends[:-1])

    def with_points(self, points: Sequence[Indices]) -> Self:
        """Return the card that has other points in each characteristic, on the same scale."""
        pairs = zip(self.characteristics, points, strict=True)
        characteristics = [Characteristic(old.bins, tuple(new.tolist())) for old, new in pairs]
        return self.exact(characteristics, self.intercept, self.slope)

    def totals_of(self, scores: Floats) -> Indices:
        """Return the total points that give each score."""
        return np.rint((scores - self.intercept) / self.slope).astype(np.int64)

    def as_terms(self) -> tuple[int, list[CardTerm]]:
        """Return a constant and some terms, which add up to any row's total."""
        constant = 0
        terms = list[CardTerm]()
        for bins, points in self.characteristics:
            if isinstance(bins, Intervals):
                constant += points[0]
                terms += _step_terms(bins, points)
            elif len(set(points)) == 1:
                constant += points[0]
            else:
                terms.append(_lookup_term(bins, points))
        return constant, [term for term in terms if term.points]


def _lookup_term(bins: Groups, points: Sequence[int]) -> CardTerm:
    """Return the term that looks up the points of a category."""
    *_, unseen, missing = points
    values = np.array(points, float)[bins.places(np.arange(bins.n_categories, dtype=float))]
    feature = CategoryFeature(
        bins.column, tuple(values.tolist()), missing=float(missing), unseen=float(unseen)
    )
    return CardTerm(feature, _INPUT, points=1)


def _is_past(edge: Edge, scale: float) -> Program:
    """Return the program that gives 1 if its input, times ``scale``, is past an edge."""
    threshold = edge.value / scale
    if edge.is_closed:
        return Program((Instruction(Op.ABOVE, 0, N_REGISTERS, threshold),))
    # There is no opcode for x >= t, so this tests -x <= -t.
    negation = Instruction(Op.SUB, target=1, source=N_REGISTERS)
    comparison = Instruction(Op.BELOW, target=0, source=1, constant=0.0 - threshold)
    return Program((negation, comparison))


def _step_terms(bins: Intervals, points: Sequence[int]) -> Iterator[CardTerm]:
    """Yield a term for each edge, and one for missing cells, which read as the first interval."""
    largest = max((abs(edge.value) for edge in bins.edges), default=0.0)
    # A threshold must be within the limit of a register, and a power of two divides exactly.
    scale = 2.0 ** max(math.frexp(largest)[1] - 120, 0)
    reach = min(LIMIT * scale, sys.float_info.max)
    first = bins.edges[0] if bins.edges else Edge(0.0)
    fill = first.value if first.is_closed else max(first.value - max(abs(first.value), 1), -reach)
    feature = NumericFeature(bins.column, fill, low=-reach, high=reach, centre=0.0, scale=scale)
    for place, edge in enumerate(bins.edges):
        yield CardTerm(feature, _is_past(edge, scale), points[place + 1] - points[place])
    yield CardTerm(MissingFeature(bins.column), _INPUT, points[-1] - points[0])
