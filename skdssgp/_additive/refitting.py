"""Refitting a sum's weights on new rows, while its terms stay as they are."""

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
from .._training.prediction.predictor import PackedFunction, Predictor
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


class _Scored(NamedTuple):
    """A problem whose offsets are a model's ``scores``, and its loss."""

    problem: Problem
    scores: Floats
    loss: Loss

    @classmethod
    def of(cls, model: Model, refit: Refit) -> "_Scored":
        scores = Predictor(model).scores(refit.data.table)
        data = replace(refit.data, offsets=scores if scores.ndim == 1 else None)
        return cls(data.whole_problem(), scores, refit.loss_of(data))

    def with_offsets(self, rows: Rows) -> Rows:
        """Return some of the rows with an offset for each class, which a problem cannot hold."""
        if self.scores.ndim == 1:
            return rows
        offsets = self.scores[rows.indices].T[list(self.loss.class_indices)]
        return replace(rows, offsets=np.ascontiguousarray(offsets, np.float32))

    def sample(self) -> Rows:
        """Return all the rows, or so many that they stand for all."""
        rng = np.random.default_rng(0)
        return self.with_offsets(sampled_rows(self.problem, self.loss, MAX_ROWS, rng))


def working_rows(model: Model, refit: Refit, n_terms: int) -> Rows:
    """Return as many rows as fit in memory, the hard ones first, with the scores as offsets."""
    scored = _Scored.of(model, refit)
    size = rows_in_budget(n_terms, _MEMORY_SHARE)
    sets = WorkingSets(scored.problem, scored.loss, size, None, np.random.default_rng(0))
    rows = sets.draw([scored.with_offsets(sets.pool).offsets])
    return scored.with_offsets(rows)


def _weights(model: Model) -> Floats:
    return np.array([(function.intercept, *function.weights) for function in model.functions])


def _with_weights(model: Model, weights: Floats) -> Model:
    pairs = zip(model.functions, weights.tolist(), strict=True)
    functions = (replace(f, intercept=own[0], weights=tuple(own[1:])) for f, own in pairs)
    return replace(model, functions=tuple(functions))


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
    first = int(model.has_offset)
    if not (n_terms := len(function.programs) - first):
        return model
    rows = working_rows(model, refit, n_terms)
    outputs = PackedFunction(function, n_terms).outputs(refit.data.table, rows.indices)
    centres, units = np.transpose([*map(centre_and_unit, outputs)])
    outputs -= centres[:, None]
    outputs *= units[:, None]
    # A weight in the user's units is one in the solver's, times this.
    if isinstance(rows.loss, RegressionLoss) and model.link is Link.IDENTITY:
        units *= rows.loss.scale
    weights = _weights(model)
    learnt = _learnt(model, rows.loss)
    old = weights[learnt, 1 + first :]
    signs = _signs(model)[first:]
    changes = weight_changes(rows, outputs.astype(np.float32), old / units, signs, refit.prior_rows)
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
    scores = Predictor(model).scores(part.problem.table)
    problem = replace(part.problem, offsets=scores if scores.ndim == 1 else None)
    every = np.arange(len(scores))
    rows = problem.rows(loss, every, problem.weights_of(every))
    return _residuals(_Scored(problem, scores, loss).with_offsets(rows))


def _unbiased(model: Model, refit: Refit, whole: WholeTable | None = None) -> Model:
    """Return the model whose totals are those of the rows, or of the ``whole`` table."""
    rows = _Scored.of(model, refit).sample()
    loss = rows.loss
    y = rows.y
    if whole and not isinstance(loss, PinballLoss):
        totals = sum_over_table(model, refit.data, whole, partial(_part_residuals, model, loss))
        if totals is not None:
            sampled = _residuals(rows)
            y = y + (totals[:-1] / totals[-1] - sampled[:-1] / sampled[-1]).astype(y.dtype)[:, None]
    weights = _weights(model)
    shifts = loss.unscaled(loss.intercepts(y, rows.offsets, rows.weights)[:, None])
    weights[_learnt(model, loss), :1] += shifts
    return _with_weights(model, weights)


def refitted_sum(state: SumState, refit: Refit) -> SumState:
    """Return the state with new weights. The smaller models on its front are dropped."""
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
