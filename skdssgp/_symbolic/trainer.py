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
from .fitting.noise import Noise, plausible_noises
from .fitting.panel import rows_by_category
from .formulas.compiling import whole_program
from .formulas.formula import Formula
from .inputs.experiment import Experiment
from .inputs.written import tidied
from .params import SymbolicParams
from .search.run import Task, run_search
from .selection.front import Entry, front_entries
from .selection.judging import Judge
from .selection.models import ModelMaker
from .selection.shortlist import shortlist

_IMPORTANCE_ROWS = 512
# The commonest categories, in each of which forms are searched for.
_N_SEARCHED = 3
# The share of ``max_time`` that is kept for the front, and if categories must judge it.
_FRONT_SHARE, _JUDGING_SHARE = 0.1, 0.4


def _tasks(experiment: Experiment, starts: Sequence[Formula], loss: str, n_rows: int) -> list[Task]:
    """Return the task of a run, or one for each of the commonest categories."""
    task = Task(
        training=experiment.training,
        held_out=experiment.held_out,
        places=experiment.split.training,
        given=starts,
        noises=plausible_noises(loss, experiment.rows.y),
        output=experiment.output,
        unit=experiment.units.target_unit,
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
        for rows in [*rows_by_category(experiment.codes).values()][:_N_SEARCHED]
    ]


def _runs(context: FitContext, tasks: Sequence[Task], params: SymbolicParams) -> list[Any]:
    """Return the `JobResult` of each run that had time to start."""
    seeds = context.rng.integers(2**32, size=params.n_runs).tolist()
    context.pool.progress.expect(len(seeds) * len(tasks))
    jobs = [[partial(run_search, task, params, seed) for task in tasks] for seed in seeds]
    kept_time = _JUDGING_SHARE if tasks[0].one_category else _FRONT_SHARE
    rounds = context.pool.map(jobs, time_share=1 - kept_time)
    return [result for results in rounds for result in results if result]


def _with_summaries(context: FitContext, function: DecisionFunction) -> DecisionFunction:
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
    given = experiment.given
    only_given = bool(given) and not params.max_rounds
    starts = [] if only_given else [*experiment.seeds(), *experiment.resumed]
    vocabulary = params.vocabulary.with_formulas([*map(tidied, given), *starts])
    params = replace(params, vocabulary=vocabulary)

    results = _runs(context, _tasks(experiment, starts, params.loss, len(data.y)), params)
    findings = [result.value for result in results]
    stop = context.pool.stop
    _, noise, found = shortlist(findings, experiment.training, experiment.codes, params, stop)

    likeliest = Noise(noise.knee * units.target_unit, noise.have_outliers)
    judge = Judge(experiment.in_own_units, experiment.loss, likeliest)
    maker = ModelMaker(judge.panel, units, data.table.columns, by, vocabulary.has_power)
    pairs = [*zip(terms, given, strict=True)]
    entries, chosen = front_entries(judge, maker, found, pairs, params.max_instructions, only_given)
    front = tuple(_on_front(context, maker, entry) for entry in entries)

    used = sorted({f.column for formula in front for f in formula.function.features})
    model = replace(
        context.model([front[chosen].function]),
        is_sum_of_terms=True,
        quantiles=column_quantiles(data, used),
        bands=front[chosen].bands,
    )
    best = min(results, key=lambda result: result.run.metrics.loss)
    resumable = filter(vocabulary.admits, experiment.seeds() if only_given else found)
    return SymbolicState(
        model,
        context.classes,
        context.n_fits,
        collect_records([RunRecord(0, 0, result is best, result.run) for result in results]),
        front[chosen].importances,
        (WarmStartState(0, units.features, tuple(map(whole_program, resumable))),),
        front,
    )
