"""From a front to the fitted model: its terms in the columns' own units, and its stages."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data import Table
from .._glm.losses.base import Loss
from .._glm.losses.links import predictions
from .._model.features import Feature
from .._model.model import MAX_LOG, DecisionFunction, Link, Model, Stage
from .._model.neutral import factor_table
from .._model.operators import OPERATORS
from .._model.program import Program
from .._model.units import renumber_inputs, unscaled_program
from .._training.context import FitContext
from .._training.fingerprints import fingerprinted
from .._training.prediction.importances import permutation_importances
from .._training.prediction.offset import Offset
from .._training.prediction.staged import StagedPredictor
from .._training.summaries import column_quantiles, score_bands, summarised
from .._utils.decimals import rounded
from .._utils.floats import bounded
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats
from .averaging import PruningPath
from .constraints.given import GivenTerm
from .params import TrainerParams
from .sums import WeightedSum

# The rows that are shuffled for the importances. Every stage is scored on them for each column.
_IMPORTANCE_ROWS = 512


def _meaning(program: Program, features: Sequence[Feature]) -> tuple[Any, ...]:
    """Return what is equal for programs that differ only in how they single out some categories."""
    return tuple(
        (OPERATORS[i.op].multiplies, i.target, table) if (table := factor_table(i, features)) else i
        for i in program.instructions
    )


def _readable_terms(
    features: Sequence[Feature], front: PruningPath, given: Sequence[GivenTerm]
) -> tuple[DecisionFunction, list[Floats], list[int]]:
    """Return the front's terms as users read them, each once, and the weights of each stage.

    Also returns how many of those terms the first 0, 1, 2 and more programs of the front make.
    """
    places: dict[Feature, int] = {}
    terms = [(renumber_inputs(term.program, features, places), term.unit) for term in given]
    terms += [
        unscaled_program(program, features, places) for program in front.programs[len(given) :]
    ]
    features = tuple(places)
    programs = list[Program]()
    numbers = dict[Any, int]()
    conversion = np.zeros((1 + len(terms), 1 + len(terms)))
    conversion[0, 0] = 1
    widths = [1]
    for k, (program, unit) in enumerate(terms, start=1):
        # The user's terms are all kept, and each has a centre of its own.
        key = k if k <= len(given) else _meaning(program, features)
        number = numbers.setdefault(key, 1 + len(numbers))
        if number > len(programs):
            programs.append(program)
        conversion[k, number] = unit
        widths.append(1 + len(programs))
    weights = [w @ conversion[: w.shape[1], : widths[w.shape[1] - 1]] for w in front.weights]
    return DecisionFunction.of_terms(features, programs), weights, [n - 1 for n in widths]


def _in_users_units(weights: Floats, loss: Loss, given: Sequence[GivenTerm]) -> Floats:
    """Return the weights for the user's target, and for their terms as they are, not centred."""
    weights = loss.unscaled(weights)
    if given:
        of_given = weights[:, 1 : 1 + len(given)]
        weights[:, 0] = rounded(weights[:, 0] - of_given @ [term.centre for term in given], 14)
        for weight, term in zip(of_given.T.copy(), given, strict=True):
            for place, _, factor in term.removed:
                of_given[:, place] -= factor * weight
    return weights


def _after_offset(offset: Offset, function: DecisionFunction) -> DecisionFunction:
    """Return the sum of the offset and then a function's terms."""
    places: dict[Feature, int] = {}
    programs = [renumber_inputs(offset.program, offset.features, places)]
    programs += [
        renumber_inputs(program, function.features, places) for program in function.programs
    ]
    return DecisionFunction.of_terms(tuple(places), programs)


def plain_model(context: FitContext, features: Sequence[Feature], weighted: WeightedSum) -> Model:
    """Return a model that predicts as a sum does, for a scorer to judge."""
    programs = [*map(weighted.variables.program, weighted.terms)]
    function = DecisionFunction.of_terms(tuple(features), programs)
    weights = weighted.weights
    if offset := context.offset:
        function = _after_offset(offset, function)
        weights = np.insert(weights, 1, 1, 1)
    functions = tuple(
        replace(function, intercept=of_class[0], weights=of_class[1:])
        for of_class in context.all_weights(weights)
    )
    return replace(
        context.baseline, functions=functions, shared=len(functions) > 1, is_sum_of_terms=True
    )


def build_stages(
    context: FitContext,
    params: TrainerParams,
    features: Sequence[Feature],
    front: PruningPath,
    given: Sequence[GivenTerm],
    n_found: int,
) -> tuple[Model, list[Stage], range]:
    """Return the largest model of a front, its stages, and the places of the search's own terms.

    On the front, those are the ``n_found`` programs after the given ones.
    """
    loss = params.loss
    problem = context.data.whole_problem()
    function, weights, n_terms = _readable_terms(features, front, given)
    first = 1 if context.offset else 0
    found = range(first + len(given), first + n_terms[len(given) + n_found])
    weights = [_in_users_units(w, loss, given) for w in weights]
    if offset := context.offset:
        function = _after_offset(offset, function)
        weights = [np.insert(w, 1, 1, 1) for w in weights]
    staged = StagedPredictor(function, weights)

    def predict(table: Table) -> Any:
        scores = staged.scores(table)
        if loss.link.is_regression:
            return predictions(scores, loss.link)
        return loss.inverse_link(bounded(scores))

    def banded(table: Table) -> Floats:
        scores = staged.scores(table)
        if loss.link is Link.SOFTMAX:
            return np.array(loss.class_indices, float)[scores.argmax(axis=1)]
        return scores[:, 0]

    bands = score_bands(banded, context.data, rows_in_budget(len(weights) * loss.n_outputs, 1 / 4))
    used = sorted({feature.column for feature in function.features})
    importances = permutation_importances(predict, staged.cost, used, problem, _IMPORTANCE_ROWS)
    stages = [
        Stage(context.all_weights(stage_weights), stage_loss, error, tuple(shares), stage_bands)
        for stage_weights, stage_loss, error, shares, stage_bands in zip(
            weights, front.losses, front.errors, importances.tolist(), bands, strict=True
        )
    ]
    function = summarised(function, context.data, params.constraints.min_support > 1)
    function = fingerprinted(function, context.data, range(found.start, len(function.programs)))
    model = replace(
        context.baseline,
        functions=(function,) * len(context.baseline.functions),
        shared=len(context.baseline.functions) > 1,
        is_sum_of_terms=True,
        constraints=params.constraints,
        quantiles=column_quantiles(context.data, used),
        has_offset=bool(offset),
        required_columns=tuple(offset.required) if offset else (),
        max_score=loss.max_score if params.clip else MAX_LOG,
    )
    return stages[-1].apply_to(model), stages, found
