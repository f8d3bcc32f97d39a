"""The linear model, which a member starts from or must beat."""

import math

import numpy as np

from .._glm.design import Candidates
from .._glm.evidence import likeliest_ridge
from .._glm.hessian import term_capacity
from .._glm.penalty import Penalty
from .._glm.solver import StepwiseGLM
from .._kernels.extension import PRODUCT
from .._kernels.factors import LINEAR
from .constraints.rules import TermRules
from .params import TrainerParams
from .rows import LoadedRows
from .sums import WeightedSum
from .terms import line

# Inputs in a dense model, and candidates at a time for a sparse one.
_MAX_INPUTS = 200
# The ridges that the two models are first fitted under.
_SPARSE_RIDGE = 0.25
_DENSE_RIDGE = 10.0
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


def linear_sum(
    loaded: LoadedRows, rules: TermRules, params: TrainerParams, rng: np.random.Generator
) -> tuple[WeightedSum, float]:
    """Return the likelier of two ridge regressions, and its ridge.

    One is on all the features, and the other on the few that pay.
    """
    variables = rules.variables
    limit = params.growth_limit()
    is_allowed = (
        variables.kinds[: len(variables.features), LINEAR] & variables.may_follow[0, PRODUCT]
    )
    lines = map(line, np.flatnonzero(is_allowed).tolist())
    terms = [term for term in lines if rules.sign(term) is not None]
    inputs = loaded.candidates(rules, terms)
    # The evidence needs a loss that is a log-likelihood.
    rows = loaded.rows
    dispersion = max(rows.dispersion(rows.shifted(rows.baseline)), rows.loss.resolution)
    rows = rows.with_weights(rows.weights / np.float32(dispersion))

    def model(penalty: Penalty, terms: Candidates, start: WeightedSum) -> StepwiseGLM:
        return StepwiseGLM(
            rows=rows,
            penalty=penalty,
            terms=terms,
            weights=start.weights_on(terms.terms),
            rng=rng,
            hessian_rows=params.hessian_rows(len(rows)),
        )

    def result(glm: StepwiseGLM) -> tuple[WeightedSum, float]:
        return WeightedSum(variables, glm.terms, glm.weights), glm.penalty.ridge * dispersion

    price = input_price(len(terms)) * rows.loss.price_factor(1.0)
    constant = WeightedSum(variables, [], rows.baseline[:, None])
    sparse = model(Penalty(price, _SPARSE_RIDGE), inputs.take([]), constant)
    max_inputs = min(_MAX_INPUTS, term_capacity(len(rows.y)) // 2)
    for first in range(0, len(terms), max_inputs):
        batch = inputs.take(range(first, min(first + max_inputs, len(terms))))
        sparse.select(batch, len(batch.terms), limit)
    if not 0 < len(terms) <= min(max_inputs, limit.size):
        return result(sparse)
    dense = model(Penalty(price / _DENSE_DISCOUNT, _DENSE_RIDGE), inputs, result(sparse)[0])
    dense.refit()
    # Before the rows are seen, each choice of a few inputs is less likely, the more there are.
    n_choices = math.comb(len(terms), sparse.n_terms)
    if _fit_ridge(sparse) + math.log(n_choices) < _fit_ridge(dense):
        return result(sparse)
    dense.select(None, 0, limit)
    return result(dense)
