"""Confidence intervals from the influence of each independent unit on an estimate."""

from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from .._utils.statistics import ratios
from .._utils.typing import Floats
from ._by_row import N_HASHED_GROUPS
from ._scan import ScoredRows

_CONFIDENCE = 0.95


class MetricRange(Enum):
    """The values that a metric can have, which say how its variance changes with it."""

    SHARE = auto()
    POSITIVE = auto()
    ANY = auto()


class Estimate(NamedTuple):
    """A metric's value, and the effective number of rows behind it."""

    kind: MetricRange
    value: float
    n_rows: float


class Influences(NamedTuple):
    """For each metric, the sums of the second and fourth powers of ``n_units`` rows' influences.

    If the rows are in groups, the groups are the units. A group may span batches, so then only
    ``by_group`` is filled: with each group's weight, and below that its influence on each metric.
    """

    squares: Floats
    fourths: Floats
    n_units: float
    by_group: Floats

    @classmethod
    def of(cls, influences: Floats, rows: ScoredRows, has_counts: bool, is_hashed: bool) -> Self:
        """Return the totals, given by metric and row the influence of one unit of weight."""
        weights = rows.weights
        if len(rows.groups):
            groups = rows.groups if is_hashed else np.unique_inverse(rows.groups).inverse_indices
            n_groups = N_HASHED_GROUPS if is_hashed else 0
            figures = weights, *(influences * weights)
            by_group = np.array(
                [np.bincount(groups, figure, n_groups) for figure in figures], float
            )
            return cls(squares=np.empty(0), fourths=np.empty(0), n_units=0, by_group=by_group)
        counts = weights if has_counts else np.ones(len(weights))
        squares = np.square(influences * (weights / counts))
        return cls(squares @ counts, np.square(squares) @ counts, counts.sum(), np.empty(0))

    def errors(self) -> tuple[Floats, Floats]:
        """Return each metric's standard error, and the multiple of it that an interval spans.

        That is Student's, with Satterthwaite's degrees of freedom. They are few if few units carry
        the variance, as rare events and large groups do.
        """
        squares, fourths, n_units, by_group = self
        if by_group.size:
            n_units = int(np.count_nonzero(by_group[0]))
            squares = np.sum(by_group[1:] ** 2, axis=1)
            fourths = np.sum(by_group[1:] ** 4, axis=1)
        degrees = np.fmin(2 * ratios(squares**2, fourths), n_units - 1)
        return np.sqrt(squares * ratios(n_units, n_units - 1)), stdtrit(
            degrees, (1 + _CONFIDENCE) / 2
        )


def interval(estimate: Estimate, error: float, multiple: float) -> tuple[float, float]:
    """Return the values from which an estimate is within a multiple of their own standard error.

    For a share that is Wilson's interval, and for a positive number the same for a Poisson count.
    An estimate at the end of its range has no error, so the ``n_rows`` behind it set the width.
    In an unbounded range, ``1 / n_rows`` is added to the error in quadrature.
    """
    kind, value, n_rows = estimate
    if kind is MetricRange.ANY or np.isnan(value + error):
        reach = multiple * float(np.hypot(error, ratios(1, n_rows)))
        return value - reach, value + reach
    # A share p has the variance p * (1 - p), and a count has its own value.
    curvature, highest = (1, 1) if kind is MetricRange.SHARE else (0, np.inf)
    variance = value * (1 - curvature * value)
    is_inside = variance > 1e-12
    k = multiple**2 * (error**2 / variance if is_inside else 1 / n_rows)
    reach = np.sqrt(k * max(variance, 0) + k**2 / 4)
    low, high = (value + k / 2 + np.array([-reach, reach])) / (1 + curvature * k)
    return float(np.clip(low, 0, value)), float(max(min(high, highest), value))
