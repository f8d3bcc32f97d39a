"""The stages of a boosted model: their final weights, losses and importances."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data import Table
from .._losses.base import Loss
from .._model.model import DecisionFunction, Model, Stage
from .._prediction.importances import permutation_importances
from .._prediction.staged import StagedPredictor
from .._preprocessing.problem import OutputSpec
from .._training.context import FitContext
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats32
from .terms import WeightedSum

_LOSS_ROWS, _IMPORTANCE_ROWS = 8192, 512


def build_stages(
    context: FitContext, loss: Loss, output: OutputSpec, path: Sequence[WeightedSum]
) -> tuple[Model, list[Stage]]:
    """Return the largest model of a pruning path and its stages, with terms as stages add them."""
    order = tuple(dict.fromkeys(program for terms in path for program in terms.programs))
    weights = []
    for terms in path:
        places = {program: place for place, program in enumerate(terms.programs, start=1)}
        weights.append(terms.weights[:, [0, *(places[p] for p in order[: len(places)])]])
    function = DecisionFunction.of_terms(output.model_features, order)
    staged, data = StagedPredictor(function, weights), context.data

    def scores(table: Table) -> Floats32:
        return staged.scores(table).clip(-1e18, 1e18).astype(np.float32)

    held_out = data.validation or data
    n_rows = min(_LOSS_ROWS, rows_in_budget(len(path) * loss.n_outputs, 1 / 8))
    rows, y, shares = held_out.whole_problem().sample(max(n_rows, 256), np.random.default_rng(0))
    targets = loss.targets(y)
    metrics = [
        (
            loss.unscaled_loss(float(loss(targets, loss.clip(own)) @ shares)),
            loss.error(targets, own, shares),
        )
        for own in scores(held_out.table.take(rows))
    ]
    importances = permutation_importances(
        lambda table: np.array(list(map(loss.inverse_link, scores(table)))),
        staged.cost,
        sorted({feature.column for feature in function.features}),
        data.whole_problem(),
        _IMPORTANCE_ROWS,
    )
    stages = [
        Stage(context.all_weights(loss.unscaled(own)), *measured, tuple(shares))
        for own, measured, shares in zip(weights, metrics, importances.tolist(), strict=True)
    ]
    functions = (function,) * len(context.baseline.functions)
    model = replace(context.baseline, functions=functions, shared=len(functions) > 1)
    return stages[-1].apply_to(model), stages
