"""One run of the paper's search, from a random population to its best program."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from ..._model.program import Program
from ..._training.history.metrics import SAMPLE_SIZE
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
# The best programs on the probe, which are then ranked on a larger sample.
N_SHORTLISTED = 12
# The best programs on that sample, which are then run on all the rows.
_N_FINALISTS = 4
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
    longest_first = np.argsort(-starts, kind="stable")[::-1].tolist()
    by_output = {outputs[member].tobytes(): member for member in longest_first}
    members = list(by_output.values())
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
) -> JobResult[Evolved]:
    """Return the best programs of a run, which may read the outputs of ``layers``.

    The population starts with the ``survivors``.
    """
    evolution = params.evolution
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
    visits = run_strategy(
        evolver,
        clone(params.strategy),
        problem,
        interval=lambda done: done // 16,
        rng=rng,
        stop=stop,
    )
    for visit in visits:
        loss = float(evolver.run["probe_loss"])
        record_visit(recorder, visit, evolver.row_evaluations, loss)
        stop.report(loss)

    sample = problem.sample(SAMPLE_SIZE, rng)
    select = partial(
        select_best, problem, layers, sample=sample, criterion=params.criterion, stop=stop
    )
    if evolution.as_published:
        # In the paper, every member is run on every row.
        distinct = list(dict.fromkeys(map(evolver.program, range(evolver.size))))
        results = (
            select(distinct[first : first + _BATCH_SIZE], _BATCH_SIZE)
            for first in range(0, len(distinct), _BATCH_SIZE)
        )
        programs, metrics = min(results, key=lambda result: result[1].loss)
        programs = programs[:N_SHORTLISTED]
    else:
        shortlist = [*survivors[:1], *_shortlist(evolver, probe, params.criterion)]
        programs, metrics = select(list(dict.fromkeys(shortlist)), _N_FINALISTS)
    result = RunResult(
        seed=seed,
        metrics=metrics,
        n_instructions=len(programs[0]),
        fit_time=recorder.elapsed,
        row_evaluations=evolver.row_evaluations,
        history=recorder.history(),
        hardness=hardness([recorder], problem.table.original),
    )
    members = evolver.members(evolver.workspace, len(probe.rows)).take(slice(evolver.size))
    return JobResult(Evolved(programs, members), result)
