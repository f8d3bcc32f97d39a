"""Which of a boosted model's terms matter most."""

import numpy as np
from scipy.linalg import block_diag

from .._model.model import Model
from .._utils.typing import Floats


def term_weights(model: Model) -> Floats:
    """Return the weights by term and decision function; zero where a function lacks a term."""
    if model.shared:
        return np.array([function.weights for function in model.functions]).T
    return block_diag(*(np.reshape(function.weights, (-1, 1)) for function in model.functions))


def term_shares(model: Model) -> Floats:
    """Return each term's standard deviation times its weights, as a share of the sum of those.

    A model without summaries has none.
    """
    spreads = [own.spread for function in model.distinct_functions for own in function.summaries]
    if not spreads:
        return np.empty(0)
    weights = term_weights(model)
    if len(model.functions) > 1:  # what all classes gain changes no probability
        weights = weights - np.median(weights, axis=1, keepdims=True)
    sizes = np.abs(weights).sum(axis=1) * spreads
    return sizes / (sizes.sum() or 1)
