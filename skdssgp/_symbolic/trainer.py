"""Fitting `DSSGPRegressor`: run the searches, choose the front, and make its models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._formula.terms.parsing import ParsedTerm
from .._model.features import Feature
from .._model.model import DecisionFunction, TermSummary
from .._model.state import FrontFormula, SymbolicState, WarmStartState
from .._training.context import FitContext
from .._training.fingerprints import fingerprinted
from .._training.history.records import RunRecord, collect_records
from .._training.prediction.importances import permutation_importances
from .._training.prediction.staged import StagedPredictor
from .._training.preprocessing.problem import OutputSpec
from .._training.preprocessing.target_encoding import CrossFittedTable
from .._training.summaries import column_quantiles, summarised, with_bands
from .._utils.memory import rows_in_budget
from .compiling import weighted_program, whole_program
from .formula import Formula
from .front import Choice, chosen_front
from .given import earlier_formulas, users_formulas
from .params import SymbolicParams
from .rows import Split, read_inputs, relevant_inputs
from .run import SEARCH_ROWS, run_search

_MAX_INPUTS, _IMPORTANCE_ROWS = 64, 512
# The share of ``max_time`` that is kept for the front.
_FRONT_SHARE = 0.1


def _inputs_and_formulas(
    context: FitContext, split: Split, params: SymbolicParams, terms: Sequence[ParsedTerm]
) -> tuple[OutputSpec, list[Formula], SymbolicParams]:
    """Return the features to search, the formulas to start from, and settings that allow those."""
    (output,), table = context.outputs, context.pool.data.table
    rows = split.training[: min(SEARCH_ROWS, rows_in_budget(len(output.features) + 1, 1 / 8))]
    inputs = read_inputs(context.pool.data.whole_problem(output), rows)
    kept = relevant_inputs(inputs, context.data.y[rows], _MAX_INPUTS)
    features = [output.model_features[k] for k in kept]
    given = [*users_formulas(terms, context.data.table, features)]
    params = replace(params, vocabulary=params.vocabulary.with_formulas(given))
    for term, formula in zip(terms, given, strict=True):
        if (size := params.vocabulary.size(formula)) > params.max_instructions:
            raise term.error(f"It needs {size} instructions, which is over max_instructions")
    inlined = params.vocabulary.with_operators_inlined()
    resumed = [f for start in context.warm_starts for f in earlier_formulas(start, features)]
    resumed = [formula for formula in resumed if inlined.allows(formula)]
    params = replace(params, vocabulary=params.vocabulary.with_formulas(resumed))
    added = features[len(kept) :]
    if isinstance(table, CrossFittedTable):
        added = [*map(table.reading, added)]
    searched = (*(output.features[k] for k in kept), *added)
    return OutputSpec(0, searched, tuple(features)), given + resumed, params


def _front_formulas(
    context: FitContext, features: tuple[Feature, ...], front: Sequence[Choice], has_power: bool
) -> list[FrontFormula]:
    """Return each formula as the function of a model, with its loss and its importances."""
    programs, scales, intercepts = zip(
        *(weighted_program(choice.formula, has_power) for choice in front), strict=True
    )
    joint = DecisionFunction.of_terms(features, programs)
    weights = np.column_stack([intercepts, np.diag(scales)])
    staged, problem = StagedPredictor(joint, list(weights[:, None])), context.data.whole_problem()
    used = sorted({feature.column for feature in joint.features})
    importances = permutation_importances(
        staged.scores, staged.cost, used, problem, _IMPORTANCE_ROWS
    )
    summaries: Sequence[TermSummary] = summarised(joint, context.data, False).summaries
    formulas = []
    for k, (program, choice) in enumerate(zip(programs, front, strict=True)):
        function = DecisionFunction((), (), (), intercepts[k])
        if len(program):
            function = replace(
                DecisionFunction.of_terms(features, [program]),
                weights=(scales[k],),
                intercept=intercepts[k],
                summaries=(summaries[k]._replace(n_instructions=len(program)),),
            )
            function = fingerprinted(function, context.data, range(1))
        bands = with_bands(context.model([function]), context.data).bands
        formulas.append(FrontFormula(function, choice.loss, tuple(importances[k].tolist()), bands))
    return formulas


def train_symbolic(
    context: FitContext, params: SymbolicParams, terms: Sequence[ParsedTerm]
) -> SymbolicState:
    """Fit one formula, starting from the user's ``terms``."""
    pool, split = context.pool, Split.of(context.data.whole_problem())
    output, given, params = _inputs_and_formulas(context, split, params, terms)
    run = partial(run_search, output, split, given, params)
    seeds = context.rng.integers(2**32, size=params.n_runs).tolist()
    pool.progress.expect(len(seeds))
    rounds = pool.map([[partial(run, seed)] for seed in seeds], time_share=1 - _FRONT_SHARE)
    results = [result for (result,) in rounds if result]
    found = [formula for result in results for formula in result.value]
    chosen = chosen_front(found, pool.data.whole_problem(output), split, params, pool.stop)
    features, has_power = output.model_features, params.vocabulary.has_power
    front = _front_formulas(context, features, chosen, has_power)
    used = sorted({f.column for formula in front for f in formula.function.features})
    model = replace(
        context.model([front[-1].function]),
        is_sum_of_terms=True,
        quantiles=column_quantiles(context.data, used),
        bands=front[-1].bands,
    )
    best = min(results, key=lambda result: result.run.metrics.loss)
    programs = tuple(whole_program(choice.formula) for choice in chosen[1:])
    return SymbolicState(
        model,
        context.classes,
        context.n_fits,
        collect_records([RunRecord(0, 0, result is best, result.run) for result in results]),
        front[-1].importances,
        (WarmStartState(0, features, programs),),
        tuple(front),
    )
