"""Joining the layers of one class into its decision function."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._glm.splitting import Holdout
from ..._model.model import DecisionFunction, Link
from ..._model.program import Program
from ..._training.context import FitContext
from ..._training.prediction.predictor import PackedFunction
from ..._training.preprocessing.problem import OutputSpec
from .calibration import as_log_probability, fit_calibration, tempered
from .params import CascadeParams

# The most rows on which a calibration is fitted, and the most on which it is then tempered.
CALIBRATION_SIZE = 2**16


def raw_function(
    output: OutputSpec, cascades: Sequence[Sequence[Program]], params: CascadeParams
) -> DecisionFunction:
    """Return the mean of some cascades on the search's features, each as its last layer."""
    programs: list[Program] = []
    weights: list[float] = []
    for layers in cascades:
        programs += [layer.shifted(len(output.features), len(programs)) for layer in layers]
        weights += [0.0] * (len(layers) - 1) + [1 / len(cascades)]
    return DecisionFunction(output.features, tuple(programs), tuple(weights), vote=params.vote)


def decision_function(
    context: FitContext,
    params: CascadeParams,
    holdout: Holdout,
    output: OutputSpec,
    cascades: Sequence[Sequence[Program]],
) -> DecisionFunction:
    """Return the calibrated mean of some cascades, on the model's features."""
    function = raw_function(output, cascades, params)
    calibration = None
    if params.calibrate:
        problem = context.pool.data.problem(output)
        rng = np.random.default_rng(0)
        packed = PackedFunction(function.pruned())
        training = problem.without_weight(holdout.excluded)
        sample = training.sample(CALIBRATION_SIZE, rng)
        calibration = fit_calibration(packed.raw(training.table, sample.rows), sample)
        held_out = problem.take(holdout.calibration)
        sample = held_out.sample(CALIBRATION_SIZE, rng)
        calibration = tempered(calibration, packed.raw(held_out.table, sample.rows), sample)
        if context.baseline.link is Link.SOFTMAX:
            calibration = as_log_probability(calibration)
    return replace(function, features=output.model_features, calibration=calibration).pruned()
