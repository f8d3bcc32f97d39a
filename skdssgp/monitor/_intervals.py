"""Confidence intervals from the influence of each independent unit on an estimate."""

import operator
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from .._utils.statistics import ratios
from .._utils.typing import Floats
from ._by_row import N_HASHED_GROUPS
from ._scan import ScoredRows

_LEVEL = 0.95


class MetricRange(Enum):
    """The values that a metric can have, which say how its variance changes with it."""

    SHARE = auto()
    POSITIVE = auto()
    ANY = auto()


class Influences(NamedTuple):
    """By metric, the summed ``squares`` and ``fourths`` of the influences of ``n_units`` rows.

    Rows in groups are not units. Their influences are kept ``by_group``, after a row of weights.
    """

    squares: Floats
    fourths: Floats
    n_units: float
    by_group: Floats

    @classmethod
    def of(cls, influences: Floats, rows: ScoredRows, has_counts: bool, is_hashed: bool) -> Self:
        """Return the totals, given by metric and row the influence of one unit of weight."""
        weights = rows.weights
        none = np.zeros(len(influences))
        if len(rows.groups):
            groups = rows.groups if is_hashed else np.unique_inverse(rows.groups).inverse_indices
            figures = weights, *(influences * weights)
            by_group = [np.bincount(groups, own, N_HASHED_GROUPS * is_hashed) for own in figures]
            return cls(none, none, 0, np.array(by_group))
        counts = weights if has_counts else np.ones(len(weights))
        squares = np.square(influences * (weights / counts))
        return cls(squares @ counts, np.square(squares) @ counts, counts.sum(), np.empty((0, 0)))

    def plus(self, other: Self) -> Self:
        return type(self)(*map(operator.add, self, other))

    def errors(self) -> tuple[Floats, Floats]:
        """Return each metric's standard error, and the multiple of it that an interval spans.

        That is Student's, with Satterthwaite's degrees of freedom. They are few if few units carry
        the variance, as rare events and large groups do.
        """
        squares, fourths, n_units, by_group = self
        if by_group.size:
            n_units = int(np.count_nonzero(by_group[0]))
            squares, fourths = (np.sum(by_group[1:] ** power, axis=1) for power in (2, 4))
        degrees = np.fmin(2 * ratios(squares**2, fourths), n_units - 1)
        return np.sqrt(squares * ratios(n_units, n_units - 1)), stdtrit(degrees, (1 + _LEVEL) / 2)


def interval(
    kind: MetricRange, value: float, error: float, multiple: float, n_rows: float
) -> tuple[float, float]:
    """Return the values from which an estimate is within a multiple of their own standard error.

    For a share that is Wilson's interval, and for a positive number its like for a Poisson count.
    An estimate at the end of its range has no error, so the ``n_rows`` behind it take its place.
    In a range without ends, one of those rows adds to the error, unless they are infinitely many.
    """
    if kind is MetricRange.ANY or np.isnan(value + error):
        reach = multiple * float(np.hypot(error, ratios(1, n_rows)))
        return value - reach, value + reach
    bend = 1.0 if kind is MetricRange.SHARE else 0.0
    variance = value * (1 - bend * value)
    is_inside = variance > 1e-12
    k = multiple**2 * (error**2 / variance if is_inside else 1 / n_rows)
    reach = np.sqrt(k * max(variance, 0) + k**2 / 4)
    low, high = ((value + k / 2 + sign * reach) / (1 + bend * k) for sign in (-1, 1))
    return float(np.clip(low, 0, value)), float(max(min(high, 1) if bend else high, value))
