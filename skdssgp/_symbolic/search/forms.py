"""The ways in which a piece ``g`` can join a term ``t`` of a formula.

A relaxed form has a free exponent on every positive input, so a rough piece is enough. That takes
many rows, and it imitates any smooth curve so well that the curve's own form can be crowded out.
A lean form therefore frees nothing but the piece's coefficient.
"""

from collections.abc import Iterator

import numpy as np

from ..._utils.typing import Floats
from ..fitting.least_squares import FittingRows
from ..formulas.algebra import EXP
from ..formulas.formula import (
    FREE_ZERO,
    MINUS_ONE,
    ONE,
    Call,
    Factor,
    Formula,
    Number,
    Product,
    Term,
    free,
    from_factors,
)
from ..formulas.vocabulary import Vocabulary
from .pieces import DIFFERENCE, MONOMIAL, PART, PEAK, WAVE, Piece
from .relaxing import Relaxer
from .trials import TRIAL_ROWS


def _scale_for(term: Term, values: Floats) -> Number:
    """Return the coefficient with which a term times some values comes closest to that term."""
    return free(term.coefficient.value * float(values.mean() / np.mean(values**2)))


def _one_plus(term: Term, exponent: Number) -> Factor:
    return Factor((Term(ONE), term), exponent)


def _exp_of(term: Term) -> Factor:
    return Factor(Call(EXP, ((term,),)))


def lean_forms(term: Term, piece: Product, sample: FittingRows) -> Iterator[Formula]:
    """Yield ``t + c*g``, ``t + c*t*g``, ``t * g``, ``t / (1 + c*g)`` and ``t * exp(c*g)``."""
    coefficient, factors = term
    values = sample.outputs(from_factors(piece), TRIAL_ROWS)
    addend = Term(FREE_ZERO, piece)
    yield term, addend
    if factors:
        yield term, Term(FREE_ZERO, factors + piece)
    yield (Term(_scale_for(term, values), factors + piece),)
    # From a start of 0 alone, a fit would seldom reach a divisor that is far from 1.
    for share in 0.0, 1.0:
        divisor = _one_plus(Term(free(share / np.abs(values).mean()), piece), MINUS_ONE)
        yield (Term(free(coefficient.value * (1 + share)), (*factors, divisor)),)
    yield (Term(coefficient, (*factors, _exp_of(addend))),)


def relaxed_forms(
    term: Term, piece: Piece, sample: FittingRows, relaxer: Relaxer, vocabulary: Vocabulary
) -> Iterator[Formula]:
    """Yield ``t + c*t*g``, ``t * g``, ``t * (1 + c*g)**p`` and ``t * exp(c*g)``.

    All but ``t * g`` start out equal to the term.
    """
    coefficient, factors = term
    relaxed = tuple(map(relaxer.relaxed_factor, piece.factors))
    if piece.family not in (PART, PEAK, WAVE):
        relaxed = relaxer.all_dense((Term(free(1.0), relaxed),))[0].factors
    # A term that is 0 is the place of a missing intercept. A piece can only take its place.
    dense = relaxer.dense(factors) if coefficient.value else ()
    joined = relaxer.dense(factors + relaxed)

    is_monomial = all(isinstance(base, int) for base, _ in factors)
    if is_monomial:
        yield term, Term(FREE_ZERO, joined)
    # Fitted exponents stand in for a product with positive inputs.
    if not all(base in sample.positive for base, _ in piece.factors):
        scale = _scale_for(term, sample.outputs(from_factors(piece.factors)))
        # With few free numbers a fit converges quickly, and with many it can go further.
        yield (Term(scale, dense + piece.factors),)
        if coefficient.value:
            yield (Term(scale, joined),)
    if not coefficient.value:
        return

    addend = Term(FREE_ZERO, relaxed)
    multipliers = []
    if not is_monomial:
        multipliers.append(_one_plus(addend, ONE))
    if "div" in vocabulary.names:
        multipliers.append(_one_plus(addend, free(-1.0)))
    if "exp" in vocabulary.names:
        multipliers.append(_exp_of(addend))
    if "sqrt" in vocabulary.names and piece.family in (MONOMIAL, PART, DIFFERENCE):
        multipliers.append(_one_plus(addend, free(0.5)))
    for multiplier in multipliers:
        yield (Term(coefficient, (*dense, multiplier)),)
