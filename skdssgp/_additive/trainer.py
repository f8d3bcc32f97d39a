"""Fitting a sum of terms: choose the variables, grow an ensemble, and prune its mean."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from .._formula.signs import weight_sign
from .._model.model import Stage
from .._model.program import Program
from .._model.state import NO_POPULATION, SumState, WarmStartState
from .._training.context import FitContext, Scorer
from .._training.history.metrics import SAMPLE_SIZE
from .._training.history.records import collect_records
from .._training.preprocessing.problem import OutputSpec
from .._training.sums import program_outputs
from .._training.working_set import sampled_rows
from .._utils.floats import bounded
from .._utils.memory import rows_in_budget
from .averaging import prune
from .choice import Run, chosen_runs, kept_members
from .constraints.conditioning import are_separating
from .constraints.given import GivenTerm
from .grower import SharedStart
from .growth import grow_member
from .params import FAINT_SHARE, ROWS_PER_TERM, WORKING_SIZE, TrainerParams
from .proposers.protocol import ProposerSettings
from .records import run_records
from .refining import refined
from .splits import Split, plan_splits
from .stages import build_stages, plain_model
from .sums import WeightedSum
from .terms import line
from .validation import check_validation
from .variables import Variable, VariableSet

# The share of ``max_time`` that is kept for pruning.
_PRUNING_SHARE = 0.15


def _given_ridges(context: FitContext, output: OutputSpec, given: Sequence[Program]) -> list[float]:
    """Return the share of the ridge for each of the user's terms, which no search has flattered.

    Only those whose weights would be infinite need one, and the full one only if rows are few.
    """
    if not given:
        return []
    problem = context.pool.data.whole_problem(output)
    size = min(WORKING_SIZE, rows_in_budget(len(given), 1 / 2))
    rows = sampled_rows(problem, context.loss, size, context.rng)
    outputs = bounded(program_outputs(problem, given, rows.indices))
    share = min(ROWS_PER_TERM * len(given) / max(problem.n_informative, 1), 1)
    return np.where(are_separating(outputs, rows, context.rng), share, FAINT_SHARE).tolist()


def _start(
    context: FitContext,
    search: ProposerSettings,
    params: TrainerParams,
    output: OutputSpec,
    given: Sequence[Program],
) -> SharedStart:
    """Return what every member starts from. Its first terms are variables too, but not searched."""
    (searched,) = context.outputs
    rng = context.rng
    problem = context.pool.data.whole_problem(searched)
    baseline = sampled_rows(problem, params.loss, SAMPLE_SIZE, rng).tempered().baseline
    variables, law = search.variables(problem, params, baseline, rng, context.pool.stop)
    # Without rounds, the given terms are the whole model.
    resumed = context.warm_starts if params.max_rounds or not given else ()
    earlier = (p for start in resumed for p in start.programs)
    programs = [
        p
        for p in dict.fromkeys([*law, *earlier])
        if len(p)
        and not (params.starts_linear and p.is_input)
        and p.uses_only(params.ops)
        and weight_sign(p, searched.model_features, params.constraints) is not None
    ]
    terms = [line(len(variables) + k) for k in range(len(given) + len(programs))]
    variables += map(Variable.of_term, [*given, *programs])
    return SharedStart(
        search=search,
        output=output,
        variables=VariableSet(variables, params.ops),
        baseline=baseline,
        given=dict(zip(terms, _given_ridges(context, output, given), strict=False)),
        terms=terms[len(given) :],
    )


def _grown_runs(
    context: FitContext, start: SharedStart, params: TrainerParams, seeds: Sequence[int]
) -> list[Run]:
    """Return the members of each run. Once the time is up, no more are begun."""
    pool = context.pool
    plan = plan_splits(pool.data.whole_problem(start.output), params, seeds)
    jobs = [[partial(grow_member, start, params, split)] for run in plan for split in run]
    pool.progress.expect(len(jobs) + 1)
    results = iter(pool.map(jobs, time_share=1 - _PRUNING_SHARE))
    runs = ([result.value for (result,) in islice(results, len(run)) if result] for run in plan)
    return [run for run in runs if run]


def _scorer_loss(
    context: FitContext, params: TrainerParams, output: OutputSpec, scorer: Scorer, split: Split
) -> Callable[[WeightedSum], float]:
    """Return the user's scorer on a member's validation rows."""
    problem = context.pool.data.whole_problem()
    rows = None
    if not context.data.validation:
        share = split.share(problem, params)
        rows = share[split.indices(problem.take(share))[1]]
    loss = scorer(rows)
    return lambda weighted: loss(plain_model(context, output.model_features, weighted))


def train_sum(
    context: FitContext,
    search: ProposerSettings,
    params: TrainerParams,
    output: OutputSpec,
    given: Sequence[GivenTerm],
    scorer: Scorer | None = None,
) -> SumState:
    """Fit one sum of terms, with a weight on each term for every output."""
    if not context.class_indices:
        return _constant_state(context)
    pool = context.pool
    problem = context.pool.data.whole_problem(output)
    start = _start(context, search, params, output, [term.scaled for term in given])
    *seeds, last_seed = context.rng.integers(2**32, size=params.n_runs + 1).tolist()
    sum_scorer = scorer and partial(_scorer_loss, context, params, output, scorer)
    runs = chosen_runs(_grown_runs(context, start, params, seeds), params, sum_scorer)
    records = [record for run in runs for record in run_records(context, problem, run)]
    members = kept_members(runs)
    check_validation(context.data, members)
    job = partial(prune, members, start, params, last_seed)
    front = pool.map([[job]])[0][0].value
    searched = front.programs[len(given) :]
    front, features, n_rows = refined(context, params, start, front)
    model, stages, found = build_stages(
        context, params, features, front, given=given, n_found=len(searched)
    )
    best = min(members, key=lambda member: member.curve.losses.min())
    warm_start = WarmStartState(
        0, context.outputs[0].model_features, tuple(dict.fromkeys(searched))
    )
    return SumState(
        model=model,
        classes=context.classes,
        n_fits=context.n_fits,
        records=collect_records(records),
        importances=stages[-1].importances,
        warm_starts=(warm_start,),
        stages=tuple(stages),
        found=found,
        population=best.population() if best.population else NO_POPULATION,
        n_rows=n_rows,
    )


def _constant_state(context: FitContext) -> SumState:
    """Return the state of a fit in which only one class has any weight."""
    model = replace(context.baseline, is_sum_of_terms=True)
    stage = Stage.of(model, loss=0.0, error=0.0)
    return SumState(
        model=model,
        classes=context.classes,
        n_fits=context.n_fits,
        records=collect_records([]),
        importances=stage.importances,
        warm_starts=(),
        stages=(stage,),
    )
