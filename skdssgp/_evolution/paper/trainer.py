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

# The rows on which the importances of the columns are measured.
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
        validate=bool(scorer), calibrate=params.calibrate, rng=context.rng
    )
    validator = Validator(context, params, holdout, scorer) if scorer else None
    chains = grow_chains(context, params, holdout, validator)
    functions = []
    records = []
    for output in context.outputs:
        voters = [chain for chain in chains if chain.output is output]
        cascades = [chain.best_layers for chain in voters]
        functions.append(
            decision_function(context, params, holdout, output=output, cascades=cascades)
        )
        records += [
            record._replace(kept=record.kept and record.layer <= chain.best_layer)
            for chain in voters
            for record in chain.records
        ]
    model = context.model(functions)
    return CascadeState(
        model=profiled(model, context.data),
        classes=context.classes,
        n_fits=context.n_fits,
        records=collect_records(records),
        importances=model_importances(model, context.data.whole_problem(), _IMPORTANCE_ROWS),
        warm_starts=tuple(chain.state() for chain in chains),
        population=_population(chains),
    )
