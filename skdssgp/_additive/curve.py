"""Pruning one member, to learn from its validation rows which size is justified."""

from collections.abc import Sequence

from .._glm.design import Candidates
from .._glm.pruning import HASTE, TRUTH_SHARE, Curve, Figures, eliminate, exchange
from .._glm.solver import StepwiseGLM
from .._kernels.lanes import WIDTH
from .._training.parallel.stopping import StopToken
from .._training.working_set import drawing_shares
from .grower import Grower
from .sums import WeightedSum
from .terms import Term, factors_of

# Up to this many instructions, pruning tries other terms in the places of those that are left. That
# lets a short model show its worth.
_EXCHANGE_SIZE = 3
# No exchange is tried once pruning has lost this share of what the best size explains.
_MAX_LOST = 0.3
# Up to this many instructions, every size is measured. Above, every other size will do.
_FINE_SIZE = 12
# A sum's own predictions have no noise, so this many rows will do for pruning it.
_CURVE_ROWS = 2048


def _may_be_chosen(figures: Sequence[Figures], constant_loss: float) -> bool:
    """Return whether the latest model of a curve explains most of what its best one does."""
    losses = [measured.loss for measured in figures] or [constant_loss]
    return losses[-1] - min(losses) <= _MAX_LOST * abs(constant_loss - min(losses))


def pruning_curve(grower: Grower, best: WeightedSum, stop: StopToken) -> Curve:
    """Return the validation losses of a sum, as it is pruned in the way that the mean will be."""
    variables = best.variables
    stopping = grower.stopping
    rows = grower.glm.rows
    values = grower.working.values_for(variables, best.terms)
    scores = best.scores_from(values, rows)
    size = _CURVE_ROWS * grower.growth
    if len(rows) > size + WIDTH:
        shares = drawing_shares(rows, scores) + drawing_shares(rows, rows.shifted(rows.baseline))
        places, rows = rows.sample(shares, size, grower.rng)
        values = values.take(places, axis=1)
        scores = scores.take(places, axis=1)

    def candidates(terms: Sequence[Term]) -> Candidates:
        outputs = variables.outputs(values, terms)
        return Candidates(terms, outputs, grower.rules.pruning_traits(terms))

    rows = rows.distilling(scores, TRUTH_SHARE)
    penalty = grower.params.pruning_penalty(stopping.dispersion)
    glm = StepwiseGLM(
        rows=rows,
        penalty=penalty._replace(price=0.0),
        terms=candidates(best.terms),
        weights=best.weights,
        rng=grower.rng,
    )
    single = candidates([term for term in best.terms if len(factors_of(term)) == 1])
    held_out = stopping.rows
    sizes = list[int]()
    figures = list[Figures]()

    def stride(size: int) -> int:
        if stop.expired:
            return HASTE
        return 2 if size > _FINE_SIZE else 1

    for limit in eliminate(glm, glm.size, glm.size, stride):
        if 0 < limit.size <= _EXCHANGE_SIZE and _may_be_chosen(figures, stopping.constant_loss):
            exchange(glm, single, limit, n_added=limit.size)
        scores = grower.validation_scores(WeightedSum(variables, glm.terms, glm.weights))
        sizes.append(glm.size)
        figures.append(Figures.of(scores, held_out))
    return Curve.of(sizes[::-1], figures[::-1], held_out, stopping.dispersion)
