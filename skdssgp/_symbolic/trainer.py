"""Fitting `DSSGPRegressor`: run the searches, choose the front, and make its models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._formula.terms.parsing import ParsedTerm
from .._model.model import DecisionFunction
from .._model.state import FrontFormula, SymbolicState, WarmStartState
from .._training.context import FitContext
from .._training.fingerprints import fingerprinted
from .._training.history.records import RunRecord, collect_records
from .._training.prediction.importances import model_importances
from .._training.summaries import column_quantiles, summarised, with_bands
from .fitting.noise import plausible_noises
from .fitting.panel import rows_by_category
from .formulas.algebra import with_joined_numbers
from .formulas.compiling import whole_program
from .formulas.formula import Formula, Term, free
from .inputs.experiment import Experiment
from .params import SymbolicParams
from .search.run import Task, run_search
from .selection.front import Entry, FrontBuilder
from .selection.judging import Judge
from .selection.models import ModelMaker
from .selection.shortlist import shortlist

# The importances of each formula on the front are measured on this many rows.
_IMPORTANCE_ROWS = 512
# Forms are searched for in each of this many of the commonest categories.
_N_SEARCHED = 3
# This share of ``max_time`` is kept for choosing the front.
_FRONT_SHARE = 0.1
# That takes longer if every form must be fitted to many categories.
_FRONT_SHARE_BY_CATEGORY = 0.4


def _tasks(experiment: Experiment, starts: Sequence[Formula], loss: str, n_rows: int) -> list[Task]:
    """Return the task of a run, or one for each of the commonest categories."""
    task = Task(
        training=experiment.training,
        validation=experiment.validation,
        places=experiment.split.training,
        given=starts,
        noises=plausible_noises(loss, experiment.rows.y),
        output=experiment.output,
        target_unit=experiment.units.target_unit,
        excluded=experiment.split.excluded,
    )
    if experiment.codes is None:
        return [task]
    return [
        task._replace(
            training=task.training.take(rows),
            places=task.places[rows],
            excluded=np.setdiff1d(np.arange(n_rows), task.places[rows]),
            one_category=True,
        )
        for rows in list(rows_by_category(experiment.codes).values())[:_N_SEARCHED]
    ]


def _runs(context: FitContext, tasks: Sequence[Task], params: SymbolicParams) -> list[Any]:
    """Return the `JobResult` of each run that had time to start."""
    seeds = context.rng.integers(2**32, size=params.n_runs).tolist()
    context.pool.progress.expect(len(seeds) * len(tasks))
    jobs = [[partial(run_search, task, params, seed) for task in tasks] for seed in seeds]
    kept_time = _FRONT_SHARE_BY_CATEGORY if tasks[0].one_category else _FRONT_SHARE
    by_seed = context.pool.map(jobs, time_share=1 - kept_time)
    return [result for results in by_seed for result in results if result]


def _with_summaries(context: FitContext, function: DecisionFunction) -> DecisionFunction:
    """Return a function with the summary and the fingerprint of its term, if it has one."""
    if not function.programs:
        return function
    (summary,) = summarised(function, context.data, on_all_rows=False).summaries
    summary = summary._replace(n_instructions=len(function.programs[0]))
    return fingerprinted(replace(function, summaries=(summary,)), context.data, range(1))


def _on_front(context: FitContext, maker: ModelMaker, entry: Entry) -> FrontFormula:
    """Return an entry with all that a model keeps of the training rows."""
    function = _with_summaries(context, entry.function)
    model = with_bands(context.model([function]), context.data)
    return FrontFormula(
        function=function,
        loss=entry.verdict.loss,
        importances=model_importances(model, context.data.whole_problem(), _IMPORTANCE_ROWS),
        bands=model.bands,
        description=maker.description(entry.verdict.fitted, function),
    )


@np.errstate(all="ignore")
def train_symbolic(
    context: FitContext, params: SymbolicParams, terms: Sequence[ParsedTerm], by: int | None
) -> SymbolicState:
    """Fit one formula, starting from the user's ``terms``, with constants ``by`` any column."""
    data = context.data
    experiment = Experiment(context, params, terms, by)
    units = experiment.units
    only_given = bool(terms) and not params.max_rounds
    starts = [] if only_given else [*experiment.fitted_given(), *experiment.resumed]
    vocabulary = params.vocabulary.with_formulas(map(with_joined_numbers, experiment.given))
    vocabulary = vocabulary.with_formulas(starts)
    params = replace(params, vocabulary=vocabulary)

    results = _runs(context, _tasks(experiment, starts, params.loss, len(data.y)), params)
    findings = [result.value for result in results]
    _, noise, found = shortlist(findings, experiment, params, context.pool.stop)

    likeliest = noise._replace(knee=noise.knee * units.target_unit)
    judge = Judge(experiment, likeliest, experiment.codes)
    maker = ModelMaker(
        panel=judge.panel,
        units=units,
        columns=data.table.columns,
        by=by,
        has_power=vocabulary.has_power,
    )
    builder = FrontBuilder(judge, maker, params.max_instructions)
    given = list(map(builder.given_entry, terms, experiment.given))
    # The shortest formula is one number for all rows, whatever their categories.
    pooled = judge if by is None else Judge(experiment, likeliest, codes=None)
    mean = builder.entry(pooled.verdict((Term(free(judge.panel.whole.mean)),)))
    entries, place = builder.front(mean, given, found, only_given)
    front = tuple(_on_front(context, maker, entry) for entry in entries)
    chosen = front[place]

    columns = {feature.column for formula in front for feature in formula.function.features}
    model = replace(
        context.model([chosen.function]),
        is_sum_of_terms=True,
        quantiles=column_quantiles(data, sorted(columns)),
        bands=chosen.bands,
    )
    best = min(results, key=lambda result: result.run.metrics.loss)
    records = [RunRecord(0, 0, result is best, result.run) for result in results]
    resumable = filter(vocabulary.can_be_model, experiment.fitted_given() if only_given else found)
    warm_start = WarmStartState(0, units.features, tuple(map(whole_program, resumable)))
    return SymbolicState(
        model=model,
        classes=context.classes,
        n_fits=context.n_fits,
        records=collect_records(records),
        importances=chosen.importances,
        warm_starts=(warm_start,),
        front=front,
    )
