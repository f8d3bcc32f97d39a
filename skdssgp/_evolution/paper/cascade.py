"""Growing layers of programs for every class. A single program is a cascade of one layer."""

from dataclasses import replace
from functools import partial

from ..._glm.splitting import Holdout
from ..._training.context import FitContext
from ..._training.parallel.progress import JobResult
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import TrainingSet
from .chain import Chain
from .params import CascadeParams
from .run import Evolved, evolve
from .validation import Validator


def _evolve_layer(
    params: CascadeParams,
    chain: Chain,
    holdout: Holdout,
    partition_seed: int,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[Evolved]:
    """Run the search for a chain's next layer."""
    training = data.problem(chain.output).without_weight(holdout.excluded)
    if params.partition_rows:
        training = training.partition(chain.part, params.n_runs, partition_seed)
    return evolve(training, params, chain.layers, chain.survivors, seed, stop)


def grow_chains(
    context: FitContext, params: CascadeParams, holdout: Holdout, validator: Validator | None
) -> list[Chain]:
    """Return the chains of all outputs, grown a layer at a time until done or out of time."""
    pool = context.pool
    rng = context.rng
    n_chains, n_restarts = (params.n_runs, 1) if params.vote else (1, params.n_runs)
    chains = [Chain(output, part) for part in range(n_chains) for output in context.outputs]
    for chain in chains:
        if own := [s for s in context.warm_starts if s.class_index == chain.output.class_index]:
            chain.resume(own[chain.part % len(own)], params, pool.data)
    partition_seed = int(rng.integers(2**32))
    while growing := [chain for chain in chains if len(chain.layers) < params.n_layers]:
        seeds = rng.integers(2**32, size=(n_restarts, len(growing))).tolist()
        copies = [
            replace(
                chain,
                records=[],
                members=None,
                survivors=chain.survivors if chain.is_resumed else (),
            )
            for chain in growing
        ]
        rounds = [
            [
                partial(_evolve_layer, params, chain, holdout, partition_seed, seed)
                for chain, seed in zip(copies, own, strict=True)
            ]
            for own in seeds
        ]
        results = [[*filter(None, own)] for own in zip(*pool.map(rounds), strict=True)]
        if validator:
            validator.start(growing, [own[0].value.champion for own in results])
        for chain, own in zip(growing, results, strict=True):
            chain.extend(own, validator)
        if pool.stop.expired:
            break
    return chains
