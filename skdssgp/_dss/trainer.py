"""Fitting a model of cascades: grow the layers, join them, and calibrate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._history.records import collect_records
from .._losses.links import probabilities
from .._model.model import DecisionFunction, Link
from .._model.program import Program
from .._model.state import CascadeState
from .._prediction.importances import permutation_importances
from .._prediction.predictor import PackedFunction, Predictor
from .._preprocessing.problem import TrainingSet
from .._training.context import FitContext
from .calibration import fit_calibration
from .cascade import CascadeParams, Chain, grow_chains

CALIBRATION_SIZE = 2**16
_IMPORTANCE_ROWS = 2048


def _decision_function(
    data: TrainingSet,
    params: CascadeParams,
    chains: Sequence[Chain],
    one_vs_rest: bool,
    rng: np.random.Generator,
) -> DecisionFunction:
    """Return the calibrated mean of one class's chains, each cut at its best layer."""
    output = chains[0].output
    first = len(output.features)
    programs: list[Program] = []
    weights: list[float] = []
    for chain in chains:
        programs += [
            layer.shifted(first, len(programs)) for layer in chain.layers[: chain.best_layer + 1]
        ]
        weights += [0.0] * chain.best_layer + [1 / len(chains)]
    function = DecisionFunction(output.features, tuple(programs), tuple(weights), vote=params.vote)
    if params.calibrate:
        sample = data.problem(output).sample(CALIBRATION_SIZE, rng)
        raw = PackedFunction(function.pruned()).raw(data.table, sample.rows)
        function = replace(
            function, calibration=fit_calibration(raw, sample, one_vs_rest=one_vs_rest)
        )
    return replace(function, features=output.model_features).pruned()


def train_cascades(context: FitContext, params: CascadeParams) -> CascadeState:
    """Fit one-vs-rest decision functions with the paper's algorithms."""
    pool, rng = context.pool, context.rng
    pool.progress.expect(len(context.outputs) * params.n_runs * params.n_layers)
    chains = grow_chains(pool, params, context.outputs, context.warm_starts, rng)
    by_output = [[c for c in chains if c.output is output] for output in context.outputs]
    one_vs_rest = context.baseline.link is Link.SOFTMAX
    model = context.model(
        [_decision_function(pool.data, params, own, one_vs_rest, rng) for own in by_output]
    )
    records = [
        record._replace(kept=record.kept and record.layer <= chain.best_layer)
        for own in by_output
        for chain in own
        for record in chain.records
    ]
    predictor = Predictor(model)
    (importances,) = permutation_importances(
        lambda table: probabilities(predictor.scores(table)).T[None],
        predictor.cost,
        model.used_columns,
        context.data.whole_problem(),
        _IMPORTANCE_ROWS,
    )
    return CascadeState(
        model,
        context.classes,
        context.n_fits,
        collect_records(records),
        tuple(importances.tolist()),
        tuple(chain.state() for chain in chains),
    )
