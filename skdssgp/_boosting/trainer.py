"""Fitting a boosted model: grow sums for every output, prune their means, and share the budget."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._history.records import RunRecord, collect_records
from .._model.model import DecisionFunction
from .._model.program import Program
from .._model.state import BoostingState, WarmStartState
from .._parallel.pool import Job
from .._preprocessing.problem import OutputSpec
from .._training.context import FitContext
from .._utils.decimals import significant
from .growth import grow_sums
from .params import BoostingParams
from .pruning import PruningPath, nested_sums, pruning_path
from .stages import WEIGHT_DIGITS, build_stages
from .terms import WeightedSum


def _grow_and_prune(
    context: FitContext, params: BoostingParams
) -> tuple[list[PruningPath], list[RunRecord]]:
    """Return each output's pruning path, and the records of all runs."""
    pool, outputs = context.pool, context.outputs
    starts = {
        start.class_index: tuple(p for p in start.programs if p.uses_only(params.ops))
        for start in context.warm_starts
    }

    def job(function: Callable[..., Any], output: OutputSpec, argument: Any) -> Job:
        return partial(function, output, params, argument, int(context.rng.integers(2**32)))

    rounds = [
        [job(grow_sums, output, starts.get(output.class_index, ())) for output in outputs]
        for _ in range(params.n_runs)
    ]
    by_round = pool.map(rounds, time_share=1 - params.pruning.time_share)
    jobs, records = [], []
    for output, results in zip(outputs, zip(*by_round, strict=True), strict=True):
        finished = [result for result in results if result]
        jobs.append(job(pruning_path, output, [terms for sums, _ in finished for terms in sums]))
        records += [RunRecord(output.class_index, 0, True, run) for _, run in finished]
    return [result.value for result in pool.map([jobs])[0]], records


def _function(
    output: OutputSpec, order: tuple[Program, ...], terms: WeightedSum
) -> DecisionFunction:
    """Return a sum as a decision function, with its programs in ``order`` and rounded weights.

    No weight is zero, which would drop its program and shift the others.
    """
    by_program = dict(zip(terms.programs, terms.weights[1:], strict=True))
    programs = order[: len(by_program)]
    intercept, *weights = (
        significant(weight or 1e-30, WEIGHT_DIGITS)
        for weight in (terms.weights[0], *(by_program[program] for program in programs))
    )
    return DecisionFunction(output.model_features, programs, tuple(weights), intercept)


def train_boosted(context: FitContext, params: BoostingParams) -> BoostingState:
    """Fit one-vs-rest sums of programs, whose terms are in the order that the stages add them."""
    paths, records = _grow_and_prune(context, params)
    nested, outputs = nested_sums(paths, params), context.outputs
    orders = [
        tuple(dict.fromkeys(program for terms in sums for program in terms.programs))
        for sums in zip(*nested, strict=True)
    ]
    functions = [list(map(_function, outputs, orders, sums)) for sums in nested]
    model = context.model([function.pruned() for function in functions[-1]])
    weights = [
        tuple((f.intercept, *f.weights) for f in context.model(own).functions) for own in functions
    ]
    stages = build_stages(model, weights, context.data)
    warm_starts = tuple(
        WarmStartState(output.class_index, output.model_features, order)
        for output, order in zip(outputs, orders, strict=True)
    )
    return BoostingState(
        stages[-1].apply_to(model),
        context.classes,
        context.n_fits,
        collect_records(records),
        stages[-1].importances,
        warm_starts,
        tuple(stages),
    )
