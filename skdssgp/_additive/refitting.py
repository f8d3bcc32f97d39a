"""Refitting a model's weights on new rows, while its terms stay as they are."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.streams import WholeTable
from .._formula.codes import special_code
from .._formula.signs import weight_sign
from .._glm.losses.base import Loss
from .._glm.losses.regression import PinballLoss, RegressionLoss
from .._glm.rows import Rows
from .._glm.updating import weight_changes
from .._model.model import Link, Model, Stage
from .._model.state import SumState
from .._training.checking import MAX_ROWS
from .._training.passes import Part, sum_over_table
from .._training.prediction.importances import model_importances
from .._training.prediction.predictor import PackedFunction, Predictor, weight_matrix
from .._training.preprocessing.problem import Problem, TrainingSet
from .._training.summaries import profiled
from .._training.working_set import WorkingSets, sampled_rows
from .._utils.memory import rows_in_budget
from .._utils.sampling import SMALL_SAMPLE
from .._utils.typing import Floats
from .constraints.given import centre_and_unit

# The share of the memory budget for the terms' outputs.
_MEMORY_SHARE = 2
# Rounding a weight moves no score by more than this share of the noise.
_PRECISION = 1e-6


class Refit(NamedTuple):
    """The new rows, the ``whole`` table if they are a sample, and how to learn from them.

    ``loss_of`` gives the loss for some data. ``prior_rows`` is as for `weight_changes`.
    """

    data: TrainingSet
    whole: WholeTable | None
    loss_of: Callable[[TrainingSet], Loss]
    prior_rows: float | None


def _scored_problem(model: Model, refit: Refit) -> tuple[Problem, Loss]:
    """Return the problem of the new rows with a model's scores as offsets, and its loss."""
    data = refit.data.with_offsets(Predictor(model).scores)
    return data.whole_problem(), refit.loss_of(data)


def working_rows(model: Model, refit: Refit, n_terms: int) -> Rows:
    """Return as many rows as fit in memory, the hard ones first, with the scores as offsets."""
    problem, loss = _scored_problem(model, refit)
    size = rows_in_budget(n_terms, _MEMORY_SHARE)
    sets = WorkingSets(problem, loss, size, strategy=None, rng=np.random.default_rng(0))
    return sets.draw([sets.pool.offsets])


def _with_weights(model: Model, weights: Floats) -> Model:
    functions = tuple(
        replace(function, intercept=row[0], weights=tuple(row[1:]))
        for function, row in zip(model.functions, weights.tolist(), strict=True)
    )
    return replace(model, functions=functions)


def _learnt(model: Model, loss: Loss) -> list[int]:
    """Return the places of the functions that a loss has outputs for."""
    return list(loss.class_indices) if model.link is Link.SOFTMAX else [0]


def _signs(model: Model) -> Floats:
    """Return the sign that each weight must have, or 0."""
    function = model.functions[0]
    signs = []
    for program, weight in zip(function.programs, function.weights, strict=True):
        sign = weight_sign(program, function.features, model.constraints)
        if sign != 0 and special_code(program, function.features):
            sign = 0
        # What the fit has proved of a term may not show in the columns' own units.
        signs.append(math.copysign(1, weight) if sign is None else sign)
    return np.array(signs, float)


def _with_new_weights(model: Model, refit: Refit) -> Model:
    """Return the model with new weights on its terms. Its intercepts keep a typical row's score."""
    function = model.functions[0]
    # An offset is the first program, and keeps its weight of 1.
    first = 1 if model.has_offset else 0
    n_terms = len(function.programs) - first
    if not n_terms:
        return model
    rows = working_rows(model, refit, n_terms)
    outputs = PackedFunction(function, n_terms).outputs(refit.data.table, rows.indices)
    centres, units = np.transpose([centre_and_unit(output) for output in outputs])
    outputs -= centres[:, None]
    outputs *= units[:, None]
    # A weight in the user's units is one in the solver's, times this.
    if isinstance(rows.loss, RegressionLoss) and model.link is Link.IDENTITY:
        units *= rows.loss.scale
    weights = weight_matrix(model)
    learnt = _learnt(model, rows.loss)
    old = weights[learnt, 1 + first :]
    signs = _signs(model)[first:]
    outputs = outputs.astype(np.float32)
    changes = weight_changes(rows, outputs, old / units, signs, prior_rows=refit.prior_rows)
    scales = 10 ** -np.floor(np.log10(_PRECISION * units))
    new = np.where(changes, np.rint((old + changes * units) * scales) / scales, old)
    weights[learnt, 0] -= (new - old) @ centres
    weights[learnt, 1 + first :] = new
    return _with_weights(model, weights)


def _residuals(rows: Rows) -> Floats:
    """Return the weighted sum of each output's residuals, and then the weight."""
    residuals = rows.y - rows.loss.inverse_link(rows.offsets)
    return np.append(residuals @ rows.weights.astype(float), rows.total_weight)


def _part_residuals(model: Model, loss: Loss, part: Part) -> Floats:
    scored = replace(part.problem, offsets=Predictor(model).scores(part.problem.table))
    return _residuals(part._replace(problem=scored).rows(loss))


def _unbiased(model: Model, refit: Refit, whole: WholeTable | None = None) -> Model:
    """Return the model whose totals are those of the rows, or of the ``whole`` table."""
    problem, loss = _scored_problem(model, refit)
    rows = sampled_rows(problem, loss, MAX_ROWS, np.random.default_rng(0))
    y = rows.y
    if whole and not isinstance(loss, PinballLoss):
        totals = sum_over_table(model, refit.data, whole, partial(_part_residuals, model, loss))
        if totals is not None:
            sampled = _residuals(rows)
            # The sample's targets are moved until its mean residual is that of the table.
            gaps = totals[:-1] / totals[-1] - sampled[:-1] / sampled[-1]
            y = y + gaps.astype(y.dtype)[:, None]
    weights = weight_matrix(model)
    shifts = loss.unscaled(loss.intercepts(y, rows.offsets, rows.weights)[:, None])
    weights[_learnt(model, loss), :1] += shifts
    return _with_weights(model, weights)


def refitted_sum(state: SumState, refit: Refit) -> SumState:
    """Return the state with new weights. The smaller models on its pruning path are dropped."""
    model = state.model
    data = refit.data
    if len(model.distinct_functions) > 1:
        raise ValueError("Each class of this old model has terms of its own. Fit it again.")
    model = _unbiased(_with_new_weights(model, refit), refit)
    if refit.whole:
        model = _unbiased(model, refit, refit.whole)
    if model.is_capped:
        offsets = Predictor(model).offsets(data.table) + np.zeros(data.table.n_rows)
        cap = refit.loss_of(replace(data, offsets=offsets)).max_score
        model = replace(model, max_score=max(model.max_score, cap))
    model = profiled(model, data)
    importances = model_importances(model, data.whole_problem(), SMALL_SAMPLE)
    stage = replace(Stage.of(model, loss=math.nan, error=math.nan), importances=importances)
    return replace(state, model=model, importances=importances, stages=(stage,))
