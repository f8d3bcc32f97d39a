"""From a sum on the search's features to a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._model.features import Feature
from ..._model.model import DecisionFunction, Model
from ..._model.units import in_own_units
from ..._training.context import FitContext
from ..._training.summaries import column_quantiles, summarised
from ..._utils.typing import Floats
from .sums import Sum


def _with_weights(context: FitContext, function: DecisionFunction, weights: Floats) -> Model:
    functions = tuple(
        replace(function, intercept=of_class[0], weights=of_class[1:])
        for of_class in context.all_weights(weights)
    )
    return replace(
        context.baseline, functions=functions, shared=len(functions) > 1, is_sum_of_terms=True
    )


def plain_model(context: FitContext, features: Sequence[Feature], weighted: Sum) -> Model:
    """Return a model that predicts as a sum does."""
    function = DecisionFunction.of_terms(tuple(features), weighted.terms)
    return _with_weights(context, function, weighted.weights)


def readable_model(context: FitContext, features: Sequence[Feature], weighted: Sum) -> Model:
    """Return `plain_model` in the columns' own units, with what it keeps of the training rows."""
    places: dict[Feature, int] = {}
    terms = [in_own_units(term, features, places) for term in weighted.terms]
    weights = context.loss.unscaled(weighted.weights * np.array([1, *(unit for _, unit in terms)]))
    function = DecisionFunction.of_terms(tuple(places), [term for term, _ in terms])
    model = _with_weights(context, summarised(function, context.data, False), weights)
    return replace(model, quantiles=column_quantiles(context.data, model.used_columns))
