"""Calling the user's scorer on some of the training rows."""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from .._model.model import Model, Stage
from .._model.state import CascadeState, FittedState, SumState
from .._training.context import FitContext
from .._training.history.records import collect_records
from .._utils.typing import Indices


def check_scoring(scoring: Any) -> None:
    """Raise unless ``scoring`` is None, a scorer's name, or a callable that is not a metric."""
    if callable(scoring):
        module = getattr(scoring, "__module__", None) or ""
        if inspect.isfunction(scoring) and module.startswith("sklearn.metrics."):
            raise ValueError(
                f"scoring is the metric {scoring.__name__}, but must take (estimator, X, y). Pass "
                "it through sklearn.metrics.make_scorer."
            )
    elif scoring is not None and not (isinstance(scoring, str) and scoring in get_scorer_names()):
        raise ValueError(
            "scoring must be None, a callable, or one of sklearn.metrics.get_scorer_names(); got "
            f"{scoring!r}."
        )


def _state_of(model: Model, context: FitContext) -> FittedState:
    """Return a state with which an estimator predicts as the model does."""
    stage = Stage.of(model, loss=math.nan, error=math.nan)
    state = FittedState(
        model=model,
        classes=context.classes,
        n_fits=0,
        records=collect_records([]),
        importances=stage.importances,
        warm_starts=(),
    )
    if model.is_sum_of_terms:
        return SumState(**vars(state), stages=(stage,), found=range(model.n_terms))
    return CascadeState(**vars(state))


def scorer_on_rows(
    estimator: Any, context: FitContext, rows: Indices | None
) -> Callable[[Model], float]:
    """Return a function from a model to its loss, which is minus its ``scoring`` on these rows.

    If ``rows`` is None, the model is scored on the user's validation rows.
    """
    scorer = get_scorer(estimator.scoring)
    data = context.data
    source = context.source
    if rows is None:
        assert data.validation and context.validation_source
        data = data.validation
        source = context.validation_source
        rows = np.arange(len(data.y))
    candidate = type(estimator)(**estimator.get_params(deep=False))

    def labelled(rows: Indices) -> tuple[Any, Any]:
        return source.native_rows(data.table.original(rows)), context.classes[data.y[rows]]

    weights = None if data.sample_weight is None else data.sample_weight[rows]
    X, y = labelled(rows)

    def call_scorer() -> Any:
        nonlocal X, y, weights
        if weights is not None and np.ptp(weights):
            try:
                return scorer(candidate, X, y, sample_weight=weights)
            except TypeError as error:
                # Only a call can tell, since a scorer takes weights even if its metric does not.
                if "sample_weight" not in str(error):
                    raise
            # A sample of a large table favours rare classes. Drawing from it again undoes that.
            X, y = labelled(rows[data.table.take(rows).typical_rows(len(rows))])
            weights = None
        return scorer(candidate, X, y)

    def loss(model: Model) -> float:
        candidate._set_fitted_state(_state_of(model, context))
        value = call_scorer()
        if not isinstance(value, Real):
            raise ValueError(f"scoring must return one number; got {value!r:.80}.")
        return math.inf if math.isnan(value) else -float(value)

    return loss
