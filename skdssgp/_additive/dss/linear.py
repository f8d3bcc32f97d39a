"""The linear model that a search starts from."""

import math
from collections.abc import Sequence

import numpy as np

from ..._formula.signs import weight_sign
from ..._glm.design import Candidates
from ..._glm.evidence import likeliest_ridge
from ..._glm.penalty import Penalty, TermTraits
from ..._glm.solver import StepwiseGLM
from ..._model.features import Feature
from ..._model.program import Program
from .params import HESSIAN_ROWS, SumParams
from .rows import LoadedRows
from .sums import Sum

# Inputs in a dense model, and candidates at a time for a sparse one.
_MAX_INPUTS = 200
# The ridges that the two models are first fitted under.
_SPARSE_RIDGE, _DENSE_RIDGE = 0.25, 10.0
# In a dense model, an input pays this many times less than in a sparse one.
_DENSE_DISCOUNT = 20


def input_price(n_inputs: int) -> float:
    """Return the log-likelihood that an input must gain. It grows with those it was chosen from."""
    return 1 + math.log(n_inputs + 1) / 2


def _fit_ridge(glm: StepwiseGLM) -> float:
    """Refit a model under its likeliest ridge, and return minus the log of its evidence."""
    for _ in range(2):
        ridge, occam_factor = likeliest_ridge(glm)
        glm.penalty = glm.penalty._replace(ridge=ridge)
        glm.refit()
    return glm.objective + occam_factor


def _as_sum(glm: StepwiseGLM) -> Sum:
    return Sum(glm.terms, glm.weights, glm.penalty.ridge)


def linear_sum(
    loaded: LoadedRows, features: Sequence[Feature], params: SumParams, rng: np.random.Generator
) -> Sum:
    """Return a ridge regression on all the inputs, or on the few that pay: the likelier."""
    rows, terms = loaded.rows, [*map(Program.of_input, range(len(features)))]
    signs = [weight_sign(term, features, params.constraints) or 0 for term in terms]
    inputs = Candidates(terms, loaded.outputs(terms), [TermTraits(1, 1.0, sign) for sign in signs])
    price = input_price(len(terms)) * rows.loss.price_factor(1.0)
    penalty, constant = Penalty(price, _SPARSE_RIDGE), rows.baseline[:, None]
    sparse = StepwiseGLM(rows, penalty, inputs.take([]), constant, rng, HESSIAN_ROWS)
    for first in range(0, len(terms), _MAX_INPUTS):
        some = inputs.take(range(first, min(first + _MAX_INPUTS, len(terms))))
        sparse.select(some, len(some.terms), params.limit)
    if not 0 < len(terms) <= min(_MAX_INPUTS, params.limit.size):
        return _as_sum(sparse)
    start = _as_sum(sparse).weights_on(terms)
    dense = StepwiseGLM(
        rows, Penalty(price / _DENSE_DISCOUNT, _DENSE_RIDGE), inputs, start, rng, HESSIAN_ROWS
    )
    dense.refit()
    # Before the rows are seen, each choice of a few inputs is less likely, the more there are.
    n_choices = math.comb(len(terms), sparse.n_terms)
    if _fit_ridge(sparse) + math.log(n_choices) < _fit_ridge(dense):
        return _as_sum(sparse)
    dense.select(None, 0, params.limit)
    return _as_sum(dense)
