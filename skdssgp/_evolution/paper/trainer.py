"""Fitting a model of cascades: grow the layers, join them, and calibrate."""

from collections.abc import Sequence

from ..._glm.splitting import Splitter
from ..._model.state import NO_POPULATION, CascadeState, LastPopulation
from ..._training.context import FitContext, Scorer
from ..._training.history.records import collect_records
from ..._training.prediction.importances import model_importances
from ..._training.summaries import profiled
from .cascade import grow_chains
from .chain import Chain
from .joining import decision_function
from .params import CascadeParams
from .validation import Validator

_IMPORTANCE_ROWS = 2048


def _population(chains: Sequence[Chain]) -> LastPopulation:
    """Return the last population of the best layer of the best chain, of those that have one."""
    evolved = [
        (chain.squared_error, k, chain.members) for k, chain in enumerate(chains) if chain.members
    ]
    if not evolved:
        return NO_POPULATION
    _, place, members = min(evolved)
    return members.decoded(place, members.program)


def train_cascades(
    context: FitContext, params: CascadeParams, scorer: Scorer | None
) -> CascadeState:
    """Fit one-vs-rest decision functions with the paper's algorithms."""
    context.pool.progress.expect(len(context.outputs) * params.n_runs * params.n_layers)
    holdout = Splitter(context.data.y, context.data.groups).holdout(
        bool(scorer), params.calibrate, context.rng
    )
    validator = Validator(context, params, holdout, scorer) if scorer else None
    chains = grow_chains(context, params, holdout, validator)
    by_output = [[c for c in chains if c.output is output] for output in context.outputs]
    model = context.model(
        [
            decision_function(context, params, holdout, own[0].output, [c.best_layers for c in own])
            for own in by_output
        ]
    )
    records = [
        record._replace(kept=record.kept and record.layer <= chain.best_layer)
        for own in by_output
        for chain in own
        for record in chain.records
    ]
    return CascadeState(
        profiled(model, context.data),
        context.classes,
        context.n_fits,
        collect_records(records),
        model_importances(model, context.data.whole_problem(), _IMPORTANCE_ROWS),
        tuple(chain.state() for chain in chains),
        _population(chains),
    )
