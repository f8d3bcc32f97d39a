"""A beam search by lean forms, among lines and exponentials.

Rates of change that depend on the amounts themselves give such curves: decay in several
compartments, saturation and limited growth.
"""

from collections.abc import Iterator, Sequence

from ..fitting.least_squares import FittingRows
from ..formulas.formula import (
    FREE_ZERO,
    Factor,
    Formula,
    Product,
    Term,
    all_terms,
    free,
    from_base,
    has_intercept,
    n_free,
    replaced,
)
from ..formulas.vocabulary import Vocabulary
from .forms import lean_forms
from .pieces import exponentials
from .trials import Trial, trials

# A curve is made in this many steps.
_N_STEPS = 3
# This many curves go on after each step.
_BEAM_WIDTH = 4


def _children(parent: Formula, pieces: Sequence[Product], sample: FittingRows) -> Iterator[Formula]:
    """Yield the formulas that have one of the pieces more, each with an intercept."""
    for term in all_terms(parent):
        if not term.coefficient.is_free:
            continue
        for piece in pieces:
            for form in lean_forms(term, piece, sample):
                child = replaced(parent, term, form)
                yield child if has_intercept(child) else (Term(FREE_ZERO), *child)


def curves(sample: FittingRows, inputs: Sequence[int], vocabulary: Vocabulary) -> Iterator[Trial]:
    """Yield the best curves of each step."""
    rates = [piece.factors for k in inputs for piece in exponentials(sample, from_base(k))]
    lines = [(Factor(k),) for k in inputs]
    for pieces in rates, lines + rates:
        beam: list[Formula] = [(Term(free(sample.mean)),)]
        for _ in range(_N_STEPS):
            children = [
                child
                for parent in beam
                for child in _children(parent, pieces, sample)
                if vocabulary.allows(child) and 2 * n_free(child) <= sample.n_rows + 2
            ]
            # Of the fits that reach the same loss, the first child's stays.
            distinct = {f"{trial.loss:.3g}": trial for trial in trials(sample, reversed(children))}
            best = sorted(distinct.values(), key=lambda trial: trial.loss)[:_BEAM_WIDTH]
            yield from best
            beam = [trial.fit.formula() for trial in best]
