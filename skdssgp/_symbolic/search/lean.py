"""Lean steps, which add a piece to a formula and free nothing else, and curves made by them.

An ordinary extension frees every exponent. That takes many rows, and it imitates any smooth curve
so well that the curve's own form can be crowded out.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..fitting.least_squares import Fit, FittingRows
from ..formulas.algebra import EXP, TooLargeError
from ..formulas.formula import (
    FREE_ZERO,
    ONE,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    all_terms,
    n_free,
    replaced,
)
from ..params import Vocabulary
from .pieces import exponentials

# The rows on which most candidates are fitted.
FEW_ROWS = 128
_MAX_STEPS = 48
# The steps that make a curve, and the curves of each step that go on.
_DEPTH, _WIDTH = 3, 4


class Extension(NamedTuple):
    """A fit to the first ``n_rows`` rows, and its ``loss`` on all."""

    fit: Fit
    n_rows: int
    loss: float


def fitted(sample: FittingRows, formulas: Iterable[Formula]) -> Iterator[Extension]:
    """Yield each formula fitted to a few rows."""
    n_rows = min(FEW_ROWS, sample.n_rows)
    for formula in formulas:
        with suppress(TooLargeError):
            (fit := Fit(sample, formula)).improve(n_rows, _MAX_STEPS)
            yield Extension(fit, n_rows, fit.loss())


def lean_forms(term: Term, piece: tuple[Factor, ...], sample: FittingRows) -> Iterator[Formula]:
    """Yield what may stand in for a term ``t`` with a piece ``g``.

    That is ``t + c * g``, ``t + c * t * g``, ``t * g``, ``t / (1 + c * g)`` and ``t * exp(c * g)``.
    """
    (c, factors), small = term, Term(FREE_ZERO, piece)
    values = Fit(sample, (Term(ONE, piece),)).outputs(FEW_ROWS)
    yield term, small
    if factors:
        yield term, Term(FREE_ZERO, (*factors, *piece))
    scale = float(values.mean() / np.mean(values**2))
    yield (Term(Number(c.value * scale, True), (*factors, *piece)),)
    # From a start of 0 alone, a fit would seldom reach a divisor that is far from 1.
    for share in 0.0, 1.0:
        added = Term(Number(float(share / np.abs(values).mean()), True), piece)
        divisor = Factor((Term(ONE), added), Number(-1.0))
        yield (Term(Number(c.value * (1 + share), True), (*factors, divisor)),)
    yield (Term(c, (*factors, Factor(Call(EXP, ((small,),))))),)


def _children(
    parent: Formula, pieces: Sequence[tuple[Factor, ...]], sample: FittingRows
) -> Iterator[Formula]:
    """Yield the formulas that are one lean step on, each with an intercept."""
    for term in all_terms(parent):
        for piece in pieces if term.coefficient.is_free else ():
            for terms in lean_forms(term, piece, sample):
                child = replaced(parent, term, terms)
                yield (Term(FREE_ZERO), *child) if all(own.factors for own in child) else child


def curves(
    sample: FittingRows, inputs: Sequence[int], vocabulary: Vocabulary
) -> Iterator[Extension]:
    """Yield the best formulas of a beam search by lean steps, among lines and exponentials.

    Rates of change that depend on the amounts themselves give such curves: decay in several
    compartments, saturation and limited growth.
    """
    rates = [
        piece.factors for k in inputs for piece in exponentials(sample, (Term(ONE, (Factor(k),)),))
    ]
    lines = [(Factor(k),) for k in inputs]
    for pieces in rates, lines + rates:
        beam: list[Formula] = [(Term(Number(sample.mean, True)),)]
        for _ in range(_DEPTH):
            children = (child for parent in beam for child in _children(parent, pieces, sample))
            allowed = (
                f for f in children if vocabulary.allows(f) and 2 * n_free(f) <= sample.n_rows + 2
            )
            distinct = {f"{own.loss:.3g}": own for own in reversed([*fitted(sample, allowed)])}
            best = sorted(distinct.values(), key=lambda own: own.loss)[:_WIDTH]
            yield from best
            beam = [own.fit.formula() for own in best]
