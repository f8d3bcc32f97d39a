"""Fitting a boosted model: choose the variables, grow some sums, and prune their mean."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from .._history.metrics import SAMPLE_SIZE, TrainingMetrics, confusion_sums, metrics_from_sums
from .._history.recorder import hardness
from .._history.records import RunRecord, RunResult, collect_records
from .._losses.base import Loss
from .._model.model import Stage
from .._model.state import BoostingState, WarmStartState
from .._preprocessing.problem import Problem
from .._training.context import FitContext
from .construction import construct
from .early_stopping import Folds
from .growth import GrownSum, Start, grow_sum
from .params import BoostingParams
from .pruning import prune
from .stages import build_stages
from .terms import WeightedSum
from .variables import Variable, linear_factor

_METRIC_ROWS = 8192


def _start(context: FitContext, params: BoostingParams, problem: Problem) -> Start:
    """Return what every sum starts from. The terms of a law or a warm start are variables too."""
    loss, (output,), rng = params.loss, context.outputs, context.rng
    _, y, weights = problem.sample(SAMPLE_SIZE, rng)
    baseline = loss.baseline(loss.targets(y), weights)
    variables, law, rule = construct(problem, loss, baseline, params.ops, rng)
    earlier = (p for start in context.warm_starts for p in start.programs)
    programs = [p for p in dict.fromkeys([*law, *earlier]) if len(p) and p.uses_only(params.ops)]
    terms = [(linear_factor(len(variables) + k),) for k in range(len(programs))]
    variables += [Variable(program, np.zeros(1), (False,) * 5) for program in programs]
    return Start(output, variables, baseline, [rule] if rule else terms, is_final=bool(rule))


def _mean(sums: Sequence[GrownSum]) -> WeightedSum:
    """Return the mean of the sums, without any that missed most of what a clear best one found."""
    best = min(own.unexplained for own in sums)
    limit = max((1 + best) / 2, best + 0.25)
    return WeightedSum.mean([own.terms for own in sums if own.unexplained <= limit])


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


def train_boosted(context: FitContext, params: BoostingParams) -> BoostingState:
    """Fit one sum of terms, with a weight on each term for every output."""
    if not context.class_indices:
        return _constant_state(context)
    pool, (output,), pruning = context.pool, context.outputs, params.pruning
    problem = pool.data.whole_problem(output.features, output.model_features)
    start = _start(context, params, problem)
    runs = [
        Folds.for_problem(problem, seed)
        for seed in context.rng.integers(2**32, size=params.n_runs).tolist()
    ]
    jobs = [
        [partial(grow_sum, start, params, folds, fold)]
        for folds in runs
        for fold in range(folds.n_used)
    ]
    pool.progress.expect(len(jobs) + 1)
    results = iter(pool.map(jobs, time_share=1 - pruning.time_share))
    sums, records = [], []
    for folds in runs:
        if own := [result.value for (result,) in islice(results, folds.n_used) if result]:
            sums += own
            records += _run_records(context, params.loss, problem, folds.seed, own)
    # A regressor's tolerance for pruning shrinks with its noise, so that an exact law stays exact.
    noise = (
        max(min(own.unexplained for own in sums), 1e-7) if params.loss.link.is_regression else 1.0
    )
    job = partial(prune, output, params, _mean(sums), noise, int(context.rng.integers(2**32)))
    path = pool.map([[job]])[0][0].value
    model, stages = build_stages(context, params.loss, output, path)
    order = tuple(dict.fromkeys(program for terms in path for program in terms.programs))
    return BoostingState(
        model,
        context.classes,
        context.n_fits,
        collect_records(records),
        stages[-1].importances,
        (WarmStartState(0, output.model_features, order),),
        tuple(stages),
    )


def _constant_state(context: FitContext) -> BoostingState:
    """Return the state of a fit in which only one class has any weight."""
    model, nothing = context.baseline, (0.0,) * len(context.baseline.columns)
    stage = Stage(tuple((function.intercept,) for function in model.functions), 0.0, 0.0, nothing)
    return BoostingState(
        model, context.classes, context.n_fits, collect_records([]), nothing, (), (stage,)
    )
