"""Growing layers of programs for every class. A single program is a cascade of one layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from .._evolution.evolver import Search
from .._history.records import Entry
from .._model.model import Lineage, Scorer
from .._model.program import Program
from .._parallel.pool import Pool
from .._parallel.stopping import Control
from .._prediction.predictor import PackedScorer
from .._preprocessing.problem import Head, TrainingSet
from ..subsets import SubsetStrategy
from .calibration import fit_calibration
from .run import Run, evolve
from .selection import Criterion

CALIBRATION_SIZE = 2**16


@dataclass(frozen=True)
class Plan:
    """With ``vote`` each run grows its own chain of layers; else they compete for each layer."""

    search: Search
    strategy: SubsetStrategy
    n_layers: int
    n_runs: int
    vote: bool
    partition_rows: bool
    calibrate: bool

    @property
    def criterion(self) -> Criterion:
        return Criterion(self.search.fitness == "wmw", movable=self.calibrate and not self.vote)


@dataclass(eq=False)
class Chain:
    """``survivors`` are the best programs of the last layer, and ``end`` the layer to stop at."""

    head: Head
    part: int
    layers: list[Program] = field(default_factory=list)
    survivors: Sequence[Program] = ()
    end: int = 0
    squared_error: float = np.inf
    entries: list[Entry] = field(default_factory=list)

    def resume(self, lineage: Lineage, n_layers: int) -> None:
        """Go on with new layers if there is room, and else with evolving the last one."""
        lineage = lineage.with_features(self.head.final)
        self.layers = list(lineage.programs[:n_layers])
        if lineage.end < min(len(self.layers), n_layers - 1):
            self.end, self.squared_error = lineage.end, lineage.loss
        if len(self.layers) == n_layers:
            last = self.layers.pop()
            self.survivors = lineage.survivors if len(lineage.programs) == n_layers else [last]

    def extend(self, results: Sequence[tuple[list[Program], Run]]) -> None:
        programs, best = min(results, key=lambda r: (r[1].verdict.loss, r[1].n_instructions))
        layer = len(self.layers)
        self.entries += [Entry(self.head.target, layer, run is best, run) for _, run in results]
        if best.verdict.squared_error < self.squared_error:
            self.end, self.squared_error = layer, best.verdict.squared_error
        self.layers.append(programs[0])
        self.survivors = programs

    def lineage(self) -> Lineage:
        layers, survivors = tuple(self.layers), tuple(self.survivors)
        return Lineage(
            self.head.target, self.head.final, layers, survivors, self.end, self.squared_error
        )


def _job(
    plan: Plan, chain: Chain, partition_seed: int, seed: int, data: TrainingSet, control: Control
) -> tuple[list[Program], Run]:
    problem = data.problem(chain.head)
    if plan.partition_rows:
        problem = problem.partition(chain.part, plan.n_runs, partition_seed)
    return evolve(
        problem,
        plan.search,
        plan.strategy,
        plan.criterion,
        chain.layers,
        chain.survivors,
        seed,
        control,
    )


def grow_chains(
    pool: Pool,
    plan: Plan,
    heads: Sequence[Head],
    earlier: Sequence[Lineage],
    rng: np.random.Generator,
) -> list[Chain]:
    n_chains, n_restarts = (plan.n_runs, 1) if plan.vote else (1, plan.n_runs)
    chains = [Chain(head, part) for part in range(n_chains) for head in heads]
    for chain in chains:
        if own := [lineage for lineage in earlier if lineage.target == chain.head.target]:
            chain.resume(own[chain.part % len(own)], plan.n_layers)
    partition_seed = int(rng.integers(2**32))
    while growing := [chain for chain in chains if len(chain.layers) < plan.n_layers]:
        seeds = rng.integers(2**32, size=(n_restarts, len(growing))).tolist()
        rounds = [
            [
                partial(_job, plan, replace(chain, entries=[]), partition_seed, seed)
                for chain, seed in zip(growing, own, strict=True)
            ]
            for own in seeds
        ]
        for chain, results in zip(growing, zip(*pool.map(rounds), strict=True), strict=True):
            chain.extend([result for result in results if result])
        if pool.control.expired:
            break
        for chain in growing:
            if len(chain.layers) < plan.n_layers:
                chain.survivors = ()
    return chains


def assemble(
    data: TrainingSet,
    plan: Plan,
    chains: Sequence[Chain],
    one_of_many: bool,
    rng: np.random.Generator,
) -> Scorer:
    """One class's chains as a scorer."""
    head = chains[0].head
    first = len(head.features)
    programs: list[Program] = []
    weights: list[float] = []
    for chain in chains:
        programs += [layer.shifted(first, len(programs)) for layer in chain.layers[: chain.end + 1]]
        weights += [0.0] * chain.end + [1 / len(chains)]
    scorer = Scorer(head.features, tuple(programs), tuple(weights), vote=plan.vote)
    if plan.calibrate:
        sample = data.problem(head).sample(CALIBRATION_SIZE, rng)
        raw = PackedScorer(scorer.pruned()).raw(data.table, sample.rows)
        scorer = replace(scorer, calibration=fit_calibration(raw, sample, one_of_many=one_of_many))
    return replace(scorer, features=head.final).pruned()
