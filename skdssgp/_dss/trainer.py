"""Fitting a model of cascades: grow the layers, join them, and calibrate."""

from .._glm.splitting import Splitter
from .._history.records import collect_records
from .._losses.links import probabilities
from .._model.state import CascadeState
from .._prediction.importances import permutation_importances
from .._prediction.predictor import Predictor
from .._training.context import FitContext
from .cascade import grow_chains
from .joining import decision_function
from .params import CascadeParams
from .validation import Scorer, ScoringValidator, Validator

_IMPORTANCE_ROWS = 2048


def train_cascades(
    context: FitContext, params: CascadeParams, scorer: Scorer | None
) -> CascadeState:
    """Fit one-vs-rest decision functions with the paper's algorithms."""
    context.pool.progress.expect(len(context.outputs) * params.n_runs * params.n_layers)
    validate, calibrate = params.is_logit or bool(scorer), params.calibrate and not params.is_logit
    holdout = Splitter(context.data.y, context.data.groups).holdout(
        validate, calibrate, context.rng
    )
    validator = Validator(context, params, holdout) if params.is_logit else None
    if scorer:
        validator = ScoringValidator(context, params, holdout, scorer)
    chains = grow_chains(context, params, holdout, validator)
    by_output = [[c for c in chains if c.output is output] for output in context.outputs]
    model = context.model(
        [
            decision_function(context, params, holdout, own[0].output, [c.best_layers for c in own])
            for own in by_output
        ]
    )
    records = [
        record._replace(kept=record.kept and (params.is_logit or record.layer <= chain.best_layer))
        for own in by_output
        for chain in own
        for record in chain.records
    ]
    predictor = Predictor(model)
    (importances,) = permutation_importances(
        lambda table: probabilities(predictor.scores(table)).T[None],
        predictor.cost,
        model.used_columns,
        context.data.whole_problem(),
        _IMPORTANCE_ROWS,
    )
    return CascadeState(
        model,
        context.classes,
        context.n_fits,
        collect_records(records),
        tuple(importances.tolist()),
        tuple(chain.state() for chain in chains),
    )
