"""Searching small whole points for the least log loss, with the scale of their total left free."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._glm.rows import Rows
from ..._utils.typing import Floats, Indices
from .levels import Levels

# The search starts from the real values at each of these scales, where 1 just fills the points.
_SCALES = np.geomspace(0.7, 3, 8)
_MAX_NEWTON_STEPS = 50
# A gain in log-likelihood below this is no gain, and this ridge keeps a separating total finite.
_TOLERANCE, _RIDGE = 1e-6, 1e-2


class Line(NamedTuple):
    """The log-odds ``intercept + slope * total``, and its penalised loss."""

    intercept: float
    slope: float
    loss: float


def _best_lines(events: Floats, weights: Floats, start: Line) -> list[Line]:
    """Return a logistic regression on the total for each row of two histograms of the totals."""
    design = np.vander(np.arange(weights.shape[1], dtype=float), 2, increasing=True)

    def losses(lines: Floats) -> Floats:
        scores = lines @ design.T
        loss = (weights * np.logaddexp(0, scores) - events * scores).sum(axis=1)
        return loss + _RIDGE * lines[:, 1] ** 2 / 2

    lines = np.tile(start[:2], (len(weights), 1))
    current = losses(lines)
    lengths = np.ones((len(weights), 1))
    for _ in range(_MAX_NEWTON_STEPS):
        risks = expit(lines @ design.T)
        gradients = (weights * risks - events) @ design + lines * [0, _RIDGE]
        curvatures = (weights * risks * (1 - risks))[:, None] * design.T @ design
        steps = np.linalg.solve(curvatures + np.diag([1e-9, _RIDGE]), gradients[..., None])[..., 0]
        if (steps * gradients).sum(axis=1).max() < _TOLERANCE:
            break
        # A step that raises the loss is tried again at half its length.
        tried = losses(moved := lines - lengths * steps)
        is_better = (tried <= current)[:, None]
        lines = np.where(is_better, moved, lines)
        lengths = np.where(is_better, 1, lengths / 2)
        current = np.minimum(tried, current)
    return [Line(*own) for own in np.column_stack([lines, current]).tolist()]


def _neighbours(points: Indices, column: Levels, max_points: int) -> Indices:
    """Return a column's points, and all those that differ by one on a level or on a run of levels.

    Each starts at zero, ends within the limit, and never steps against the column's effect.
    """
    places = np.arange(len(points))
    n = column.n_ordered
    runs = [(i, j) for i in range(n) for j in range(i, n)] + [(i, i) for i in places[n:]]
    moves = np.array([(i <= places) & (places <= j) for i, j in runs], int)
    options = points + np.vstack([0 * points, moves, -moves])
    options -= options.min(axis=1, keepdims=True)
    keeps_shape = (np.diff(options[:, :n]) * column.signs >= 0).all(axis=1)
    return options[keeps_shape & (options.max(axis=1) <= max_points)]


class _PointSearch:
    """Improves one column's points at a time. The loss needs only a histogram of the totals."""

    def __init__(self, columns: Sequence[Levels], rows: Rows, max_points: int) -> None:
        self._columns = columns
        self._max_points = max_points
        self._levels = [column.of_rows[rows.indices] for column in columns]
        self._by_row = rows.y[0] * rows.weights, rows.weights
        self._constant = Line(float(rows.baseline[0]), 0.0, np.inf)

    def _lines(self, k: int, options: Indices, others: Indices, start: Line) -> list[Line]:
        """Return the line for each option of column ``k``, given each row's other points."""
        n_levels = options.shape[1]
        width = int(others.max()) + 1
        histograms = np.zeros((2, len(options), width + options.max()))
        for histogram, by_row in zip(histograms, self._by_row, strict=True):
            table = np.bincount(self._levels[k] * width + others, by_row, n_levels * width)
            for shifts, row in zip(options.T, table.reshape(n_levels, width), strict=True):
                histogram[np.arange(len(options))[:, None], shifts[:, None] + np.arange(width)] += (
                    row
                )
        return _best_lines(histograms[0], histograms[1], start)

    def descend(self, points: list[Indices]) -> tuple[list[Indices], Line]:
        """Return points that no neighbour beats, and their line. Each move lowers the loss."""
        totals = sum(own[levels] for own, levels in zip(points, self._levels, strict=True))
        line = self._constant
        k = 0
        n_settled = 0
        while n_settled < len(points):
            others = totals - points[k][self._levels[k]]
            options = _neighbours(points[k], self._columns[k], self._max_points)
            lines = self._lines(k, options, others, line)
            best = min(range(len(lines)), key=lambda place: lines[place].loss)
            if lines[best].loss >= min(lines[0].loss, line.loss) - _TOLERANCE:
                best = 0  # which is the points as they are
            points[k] = options[best]
            line = lines[best]
            n_settled = 0 if best else n_settled + 1
            totals = others + points[k][self._levels[k]]
            k = (k + 1) % len(points)
        return points, line


def search_points(
    columns: Sequence[Levels], values: Sequence[Floats], rows: Rows, max_points: int
) -> list[Indices]:
    """Return points from 0 to ``max_points`` for each level, given its best real value."""
    search = _PointSearch(columns, rows, max_points)
    unit = max(map(np.ptp, values)) / max_points or 1.0

    def rounded(own: Floats, scale: float) -> Indices:
        return np.rint(
            (own - own.min()) * min(scale / unit, max_points / (np.ptp(own) or 1))
        ).astype(int)

    results = (search.descend([rounded(own, scale) for own in values]) for scale in _SCALES)
    return min(results, key=lambda result: result[1].loss)[0]


def line_of_totals(totals: Indices, rows: Rows) -> Line:
    """Return the logistic regression of the rows' targets on totals of zero or more."""
    events, weights = (
        np.bincount(totals, x).astype(float)[None] for x in (rows.y[0] * rows.weights, rows.weights)
    )
    return _best_lines(events, weights, Line(float(rows.baseline[0]), 0.0, np.inf))[0]
