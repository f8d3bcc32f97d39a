"""One run of the paper's search, from a random population to its best program."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from .._evolution.evolver import Evolver
from .._evolution.primitives import PrimitiveSet
from .._evolution.strategy_runner import LastVisit, run_strategy
from .._evolution.workspace import Workspace
from .._history.metrics import SAMPLE_SIZE, TrainingMetrics
from .._history.recorder import HistoryRecorder, hardness
from .._history.records import RunResult
from .._model.program import Program
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import Problem, Sample
from .params import CascadeParams
from .selection import Criterion, select_best

# Rows on which the champions of different blocks are compared.
PROBE_SIZE = 2048
N_SHORTLISTED = 12


class Layer(NamedTuple):
    """A run's champion, that program before it met the validation rows, and the best few.

    ``validation_loss`` is that program's log loss on those rows, if that will judge it.
    """

    champion: Program
    validated: Program
    survivors: Sequence[Program]
    validation_loss: float = np.inf


def _shortlist(evolver: Evolver, probe: Sample, criterion: Criterion) -> list[Program]:
    """Return the programs that do best on the probe, with the shortest of equal outputs."""
    code, starts = evolver.population.code, evolver.population.starts
    outputs = evolver.workspace.outputs(code, starts, len(probe.rows))
    shortest_first = np.argsort(-starts, kind="stable").tolist()
    members = list({outputs[m].tobytes(): m for m in reversed(shortest_first)}.values())
    losses, _ = criterion.losses(outputs[members], probe)
    order = np.lexsort((-starts[members], losses))[:N_SHORTLISTED]
    return [evolver.program(members[i]) for i in order]


def evolve(
    problem: Problem,
    params: CascadeParams,
    layers: Sequence[Program],
    survivors: Sequence[Program],
    seed: int,
    stop: StopToken,
) -> JobResult[Layer]:
    """Return the best programs of a run, which may read the outputs of ``layers``.

    The population starts with the ``survivors``.
    """
    evolution, strategy, criterion = params.evolution, params.strategy, params.criterion
    recorder, rng = HistoryRecorder(), np.random.default_rng(seed)
    primitives = PrimitiveSet.for_problem(
        evolution.ops, problem, len(layers), rng, always_cut=bool(survivors)
    )
    evolver = Evolver(evolution, primitives, Workspace(problem, layers), rng)
    evolver.populate(survivors)
    probe = problem.sample(PROBE_SIZE, rng)
    evolver.load_probe(probe.rows, np.where(probe.y, 1.0, -1.0), probe.weights)

    # The records are dense at the start, where most happens.
    for visit in run_strategy(
        evolver, clone(strategy), problem, lambda done: done // 16, rng, stop
    ):
        loss = float(evolver.run["probe_loss"])
        record(recorder, visit, evolver.row_evaluations, loss)
        stop.report(loss)

    shortlist = list(dict.fromkeys([*survivors[:1], *_shortlist(evolver, probe, criterion)]))
    sample = problem.sample(SAMPLE_SIZE, rng)
    programs, metrics = select_best(problem, layers, shortlist, sample, criterion, stop)
    result = run_result(seed, metrics, programs[0], recorder, evolver, problem)
    return JobResult(Layer(programs[0], programs[0], programs), result)


def run_result(
    seed: int,
    metrics: TrainingMetrics,
    champion: Program,
    recorder: HistoryRecorder,
    evolver: Evolver,
    problem: Problem,
) -> RunResult:
    """Return what a finished run reports."""
    records = recorder.history(), hardness([recorder], problem.table.original)
    return RunResult(
        seed, metrics, len(champion), recorder.elapsed, evolver.row_evaluations, *records
    )


def record(recorder: HistoryRecorder, visit: LastVisit, row_evaluations: int, loss: float) -> None:
    """Record the state of a run at a pause."""
    step, rows, outcome = visit
    if recorder.is_due(step):
        recorder.record(
            row_evaluations, loss, rows, outcome.error, rows[outcome.subset], outcome.difficulty
        )
