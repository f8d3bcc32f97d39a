"""From the chains' sums to one: refit each on all its rows, and prune their mean."""

import math
from collections.abc import Sequence

import numpy as np

from ..._evolution.workspace import Workspace
from ..._formula.signs import weight_sign
from ..._glm.design import Candidates
from ..._glm.penalty import Penalty, TermTraits
from ..._glm.pruning import HASTE, TRUTH_SHARE, eliminate, exchange
from ..._glm.solver import StepwiseGLM
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from .chain import large_sample_size
from .params import HESSIAN_ROWS, SumParams
from .rows import LoadedRows, likelihood_rows
from .run import Grown
from .selection import TermSelector
from .sums import Sum, mean

# Pruning fits a larger sum's predictions. They have no noise, so the ridge is light.
_RIDGE = 0.03
# Pruning takes cubic time, so more sums than this are averaged and pruned in groups first.
_MAX_AVERAGED = 8


def _pruned(
    whole: Sum,
    loaded: LoadedRows,
    problem: Problem,
    params: SumParams,
    rng: np.random.Generator,
    stop: StopToken,
) -> Sum:
    """Return a sum within the limits that predicts nearly as a larger one does."""
    signs = (weight_sign(term, problem.model_features, params.constraints) for term in whole.terms)
    traits = [
        TermTraits(len(term), 1.0, sign or 0) for term, sign in zip(whole.terms, signs, strict=True)
    ]
    terms = Candidates(whole.terms, loaded.outputs(whole.terms), traits)
    rows = loaded.rows.distilling(loaded.scores(whole), TRUTH_SHARE)
    penalty = Penalty(params.pruning_price, _RIDGE)
    glm = StepwiseGLM(rows, penalty, terms, whole.weights, rng, HESSIAN_ROWS)
    limit = next(
        eliminate(glm, params.max_size, params.max_terms, lambda _: HASTE if stop.expired else 1)
    )
    if limit.by_count and not stop.expired:
        exchange(glm, terms, limit)
    return whole._replace(terms=glm.terms, weights=glm.weights)


def combined(
    grown: Sequence[Grown],
    problem: Problem,
    params: SumParams,
    rng: np.random.Generator,
    stop: StopToken,
) -> Sum:
    """Return the model's sum. Each chain's weights are first refitted with its held-out rows."""
    n_rows = max(large_sample_size(problem), *(best.start.n_rows for best in grown))
    loaded = LoadedRows(Workspace(problem), likelihood_rows(problem, params.loss, n_rows, rng))
    sums = [
        best.sum
        if params.partition_rows
        else TermSelector(
            loaded, best.sum, best.unexplained, problem.model_features, params, rng
        ).pruned()
        for best in grown
    ]
    while len(sums) > _MAX_AVERAGED:
        n_groups = math.ceil(len(sums) / _MAX_AVERAGED)
        groups = [sums[first::n_groups] for first in range(n_groups)]
        sums = [_pruned(mean(group), loaded, problem, params, rng, stop) for group in groups]
    whole = mean(sums)
    if len(sums) == 1 and len(whole.terms) <= params.max_terms and whole.size <= params.max_size:
        return whole
    return _pruned(whole, loaded, problem, params, rng, stop)
