"""One seed of the paper's search, from a random population to a champion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._evolution.evolver import Evolver, Objective, Search
from .._evolution.primitives import Vocabulary
from .._evolution.visit_checks import Blocks
from .._evolution.workspace import Workspace
from .._history.recorder import Columns, Journal
from .._kernels.layout import Array
from .._model.program import Program
from .._parallel.stopping import Control
from .._preprocessing.problem import Problem, Sample
from ..subsets import SubsetStrategy
from .selection import Criterion, Verdict, crown

PROBE_SIZE = 2048
SAMPLE_SIZE = 2**15
N_SHORTLISTED = 12


@dataclass(frozen=True, eq=False)
class Run:
    """What is reported of a run: a row of ``runs_``, and its part of the other records."""

    seed: int
    verdict: Verdict
    n_instructions: int
    fit_time: float
    row_evaluations: int
    history: Columns
    hardness: Columns


def signed_targets(problem: Problem) -> Objective:
    """Targets of -1 and 1. A class that the strategy oversamples needs that much less weight."""
    (n_negative, n_positive), (on_negative, on_positive) = problem.counts, problem.mean_weights

    def objective(blocks: Blocks) -> tuple[Array, Array]:
        positive = problem.positive[blocks.rows]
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
    """The best of the population and the archive on the probe, each behaviour once."""
    code, starts = evolver.population.code, evolver.population.starts
    outputs = evolver.workspace.outputs(code, starts, len(probe.rows))
    shortest_first = np.argsort(-starts, kind="stable").tolist()
    members = list({outputs[m].tobytes(): m for m in reversed(shortest_first)}.values())
    losses, _ = criterion.judge(outputs[members], probe)
    order = np.lexsort((-starts[members], losses))[:N_SHORTLISTED]
    return [evolver.program(members[i]) for i in order]


def evolve(
    problem: Problem,
    search: Search,
    strategy: SubsetStrategy,
    criterion: Criterion,
    layers: Sequence[Program],
    survivors: Sequence[Program],
    seed: int,
    control: Control,
) -> tuple[list[Program], Run]:
    """The best programs, champion first. They may read ``layers``, and start from ``survivors``."""
    journal, rng = Journal(), np.random.default_rng(seed)
    vocabulary = Vocabulary(search.ops, problem, len(layers), rng, always_cut=bool(survivors))
    evolver = Evolver(search, vocabulary, Workspace(problem, layers), rng)
    evolver.populate(survivors)
    probe = problem.sample(PROBE_SIZE, rng)
    evolver.load_probe(probe.rows, np.where(probe.positive, 1.0, -1.0), probe.weights)

    y, best = problem.positive.view(), np.inf
    y.flags.writeable = False
    for batch in evolver.follow(clone(strategy), y, signed_targets(problem), rng, control):
        start = 0
        for size, outcome, loss in zip(
            batch.blocks.sizes, batch.outcomes, batch.probe_losses.tolist(), strict=True
        ):
            best = min(best, loss)
            if journal.is_due():
                block = batch.blocks.rows[start : start + size]
                journal.note(
                    evolver.row_evaluations,
                    best,
                    block,
                    outcome.error,
                    block[outcome.subset],
                    outcome.difficulty,
                )
            start += size
        control.report(best)

    shortlist = list(dict.fromkeys([*survivors[:1], *_shortlist(evolver, probe, criterion)]))
    sample = problem.sample(SAMPLE_SIZE, rng)
    programs, verdict = crown(problem, layers, shortlist, sample, criterion, control)
    records = journal.history(), journal.hardness(problem.table.original)
    size = len(programs[0])
    return programs, Run(seed, verdict, size, journal.elapsed, evolver.row_evaluations, *records)
