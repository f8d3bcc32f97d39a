"""Joining the layers of one class into its decision function."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._glm.splitting import Holdout
from .._model.model import DecisionFunction, Link
from .._model.program import Program
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import OutputSpec
from .._training.checking import all_rows
from .._training.context import FitContext
from .._utils.floats import bounded
from .calibration import LOG_PROBABILITY, as_log_probability, fit_calibration, tempered
from .params import CascadeParams
from .terms import shifted_sum

CALIBRATION_SIZE = 2**16


def raw_function(
    output: OutputSpec, cascades: Sequence[Sequence[Program]], params: CascadeParams
) -> DecisionFunction:
    """Return the mean of some cascades on the search's features, each its last layer or its sum."""
    programs: list[Program] = []
    weights: list[float] = []
    for layers in cascades:
        programs += [layer.shifted(len(output.features), len(programs)) for layer in layers]
        weights += [params.is_logit / len(cascades)] * (len(layers) - 1) + [1 / len(cascades)]
    vote = params.vote and not params.is_logit
    return DecisionFunction(output.features, tuple(programs), tuple(weights), vote=vote)


def _unbiased(
    context: FitContext,
    params: CascadeParams,
    output: OutputSpec,
    cascades: Sequence[Sequence[Program]],
) -> list[list[Program]]:
    """Return the cascades with the intercept under which the probabilities add up on all rows."""
    problem, loss = context.pool.data.problem(output).as_predicted(), context.loss
    rows = all_rows(problem, loss, context.pool.stop)
    function = replace(raw_function(output, cascades, params), features=problem.features).pruned()
    logits = PackedFunction(function).raw(problem.table, rows.indices)
    (shift,) = loss.intercepts(rows.y, bounded(logits)[None], rows.weights)
    # No other layer reads the last.
    return [[*layers[:-1], shifted_sum(layers[-1], shift)] for layers in cascades]


def decision_function(
    context: FitContext,
    params: CascadeParams,
    holdout: Holdout,
    output: OutputSpec,
    cascades: Sequence[Sequence[Program]],
) -> DecisionFunction:
    """Return the calibrated mean of some cascades, on the model's features."""
    if params.is_logit:
        cascades = _unbiased(context, params, output, cascades)
    function, calibration = raw_function(output, cascades, params), None
    one_vs_rest = context.baseline.link is Link.SOFTMAX
    if params.calibrate and params.is_logit:
        calibration = LOG_PROBABILITY if one_vs_rest else None
    elif params.calibrate:
        problem, rng = context.pool.data.problem(output), np.random.default_rng(0)
        packed = PackedFunction(function.pruned())
        seen, unseen = (
            (packed.raw(part.table, (sample := part.sample(CALIBRATION_SIZE, rng)).rows), sample)
            for part in (
                problem.without_weight(holdout.excluded),
                problem.take(holdout.calibration),
            )
        )
        calibration = tempered(fit_calibration(*seen), *unseen)
        calibration = as_log_probability(calibration) if one_vs_rest else calibration
    return replace(function, features=output.model_features, calibration=calibration).pruned()
