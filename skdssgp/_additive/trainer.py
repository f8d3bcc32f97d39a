"""Fitting a boosted model: choose the variables, grow some sums, and prune their mean."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from .._formula.signs import weight_sign
from .._kernels.factors import LINEAR
from .._model.model import Stage
from .._model.program import Program
from .._model.state import BoostingState, WarmStartState
from .._training.context import FitContext
from .._training.history.metrics import SAMPLE_SIZE, TrainingMetrics, metrics_by_class
from .._training.history.recorder import hardness
from .._training.history.records import RunRecord, RunResult, collect_records
from .._training.preprocessing.problem import OutputSpec, Problem
from .._training.working_set import sampled_rows
from .._utils.sampling import SMALL_SAMPLE
from .._utils.warnings import warn
from .averaging import prune
from .constraints.given import GivenTerm
from .grower import Start
from .growth import Folds, GrownSum, grow_sum
from .params import BoostingParams
from .proposers.construction import construct
from .refining import refined
from .stages import build_stages
from .sums import mean
from .terms import line
from .variables import Variable, VariableSet

# The share of ``max_time`` that is kept for pruning.
_PRUNING_SHARE = 0.15


def _start(
    context: FitContext, params: BoostingParams, output: OutputSpec, given: Sequence[Program]
) -> Start:
    """Return what every sum starts from. Its first terms are variables too, but not searched."""
    (searched,), loss, rng = context.outputs, params.loss, context.rng
    problem = context.pool.data.whole_problem(searched)
    baseline = sampled_rows(problem, loss, SAMPLE_SIZE, rng).baseline
    variables, law = (
        construct(problem, params, baseline, rng, context.pool.stop)
        if params.max_rounds
        else ([], [])
    )
    # Without rounds, the given terms are the whole model.
    resumed = context.warm_starts if params.max_rounds or not given else ()
    earlier = (p for start in resumed for p in start.programs)
    programs = [
        p
        for p in dict.fromkeys([*law, *earlier])
        if len(p)
        and p.uses_only(params.ops)
        and weight_sign(p, searched.model_features, params.constraints) is not None
    ]
    terms = [line(len(variables) + k) for k in range(len(given) + len(programs))]
    variables += [Variable(p, np.zeros(1), (False,) * (LINEAR + 1)) for p in (*given, *programs)]
    return Start(
        output,
        VariableSet(variables, params.ops),
        baseline,
        terms[: len(given)],
        terms[len(given) :],
    )


def _run_records(
    context: FitContext, problem: Problem, seed: int, sums: Sequence[GrownSum]
) -> list[RunRecord]:
    """Return a run's record for each class, with that class against the rest, or a regressor's."""
    loss, averaged = context.loss, mean([grown.terms for grown in sums])
    rows = sampled_rows(problem, loss, 2 * SMALL_SAMPLE, context.rng)
    scores, targets, weights = averaged.scores(problem, rows), rows.y, rows.weights
    if loss.link.is_regression:
        error = loss.error(targets, scores, weights)
        metrics = [TrainingMetrics(error, error, 0.0, 0.0, not averaged.terms, error**2)]
    else:
        metrics = metrics_by_class(scores, targets, weights)
    # The sums' learning curves are alike, so the first stands for all.
    records = sums[0].recorder.history(), hardness([s.recorder for s in sums], lambda rows: rows)
    size = int(averaged.variables.lengths(averaged.terms).sum())
    costs = sum(s.fit_time for s in sums), sum(s.row_evaluations for s in sums)
    return [
        RunRecord(k, 0, True, RunResult(seed, of_class, size, *costs, *records))
        for k, of_class in zip(context.class_indices, metrics, strict=True)
    ]


def train_boosted(
    context: FitContext, params: BoostingParams, output: OutputSpec, given: Sequence[GivenTerm]
) -> BoostingState:
    """Fit one sum of terms, with a weight on each term for every output."""
    if not context.class_indices:
        return _constant_state(context)
    pool, scaled = context.pool, [term.scaled for term in given]
    problem = pool.data.whole_problem(output)
    start = _start(context, params, output, scaled)
    *seeds, last_seed = context.rng.integers(2**32, size=params.n_runs + 1).tolist()
    folds = Folds.for_problem(problem, params.growth_limit().by_count)
    grow = partial(grow_sum, start, params, folds)
    jobs = [[partial(grow, seed, fold)] for seed in seeds for fold in range(folds.n_used)]
    pool.progress.expect(len(jobs) + 1)
    results = iter(pool.map(jobs, time_share=1 - _PRUNING_SHARE))
    sums, records = [], []
    for seed in seeds:
        if finished := [result.value for (result,) in islice(results, folds.n_used) if result]:
            sums += finished
            records += _run_records(context, problem, seed, finished)
    if 2 * sum(grown.is_contradicted for grown in sums) > len(sums):
        warn(
            "What the model learns holds far better on rows held out of X than on X_val, so it was "
            "stopped early. Check that X_val and y_val have the columns and units of X and y. A "
            "Pipeline transforms X_val only if that is named in its transform_input."
        )
    job = partial(prune, sums, start, params, last_seed)
    front = pool.map([[job]])[0][0].value
    searched = tuple(dict.fromkeys(front.programs[len(given) :]))
    front, features, n_rows = refined(context, params, start, front)
    model, stages = build_stages(context, params, features, front, given)
    return BoostingState(
        model,
        context.classes,
        context.n_fits,
        collect_records(records),
        stages[-1].importances,
        (WarmStartState(0, context.outputs[0].model_features, searched),),
        tuple(stages),
        n_rows=n_rows,
    )


def _constant_state(context: FitContext) -> BoostingState:
    """Return the state of a fit in which only one class has any weight."""
    model = replace(context.baseline, is_sum_of_terms=True)
    nothing = (0.0,) * len(model.columns)
    stage = Stage(tuple((function.intercept,) for function in model.functions), 0.0, 0.0, nothing)
    records = collect_records([])
    return BoostingState(model, context.classes, context.n_fits, records, nothing, (), (stage,))
