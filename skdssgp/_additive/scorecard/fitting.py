"""Making a card of a fitted model: cut its effects into levels, choose columns, and fit points."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._glm.losses.log_loss import LogLoss
from ..._glm.penalty import Penalty
from ..._glm.rows import Rows
from ..._kernels.losses import MAX_LOGIT
from ..._model.bins import Bins
from ..._model.card import Card, Characteristic
from ..._model.model import Model
from ..._training.prediction.predictor import Predictor
from ..._training.preprocessing.problem import Problem
from ..._utils.typing import Floats, Indices
from .effects import AdditiveModel
from .integers import line_of_totals, search_points
from .levels import Levels, find_levels, row_totals
from .segments import RunLimits
from .shapes import step_signs
from .weighting import best_columns, best_intercept, level_values

# The most rows on which points are fitted. Bins are cut and counted on all.
_MAX_ROWS = 2**16
# Points must raise the risk, even on a card that has none.
_LEAST_SLOPE = 1e-3
# The log-likelihood that a cut must gain.
_PRICE = 0.03
# The ridge on each step between two levels.
_RIDGE = 0.3
# With this many rows of the rarer class for each level, the labels count as much as the model.
_ROWS_PER_LEVEL = 50


class CardParams(NamedTuple):
    """The parameters of `ScorecardClassifier`, where ``min_support`` is a number of rows."""

    pdo: float
    base_points: float
    base_odds: float
    max_bins: int
    min_support: int
    max_columns: int | None
    max_points: int | None
    fixed: Mapping[int, Bins]


def _characteristics(
    model: Model, columns: Sequence[Levels], points: Sequence[Indices]
) -> list[Characteristic]:
    """Return those that are fixed or whose points differ; or a blank one, for the base points."""
    pairs = zip(columns, points, strict=True)
    found = [c.characteristic(by_level) for c, by_level in pairs if c.are_fixed or np.ptp(by_level)]
    return found or [Characteristic.blank(0, model.columns[0])]


def _scaled_card(
    model: Model,
    columns: Sequence[Levels],
    values: Sequence[Floats],
    rows: Rows,
    params: CardParams,
) -> Card:
    """Return the card whose points are the values on the scale of ``pdo``, rounded."""
    slope = -math.log(2) / params.pdo
    intercept = -math.log(params.base_odds) - slope * params.base_points
    points = []
    for column, by_level in zip(columns, values, strict=True):
        mean = np.average(by_level[column.of_rows], weights=rows.weights)
        points.append(np.rint((by_level - mean) / slope).astype(int))
    scores = slope * row_totals(columns, points, len(rows))
    base = round((best_intercept(rows, scores) - intercept) / slope)
    # The base points are shared out among the columns, as evenly as whole numbers allow.
    centred = _characteristics(model, columns, points)
    shares = np.diff(base * np.arange(len(centred) + 1) // len(centred)).tolist()
    characteristics = [
        c._replace(points=tuple(p + share for p in c.points))
        for c, share in zip(centred, shares, strict=True)
    ]
    return Card.exact(characteristics, intercept, slope)


def _bedside_card(
    model: Model, columns: Sequence[Levels], values: Sequence[Floats], rows: Rows, max_points: int
) -> Card:
    """Return the card of the best points from 0 to ``max_points``, and of the best scale."""
    points = search_points(columns, values, rows, max_points) if columns else []
    intercept, slope, _ = line_of_totals(row_totals(columns, points, len(rows)), rows)
    return Card.exact(_characteristics(model, columns, points), intercept, max(slope, _LEAST_SLOPE))


def _least_count(min_support: int, counts: Floats) -> float:
    """Return the estimate from a sample that is three standard errors above ``min_support``."""
    margin = 1.5 * math.sqrt(max(np.average(counts - 1, weights=counts), 0))
    return min_support + 2 * margin * (margin + math.sqrt(margin**2 + min_support))


def _cut_columns(
    model: Model, problem: Problem, scores: Floats, dispersion: float, params: CardParams
) -> list[Levels]:
    """Return the levels of each column that has several or is fixed, given the rows' scores."""
    table = problem.table
    additive = AdditiveModel(model)
    weights = problem.weights_of()
    counts = table.expansion_of(np.arange(table.n_rows))
    # Under these weights, half a squared error in the score is a loss of log-likelihood.
    logits = scores.clip(-MAX_LOGIT, MAX_LOGIT)
    weights *= table.n_represented / weights.sum() * expit(logits) * expit(-logits)
    min_count = _least_count(params.min_support, counts)
    limits = RunLimits(params.max_bins, min_count, price=2 * _PRICE * dispersion)
    columns = []
    for k in sorted({*model.used_columns, *params.fixed}):
        effect = additive.effect(k, table, weights, params.fixed.get(k))
        levels = find_levels(effect, weights, counts, limits, are_fixed=k in params.fixed)
        if levels.are_fixed:
            # The model may not see what the user sees in these bins, so only a constraint binds.
            firsts = (levels.of_bins == np.arange(levels.n_ordered)[:, None]).argmax(axis=1)
            columns.append(levels._replace(signs=step_signs(levels.bins, firsts, model)))
        elif len(levels.values) > 1:
            columns.append(levels)
    return columns


def fit_card(model: Model, problem: Problem, params: CardParams) -> Card:
    """Return the card of a model of two classes without interactions, given its training rows.

    The points are fitted to a mix of the model's predictions, which have little noise, and the
    labels, which have no bias. The labels' share grows with the evidence for each level.
    """
    sample = problem.sample(_MAX_ROWS, np.random.default_rng(0))
    rows = problem.rows(LogLoss(), sample.rows, sample.weights * problem.table.n_represented)
    all_scores = Predictor(model).scores(problem.table)
    scores = all_scores[rows.indices].astype(np.float32)[None]
    # A frozen model may have learnt another rate of events.
    scores += rows.loss.intercepts(rows.y, scores, rows.weights).astype(np.float32)
    dispersion = rows.dispersion(scores)
    columns = _cut_columns(model, problem, all_scores, dispersion=dispersion, params=params)
    # From here on, only the rows of the sample count.
    columns = [column._replace(of_rows=column.of_rows[rows.indices]) for column in columns]
    needed = _ROWS_PER_LEVEL * dispersion * sum(len(column.values) - 1 for column in columns)
    rows = rows.distilling(scores, problem.n_informative / (problem.n_informative + needed))
    penalty = Penalty(0.0, _RIDGE * dispersion)
    if params.max_columns and len(columns) > params.max_columns:
        columns = best_columns(columns, rows, penalty, params.max_columns - len(params.fixed))
    values = level_values(columns, rows, penalty) if columns else []
    if params.max_points:
        return _bedside_card(model, columns, values, rows, max_points=params.max_points)
    return _scaled_card(model, columns, values, rows, params=params)
