"""Growing layers of programs for every class. A single program is a cascade of one layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from .._evolution.evolver import EvolutionParams
from .._history.records import RunRecord
from .._model.program import Program
from .._model.state import ChainState
from .._parallel.pool import Pool
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import OutputSpec, TrainingSet
from ..subsets import SubsetStrategy
from .run import evolve
from .selection import Criterion, squared_errors


@dataclass(frozen=True)
class CascadeParams:
    """The settings of the paper's trainer.

    With ``vote``, each run grows its own chain of layers. Without, the runs compete for each layer.
    """

    evolution: EvolutionParams
    strategy: SubsetStrategy
    n_layers: int
    n_runs: int
    vote: bool
    partition_rows: bool
    calibrate: bool

    @property
    def criterion(self) -> Criterion:
        return Criterion(
            self.evolution.fitness == "wmw", best_threshold=self.calibrate and not self.vote
        )


@dataclass(eq=False)
class Chain:
    """The layers of one cascade, while it grows.

    ``part`` numbers the chains of a vote. ``survivors`` are the best programs of the last layer,
    and ``best_layer`` is the one with the least squared error.
    """

    output: OutputSpec
    part: int
    layers: list[Program] = field(default_factory=list)
    survivors: Sequence[Program] = ()
    best_layer: int = 0
    squared_error: float = np.inf
    records: list[RunRecord] = field(default_factory=list)

    def resume(self, state: ChainState, params: CascadeParams, data: TrainingSet) -> None:
        """Take over an earlier chain: to add layers if there is room, else to evolve its last.

        It ends before any layer that the function set no longer allows. The others are measured
        again, since the rows or their weights may have changed.
        """
        state, ops = state.with_features(self.output.model_features), params.evolution.ops
        self.layers = list(takewhile(lambda p: p.uses_only(ops), state.programs[: params.n_layers]))
        if len(self.layers) == params.n_layers:
            last = self.layers.pop()
            survivors = state.survivors if len(state.programs) == params.n_layers else [last]
            self.survivors = [program for program in survivors if program.uses_only(ops)]
        if self.layers:
            errors = squared_errors(data.problem(self.output), self.layers)
            self.best_layer, self.squared_error = int(errors.argmin()), float(errors.min())

    def extend(self, results: Sequence[Any]) -> None:
        """Add the best of the runs' programs as a layer."""
        programs, best = min(results, key=lambda r: (r[1].metrics.loss, r[1].n_instructions))
        layer = len(self.layers)
        self.records += [
            RunRecord(self.output.class_index, layer, run is best, run) for _, run in results
        ]
        if best.metrics.squared_error < self.squared_error:
            self.best_layer, self.squared_error = layer, best.metrics.squared_error
        self.layers.append(programs[0])
        self.survivors = programs

    def state(self) -> ChainState:
        """Return what a warm start needs of the chain."""
        layers, survivors = tuple(self.layers), tuple(self.survivors)
        return ChainState(
            self.output.class_index,
            self.output.model_features,
            layers,
            survivors,
            self.best_layer,
            self.squared_error,
        )


def _evolve_layer(
    params: CascadeParams,
    chain: Chain,
    partition_seed: int,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[list[Program]]:
    """Run the search for a chain's next layer."""
    problem = data.problem(chain.output)
    if params.partition_rows:
        problem = problem.partition(chain.part, params.n_runs, partition_seed)
    return evolve(
        problem,
        params.evolution,
        params.strategy,
        params.criterion,
        chain.layers,
        chain.survivors,
        seed,
        stop,
    )


def grow_chains(
    pool: Pool,
    params: CascadeParams,
    outputs: Sequence[OutputSpec],
    warm_starts: Sequence[ChainState],
    rng: np.random.Generator,
) -> list[Chain]:
    """Return the chains of all outputs, grown a layer at a time until done or out of time."""
    n_chains, n_restarts = (params.n_runs, 1) if params.vote else (1, params.n_runs)
    chains = [Chain(output, part) for part in range(n_chains) for output in outputs]
    for chain in chains:
        if own := [state for state in warm_starts if state.class_index == chain.output.class_index]:
            chain.resume(own[chain.part % len(own)], params, pool.data)
    partition_seed = int(rng.integers(2**32))
    while growing := [chain for chain in chains if len(chain.layers) < params.n_layers]:
        seeds = rng.integers(2**32, size=(n_restarts, len(growing))).tolist()
        rounds = [
            [
                partial(_evolve_layer, params, replace(chain, records=[]), partition_seed, seed)
                for chain, seed in zip(growing, own, strict=True)
            ]
            for own in seeds
        ]
        for chain, results in zip(growing, zip(*pool.map(rounds), strict=True), strict=True):
            chain.extend([result for result in results if result])
        if pool.stop.expired:
            break
        for chain in growing:
            if len(chain.layers) < params.n_layers:
                chain.survivors = ()
    return chains
