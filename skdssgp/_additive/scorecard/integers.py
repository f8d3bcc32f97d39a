"""Searching small whole points for the least log loss, with the scale of their total left free."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..._glm.rows import Rows
from ..._utils.typing import Floats, Floats32, Indices
from .levels import Levels, row_totals

# The search starts from the real values at each of these scales, where 1 just fills the points.
_SCALES = np.geomspace(0.7, 3, 8)
_MAX_NEWTON_STEPS = 50
# A gain in log-likelihood below this is no gain.
_TOLERANCE = 1e-6
# This ridge keeps the slope finite if the total separates the classes.
_RIDGE = 1e-2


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
        moved = lines - lengths * steps
        tried = losses(moved)
        is_better = (tried <= current)[:, None]
        lines = np.where(is_better, moved, lines)
        lengths = np.where(is_better, 1, lengths / 2)
        current = np.minimum(tried, current)
    return [Line(*line) for line in np.column_stack([lines, current]).tolist()]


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


def _constant_line(rows: Rows) -> Line:
    return Line(intercept=float(rows.baseline[0]), slope=0.0, loss=np.inf)


def _histograms(options: Indices, levels: Indices, others: Indices, weights: Floats32) -> Floats:
    """Return the weight of each total, for each option for one column's points.

    ``levels`` are the rows' levels in that column, and ``others`` their points from the rest.
    """
    n_options, n_levels = options.shape
    width = int(others.max()) + 1
    by_level = np.bincount(levels * width + others, weights, n_levels * width).reshape(-1, width)
    histograms = np.zeros((n_options, width + options.max()))
    for points, histogram in zip(options.T, by_level, strict=True):
        histograms[np.arange(n_options)[:, None], points[:, None] + np.arange(width)] += histogram
    return histograms


def _descend(
    points: list[Indices], columns: Sequence[Levels], rows: Rows, max_points: int
) -> tuple[list[Indices], Line]:
    """Improve one column's points at a time until no neighbour is better; return their line too."""
    totals = row_totals(columns, points, len(rows))
    event_weights = rows.y[0] * rows.weights
    line = _constant_line(rows)
    k = 0
    n_settled = 0
    while n_settled < len(points):
        levels = columns[k].of_rows
        others = totals - points[k][levels]
        options = _neighbours(points[k], columns[k], max_points)
        events = _histograms(options, levels, others, event_weights)
        lines = _best_lines(events, _histograms(options, levels, others, rows.weights), line)
        best = np.argmin([option.loss for option in lines]).item()
        if lines[best].loss >= min(lines[0].loss, line.loss) - _TOLERANCE:
            best = 0  # which is the points as they are
        points[k] = options[best]
        line = lines[best]
        n_settled = 0 if best else n_settled + 1
        totals = others + points[k][levels]
        k = (k + 1) % len(points)
    return points, line


def search_points(
    columns: Sequence[Levels], values: Sequence[Floats], rows: Rows, max_points: int
) -> list[Indices]:
    """Return points from 0 to ``max_points`` for each level, given its best real value."""
    unit = max(map(np.ptp, values)) / max_points or 1.0
    results = []
    for scale in _SCALES:
        start = []
        for by_level in values:
            factor = min(scale / unit, max_points / (np.ptp(by_level) or 1))
            start.append(np.rint((by_level - by_level.min()) * factor).astype(int))
        results.append(_descend(start, columns, rows, max_points))
    return min(results, key=lambda result: result[1].loss)[0]


def line_of_totals(totals: Indices, rows: Rows) -> Line:
    """Return the logistic regression of the rows' targets on totals of zero or more."""
    events: Any = np.bincount(totals, rows.y[0] * rows.weights)
    weights: Any = np.bincount(totals, rows.weights)
    return _best_lines(events[None], weights[None], _constant_line(rows))[0]
