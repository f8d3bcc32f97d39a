"""One run of the paper's search, from a random population to its best program."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from .._evolution.evolver import EvolutionParams, Evolver, Objective
from .._evolution.primitives import PrimitiveSet
from .._evolution.visit_checks import PackedBlocks
from .._evolution.workspace import Workspace
from .._history.metrics import SAMPLE_SIZE
from .._history.recorder import HistoryRecorder, hardness
from .._history.records import RunResult
from .._kernels.layout import Array
from .._model.program import Program
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import Problem, Sample
from ..subsets import SubsetStrategy
from .selection import Criterion, select_best

# Rows on which the champions of different blocks are compared.
PROBE_SIZE = 2048
N_SHORTLISTED = 12


def signed_targets(problem: Problem) -> Objective:
    """Return the objective with targets of -1 and 1, and weights corrected for oversampling.

    Where the strategy oversamples a class that also has the greater weight, the weight is divided
    by the oversampling factor, or by the ratio of the weights if that is less. Otherwise the class
    would be favoured twice.
    """
    n_negative, n_positive = problem.counts
    on_negative, on_positive = problem.totals / problem.counts

    def objective(blocks: PackedBlocks) -> tuple[Array, Array]:
        positive = problem.y[blocks.rows]
        targets = positive * np.float32(2) - np.float32(1)
        if problem.weights is None:
            weights: Any = np.ones(len(targets), np.float32)
        else:
            drawn = np.count_nonzero(positive)
            oversampling = (drawn + 0.5) / (len(targets) - drawn + 0.5) * n_negative / n_positive
            supplied = sorted([1, oversampling, on_positive / on_negative])[1]
            weights = problem.weights[blocks.rows] * np.where(positive, 1 / supplied, 1.0)
            weights /= max(weights.mean(), 1e-300)
        return targets, weights if blocks.factors is None else weights * blocks.factors

    return objective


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
    evolution: EvolutionParams,
    strategy: SubsetStrategy,
    criterion: Criterion,
    layers: Sequence[Program],
    survivors: Sequence[Program],
    seed: int,
    stop: StopToken,
) -> JobResult[list[Program]]:
    """Return the best programs of a run, the champion first.

    They may read the outputs of ``layers``. The population starts with the ``survivors``.
    """
    recorder, rng = HistoryRecorder(), np.random.default_rng(seed)
    primitives = PrimitiveSet.for_problem(
        evolution.ops, problem, len(layers), rng, always_cut=bool(survivors)
    )
    evolver = Evolver(evolution, primitives, Workspace(problem, layers), rng)
    evolver.populate(survivors)
    probe = problem.sample(PROBE_SIZE, rng)
    evolver.load_probe(probe.rows, np.where(probe.y, 1.0, -1.0), probe.weights)

    y, best = problem.y.view(), np.inf
    y.flags.writeable = False
    for batch in evolver.run_strategy(clone(strategy), y, signed_targets(problem), rng, stop):
        start = 0
        for size, outcome, loss in zip(
            batch.blocks.sizes, batch.outcomes, batch.probe_losses.tolist(), strict=True
        ):
            best = min(best, loss)
            if recorder.is_due():
                block = batch.blocks.rows[start : start + size]
                recorder.record(
                    evolver.row_evaluations,
                    best,
                    block,
                    outcome.error,
                    block[outcome.subset],
                    outcome.difficulty,
                )
            start += size
        stop.report(best)

    shortlist = list(dict.fromkeys([*survivors[:1], *_shortlist(evolver, probe, criterion)]))
    sample = problem.sample(SAMPLE_SIZE, rng)
    programs, metrics = select_best(problem, layers, shortlist, sample, criterion, stop)
    records = recorder.history(), hardness([recorder], problem.table.original)
    size = len(programs[0])
    result = RunResult(seed, metrics, size, recorder.elapsed, evolver.row_evaluations, *records)
    return JobResult(programs, result)
