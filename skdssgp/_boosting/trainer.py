"""Fitting a boosted model: choose the variables, grow some sums, and prune their mean."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from .._history.metrics import SAMPLE_SIZE, TrainingMetrics, confusion_sums, metrics_from_sums
from .._history.recorder import hardness
from .._history.records import RunRecord, RunResult, collect_records
from .._losses.base import Loss
from .._model.model import Stage
from .._model.program import Program
from .._model.state import BoostingState, WarmStartState
from .._preprocessing.problem import OutputSpec, Problem
from .._training.context import FitContext
from .._utils.versions import versions
from .construction import Construction, construct
from .early_stopping import Folds
from .given import GivenTerm
from .grower import Start
from .growth import GrownSum, grow_sum
from .params import BoostingParams
from .pruning import Teacher, prune
from .rules import weight_sign
from .stages import build_stages
from .support import are_supported
from .terms import WeightedSum
from .variables import Variable, linear_factor

_METRIC_ROWS = 8192


def _start(
    context: FitContext, params: BoostingParams, output: OutputSpec, given: Sequence[Program]
) -> Start:
    """Return what every sum starts from. Its first terms are variables too, but not searched."""
    (own,), loss, rng = context.outputs, params.loss, context.rng
    problem = context.pool.data.whole_problem(own.features, own.model_features)
    _, y, weights = problem.sample(SAMPLE_SIZE, rng)
    baseline = loss.baseline(loss.targets(y), weights)
    variables, law, rule = (
        construct(problem, params, baseline, rng) if params.max_rounds else Construction([], [], ())
    )
    # Without rounds, the given terms are the whole model.
    resumed = context.warm_starts if params.max_rounds or not given else ()
    earlier = (p for start in resumed for p in start.programs)
    programs = [
        p
        for p in dict.fromkeys([*law, *earlier])
        if len(p)
        and p.uses_only(params.ops)
        and weight_sign(p, own.model_features, params.constraints) is not None
    ]
    terms = [(linear_factor(len(variables) + k),) for k in range(len(given) + len(programs))]
    variables += [Variable(p, np.zeros(1), (False,) * 5) for p in (*given, *programs)]
    first = [rule] if rule else terms[len(given) :]
    return Start(output, variables, baseline, terms[: len(given)], first, is_final=bool(rule))


def _sound(sums: Sequence[GrownSum]) -> list[GrownSum]:
    """Return the sums, without any that missed most of what a clear best one found."""
    best = min(own.unexplained for own in sums)
    return [own for own in sums if own.unexplained <= max((1 + best) / 2, best + 0.25)]


def _mean(sums: Sequence[GrownSum]) -> WeightedSum:
    return WeightedSum.mean([own.terms for own in _sound(sums)])


def _teacher(
    context: FitContext,
    params: BoostingParams,
    output: OutputSpec,
    given: Sequence[Program],
    sums: Sequence[GrownSum],
    n_folds: int,
) -> Teacher:
    """Return the mean of the sums for pruning, with the user's terms first."""
    mean, min_support = _mean(sums), params.constraints.min_support
    programs = tuple(dict.fromkeys([*given, *mean.programs]))
    eligible = are_supported(context.data.table, output.model_features, programs, min_support)
    eligible[: len(given)] = True
    least = min(own.unexplained for own in sums)
    mean = WeightedSum(programs, mean.weights_on(programs))
    return Teacher(mean, [own.curve for own in _sound(sums)[:n_folds]], eligible, given, least)


def _run_records(
    context: FitContext, loss: Loss, problem: Problem, seed: int, sums: Sequence[GrownSum]
) -> list[RunRecord]:
    """Return a run's record for each class, with that class against the rest, or a regressor's."""
    mean, (rows, y, weights) = _mean(sums), problem.sample(_METRIC_ROWS, context.rng)
    scores, targets = mean.scores(problem, rows), loss.targets(y)
    if loss.link.is_regression:
        error = loss.error(targets, scores, weights)
        metrics = [TrainingMetrics(error, error, 0.0, 0.0, not mean.programs, error**2)]
    else:
        margins = scores if len(scores) == 1 else (scores == scores.max(axis=0)) - 0.5
        metrics = [
            metrics_from_sums(
                confusion_sums(own[None], np.zeros(1), truth > 0, weights + 1e-300)[0], None
            )
            for own, truth in zip(margins, targets, strict=True)
        ]
    # The sums' learning curves are alike, so the first stands for all.
    records = (
        sums[0].recorder.history(),
        hardness([own.recorder for own in sums], lambda rows: rows),
    )
    costs = sum(own.fit_time for own in sums), sum(own.row_evaluations for own in sums)
    return [
        RunRecord(k, 0, True, RunResult(seed, own, mean.n_instructions, *costs, *records))
        for k, own in zip(context.class_indices, metrics, strict=True)
    ]


def train_boosted(
    context: FitContext, params: BoostingParams, output: OutputSpec, given: Sequence[GivenTerm]
) -> BoostingState:
    """Fit one sum of terms, with a weight on each term for every output."""
    if not context.class_indices:
        return _constant_state(context)
    pool, scaled = context.pool, [term.scaled for term in given]
    problem = pool.data.whole_problem(output.features, output.model_features)
    start = _start(context, params, output, scaled)
    runs = [
        Folds.for_problem(problem, params.growth_limit.by_count, seed)
        for seed in context.rng.integers(2**32, size=params.n_runs).tolist()
    ]
    jobs = [
        [partial(grow_sum, start, params, folds, fold)]
        for folds in runs
        for fold in range(folds.n_used)
    ]
    pool.progress.expect(len(jobs) + 1)
    results = iter(pool.map(jobs, time_share=1 - params.pruning.time_share))
    sums, records = [], []
    for folds in runs:
        if own := [result.value for (result,) in islice(results, folds.n_used) if result]:
            sums += own
            records += _run_records(context, params.loss, problem, folds.seed, own)
    teacher = _teacher(context, params, output, scaled, sums, runs[0].n_used)
    job = partial(prune, output, params, teacher, int(context.rng.integers(2**32)))
    front = pool.map([[job]])[0][0].value
    model, stages = build_stages(context, params, output.model_features, front, given)
    searched = front.programs[len(given) :]
    return BoostingState(
        model,
        context.classes,
        context.n_fits,
        collect_records(records),
        stages[-1].importances,
        (WarmStartState(0, context.outputs[0].model_features, searched),),
        tuple(stages),
        _provenance(context),
    )


def _constant_state(context: FitContext) -> BoostingState:
    """Return the state of a fit in which only one class has any weight."""
    model, nothing = (
        replace(context.baseline, is_boosted=True),
        (0.0,) * len(context.baseline.columns),
    )
    stage = Stage(tuple((function.intercept,) for function in model.functions), 0.0, 0.0, nothing)
    records, origin = collect_records([]), _provenance(context)
    return BoostingState(
        model, context.classes, context.n_fits, records, nothing, (), (stage,), origin
    )


def _provenance(context: FitContext) -> dict[str, str]:
    return {"Training rows": f"{context.data.table.n_represented:,}", **versions()}
