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
    holdout: Holdout,
    partition_seed: int,
    chain: Chain,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[Evolved]:
    """Run the search for a chain's next layer."""
    training = data.problem(chain.output).without_weight(holdout.excluded)
    if params.partition_rows:
        training = training.partition(chain.part, params.n_runs, partition_seed)
    return evolve(
        training, params, layers=chain.layers, survivors=chain.survivors, seed=seed, stop=stop
    )


def grow_chains(
    context: FitContext, params: CascadeParams, holdout: Holdout, validator: Validator | None
) -> list[Chain]:
    """Return the chains of all outputs, grown a layer at a time until done or out of time."""
    pool = context.pool
    rng = context.rng
    n_chains, n_restarts = (params.n_runs, 1) if params.vote else (1, params.n_runs)
    chains = [Chain(output, part) for part in range(n_chains) for output in context.outputs]
    for chain in chains:
        earlier = [
            start for start in context.warm_starts if start.class_index == chain.output.class_index
        ]
        if earlier:
            chain.resume(earlier[chain.part % len(earlier)], params, pool.data)
    partition_seed = int(rng.integers(2**32))
    evolve_layer = partial(_evolve_layer, params, holdout, partition_seed)
    while growing := [chain for chain in chains if len(chain.layers) < params.n_layers]:
        seeds = rng.integers(2**32, size=(n_restarts, len(growing))).tolist()
        # A job may go to another process, so it gets only what it needs of its chain.
        copies = [
            replace(
                chain,
                records=[],
                members=None,
                survivors=chain.survivors if chain.is_resumed else (),
            )
            for chain in growing
        ]
        restarts = [
            [partial(evolve_layer, chain, seed) for chain, seed in zip(copies, row, strict=True)]
            for row in seeds
        ]
        # A run that the deadline kept from starting has no result.
        by_chain = [
            list(filter(None, results)) for results in zip(*pool.map(restarts), strict=True)
        ]
        if validator:
            validator.start(growing, [results[0].value.champion for results in by_chain])
        for chain, results in zip(growing, by_chain, strict=True):
            chain.extend(results, validator)
        if pool.stop.expired:
            break
    return chains
