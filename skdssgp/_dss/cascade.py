"""Growing layers of programs for every class. A single program is a cascade of one layer."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._glm.splitting import Holdout
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import TrainingSet
from .._training.context import FitContext
from .chain import Chain
from .logit_run import evolve_logit, thresholds
from .params import CascadeParams
from .run import Layer, evolve
from .terms import terms_of
from .validation import ScoringValidator, Validator, log_loss


def _evolve_layer(
    params: CascadeParams,
    chain: Chain,
    holdout: Holdout,
    partition_seed: int,
    by_log_loss: bool,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[Layer]:
    """Run the search for a chain's next layer, which may be judged ``by_log_loss``."""
    everything = data.problem(chain.output)
    training = everything.without_weight(holdout.excluded)
    if params.partition_rows:
        training = training.partition(chain.part, params.n_runs, partition_seed)
    if not params.is_logit:
        return evolve(training, params, chain.layers, chain.survivors, seed, stop)
    validation = everything.take(holdout.validation)
    earlier = [term for program in chain.survivors[:1] for term in terms_of(program) or ()]
    refitted = training if params.partition_rows else everything
    # A term that overflows is refused, and needs no warning.
    with np.errstate(all="ignore"):
        layer, run = evolve_logit(
            training, validation, refitted, params, chain.layers, earlier, chain.cuts, seed, stop
        )
    # Measured here, and not when the runs are compared, so that the jobs share the work.
    if by_log_loss and (chain.layers or (params.n_runs > 1 and not params.vote)):
        loss = log_loss(validation, chain.output, [*chain.layers, layer.validated], params)
        layer = layer._replace(validation_loss=loss)
    return JobResult(layer, run)


def grow_chains(
    context: FitContext, params: CascadeParams, holdout: Holdout, validator: Validator | None
) -> list[Chain]:
    """Return the chains of all outputs, grown a layer at a time until done or out of time."""
    pool, rng = context.pool, context.rng
    n_chains, n_restarts = (params.n_runs, 1) if params.vote else (1, params.n_runs)
    outputs = [
        (output, thresholds(pool.data.problem(output), rng) if params.is_logit else [])
        for output in context.outputs
    ]
    chains = [Chain(output, cuts, part) for part in range(n_chains) for output, cuts in outputs]
    for chain in chains:
        if own := [s for s in context.warm_starts if s.class_index == chain.output.class_index]:
            chain.resume(own[chain.part % len(own)], params, pool.data)
    partition_seed = int(rng.integers(2**32))
    by_log_loss = not isinstance(validator, ScoringValidator)
    while growing := [chain for chain in chains if chain.is_growing(params)]:
        seeds = rng.integers(2**32, size=(n_restarts, len(growing))).tolist()
        copies = [
            replace(chain, records=[], survivors=chain.survivors if chain.is_resumed else ())
            for chain in growing
        ]
        rounds = [
            [
                partial(_evolve_layer, params, chain, holdout, partition_seed, by_log_loss, seed)
                for chain, seed in zip(copies, own, strict=True)
            ]
            for own in seeds
        ]
        results = [[*filter(None, own)] for own in zip(*pool.map(rounds), strict=True)]
        if validator:
            validator.start(growing, [own[0].value.validated for own in results])
        for chain, own in zip(growing, results, strict=True):
            chain.extend(own, params, validator)
        if pool.stop.expired:
            break
    return chains
