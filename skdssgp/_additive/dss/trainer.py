"""Fitting a sum of evolved terms: grow some chains of layers, and combine them into a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..._formula.signs import weight_sign
from ..._glm.splitting import MAX_SUMS, Holdout, Splitter, n_sums_needed
from ..._model.state import NO_POPULATION, CascadeState, LastPopulation, WarmStartState
from ..._training.checking import checked
from ..._training.context import FitContext, Scorer
from ..._training.history.records import collect_records
from ..._training.prediction.importances import class_importances
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.thresholds import candidate_thresholds
from .averaging import combined
from .chain import Chain, ChainSetup, justified_runs
from .layers import LayerInputs
from .model import plain_model, readable_model
from .params import SumParams
from .proposals import Proposals
from .sums import Sum

# The rows from which the thresholds are taken, and how many a feature gets.
_CUT_ROWS, _N_CUTS = 10_000, 32
_IMPORTANCE_ROWS = 512


def _holdouts(
    context: FitContext, problem: Problem, params: SumParams
) -> list[tuple[Holdout, int]]:
    """Return for each chain the rows that it holds out, and the number of its run in a vote."""
    n_sums = n_sums_needed(problem.n_informative) if params.is_cascade else 1
    splitter, holdouts = Splitter(problem.strata, problem.groups), list[Holdout]()
    n_chains = n_sums * (params.n_runs if params.vote else 1)
    # Chains that hold out different rows differ more, and so gain more from being averaged.
    while n_left := n_chains - len(holdouts):
        holdouts += splitter.holdouts(min(n_left, MAX_SUMS), context.rng)
    return [(holdout, k // n_sums) for k, holdout in enumerate(holdouts)]


def _chains(context: FitContext, params: SumParams, scorer: Scorer | None) -> list[Chain]:
    """Return the chains before their first layer."""
    (output,), pool, rng = context.outputs, context.pool, context.rng
    problem, features = pool.data.whole_problem(output), output.model_features
    sample = problem.take(problem.sample(_CUT_ROWS, rng).rows)
    inputs = LayerInputs(candidate_thresholds(sample, rng, _N_CUTS))
    partition_seed = int(rng.integers(2**32))
    earlier = [
        term
        for start in context.warm_starts
        for term in start.programs
        if (term.is_input or term.uses_only(params.evolution.ops))
        and weight_sign(term, features, params.constraints) is not None
    ]

    def scorer_loss(holdout: Holdout) -> Callable[[Sum], float] | None:
        if not scorer:
            return None
        loss = scorer(holdout.validation)
        return lambda weighted: loss(plain_model(context, features, weighted))

    shared = params, output, context.class_indices, inputs, earlier
    return [
        Chain(ChainSetup(*shared, holdout, part, partition_seed), scorer_loss(holdout))
        for holdout, part in _holdouts(context, problem, params)
    ]


def _grow(chains: Sequence[Chain], context: FitContext, n_restarts: int) -> None:
    """Add a layer at a time to every chain, until all have ended or the time is up."""
    pool = context.pool
    while growing := [chain for chain in chains if chain.is_growing]:
        seeds = iter(context.rng.integers(2**32, size=len(growing) * n_restarts).tolist())
        jobs = [
            [partial(chain.setup.run, chain.start, next(seeds))] for chain in growing * n_restarts
        ]
        pool.progress.expect(len(jobs))
        results = [result for (result,) in pool.map(jobs)]
        for k, chain in enumerate(growing):
            if runs := [result.value for result in results[k :: len(growing)] if result]:
                chain.extend(runs)
        if pool.stop.expired:
            break


def _decoded(population: Proposals | None) -> LastPopulation:
    if not population:
        return NO_POPULATION
    return population.members.decoded(0, population.program)


def train_sum(context: FitContext, params: SumParams, scorer: Scorer | None) -> CascadeState:
    """Fit one sum of evolved terms, with a weight on each term for every output."""
    if not context.class_indices:
        model = replace(context.baseline, is_sum_of_terms=True)
        nothing = (0.0,) * len(model.columns)
        return CascadeState(
            model, context.classes, context.n_fits, collect_records([]), nothing, ()
        )
    (output,), pool = context.outputs, context.pool
    chains = _chains(context, params, scorer)
    _grow(chains, context, 1 if params.vote else params.n_runs)
    problem, grown = pool.data.whole_problem(output), justified_runs(chains)
    final = combined(grown, problem, params, context.rng, pool.stop)
    (weights,), _ = checked(final.terms, final.weights[None], problem, params.loss, pool.stop)
    model = readable_model(context, output.model_features, final._replace(weights=weights))
    best = min(grown, key=lambda run: run.unexplained)
    return CascadeState(
        replace(model, constraints=params.constraints),
        context.classes,
        context.n_fits,
        collect_records([record for chain in chains for record in chain.records]),
        class_importances(model, context.data.whole_problem(), _IMPORTANCE_ROWS),
        (WarmStartState(0, output.model_features, tuple(final.terms)),),
        _decoded(best.population),
    )
