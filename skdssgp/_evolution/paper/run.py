"""One run of the paper's search, from a random population to its best program."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from ..._model.program import Program
from ..._training.history.metrics import SAMPLE_SIZE, TrainingMetrics
from ..._training.history.recorder import HistoryRecorder, hardness
from ..._training.history.records import RunResult
from ..._training.parallel.progress import JobResult
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem, Sample
from ..evolver import Evolver
from ..members import Members
from ..primitives import PrimitiveSet
from ..strategy_runner import record_visit, run_strategy
from ..workspace import Workspace
from .params import CascadeParams
from .selection import Criterion, select_best

# Rows on which the champions of different blocks are compared.
PROBE_SIZE = 2048
# The programs that are then ranked on a larger sample, and those that are run on all the rows.
N_SHORTLISTED, _N_FINALISTS = 12, 4
# The programs whose outputs are held at once.
_BATCH_SIZE = 128


class Evolved(NamedTuple):
    """A run's best few programs, from the best on, and the ``members`` of its last population."""

    survivors: Sequence[Program]
    members: Members

    @property
    def champion(self) -> Program:
        return self.survivors[0]


def _shortlist(evolver: Evolver, probe: Sample, criterion: Criterion) -> list[Program]:
    """Return the programs that do best on the probe, with the shortest of equal outputs."""
    code = evolver.population.code
    starts = evolver.population.starts
    outputs = evolver.workspace.outputs(code, starts, len(probe.rows))
    shortest_first = np.argsort(-starts, kind="stable").tolist()
    members = list({outputs[m].tobytes(): m for m in reversed(shortest_first)}.values())
    losses, _ = criterion.losses(outputs[members], probe)
    order = np.lexsort((-starts[members], losses))[:N_SHORTLISTED]
    return [evolver.program(members[i]) for i in order]


def _best_of_population(
    evolver: Evolver,
    problem: Problem,
    layers: Sequence[Program],
    sample: Sample,
    criterion: Criterion,
    stop: StopToken,
) -> tuple[list[Program], TrainingMetrics]:
    """Return `select_best` as the paper has it: every member is run on every row."""
    programs = [*dict.fromkeys(map(evolver.program, range(evolver.size)))]
    batches = (
        programs[first : first + _BATCH_SIZE] for first in range(0, len(programs), _BATCH_SIZE)
    )
    results = (
        select_best(problem, layers, batch, _BATCH_SIZE, sample, criterion, stop)
        for batch in batches
    )
    best, metrics = min(results, key=lambda result: result[1].loss)
    return best[:N_SHORTLISTED], metrics


def evolve(
    problem: Problem,
    params: CascadeParams,
    layers: Sequence[Program],
    survivors: Sequence[Program],
    seed: int,
    stop: StopToken,
) -> JobResult[Evolved]:
    """Return the best programs of a run, which may read the outputs of ``layers``.

    The population starts with the ``survivors``.
    """
    evolution = params.evolution
    strategy = params.strategy
    criterion = params.criterion
    recorder = HistoryRecorder()
    rng = np.random.default_rng(seed)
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
        record_visit(recorder, visit, evolver.row_evaluations, loss)
        stop.report(loss)

    sample = problem.sample(SAMPLE_SIZE, rng)
    if evolution.as_published:
        programs, metrics = _best_of_population(evolver, problem, layers, sample, criterion, stop)
    else:
        shortlist = list(dict.fromkeys([*survivors[:1], *_shortlist(evolver, probe, criterion)]))
        programs, metrics = select_best(
            problem, layers, shortlist, _N_FINALISTS, sample, criterion, stop
        )
    records = recorder.history(), hardness([recorder], problem.table.original)
    result = RunResult(
        seed, metrics, len(programs[0]), recorder.elapsed, evolver.row_evaluations, *records
    )
    members = evolver.members(evolver.workspace, len(probe.rows)).take(slice(evolver.size))
    return JobResult(Evolved(programs, members), result)
