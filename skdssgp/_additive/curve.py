"""Pruning one member, to learn from its validation rows which size is justified."""

from collections.abc import Sequence

from .._glm.design import Candidates
from .._glm.pruning import HASTE, TRUTH_SHARE, Curve, Figures, eliminate, exchange
from .._glm.solver import StepwiseGLM
from .._kernels.extension import PRODUCT
from .._kernels.factors import LINEAR
from .._kernels.lanes import WIDTH
from .._training.parallel.stopping import StopToken
from .._training.working_set import drawing_shares
from .grower import Grower
from .sums import WeightedSum
from .terms import Term, factors_of, line, variables_read

# Up to this many instructions, pruning tries other terms in the places of those that are left.
_EXCHANGE_SIZE = 3
# Up to this many, it measures every size. Above, every other size will do.
_FINE_SIZE = 12
# No exchange is tried once pruning has lost this share of what the best size explains.
_MAX_LOST = 0.3
# A sum's own predictions have no noise, so this many rows will do for pruning it.
_CURVE_ROWS = 2048


def straight_lines(grower: Grower, best: WeightedSum) -> list[Term]:
    """Return a straight line in each variable of a sum, unless that is one of its terms.

    Under the ridge, several bent terms may have taken a line's place. Pruning can undo that.
    """
    variables = best.variables
    terms = set(best.terms)
    used = variables_read(best.terms).tolist()
    is_allowed = variables.kinds[:, LINEAR] & variables.may_follow[0, PRODUCT]
    lines = [line(k) for k in used if is_allowed[k]]
    return [term for term in lines if term not in terms and grower.rules.sign(term) is not None]


def _may_be_chosen(figures: Sequence[Figures], constant_loss: float) -> bool:
    """Return whether the latest model of a curve explains most of what its best one does."""
    losses = [measured.loss for measured in figures] or [constant_loss]
    return losses[-1] - min(losses) <= _MAX_LOST * abs(constant_loss - min(losses))


def pruning_curve(
    grower: Grower, best: WeightedSum, lines: Sequence[Term], stop: StopToken
) -> Curve:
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

    def sized(terms: Sequence[Term]) -> Candidates:
        return Candidates(
            terms, variables.outputs(values, terms), grower.rules.pruning_traits(terms)
        )

    rows = rows.distilling(scores, TRUTH_SHARE)
    penalty = grower.params.pruning_penalty(stopping.dispersion)
    glm = StepwiseGLM(
        rows=rows,
        penalty=penalty._replace(price=0.0),
        terms=sized(best.terms),
        weights=best.weights,
        rng=grower.rng,
    )
    single = sized([term for term in (*best.terms, *lines) if len(factors_of(term)) == 1])
    held_out = stopping.rows
    sizes = list[int]()
    figures = list[Figures]()

    def stride(size: int) -> int:
        if stop.expired:
            return HASTE
        return 2 if size > _FINE_SIZE else 1

    for limit in eliminate(glm, glm.size, glm.size, stride):
        if 0 < limit.size <= _EXCHANGE_SIZE and _may_be_chosen(figures, stopping.constant_loss):
            exchange(glm, single, limit, limit.size)
        scores = grower.validation_scores(WeightedSum(variables, glm.terms, glm.weights))
        sizes.append(glm.size)
        figures.append(Figures.of(scores, held_out))
    return Curve.of(sizes[::-1], figures[::-1], held_out, stopping.dispersion)
