"""Extending a formula by one piece, at the places where a score test promises most."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from ..._formula.terms.templates import UserOperator
from ..._utils.typing import Floats, Floats32
from ..fitting.least_squares import Fit, FittingRows
from ..formulas.algebra import COS, EXP, LOG, SIN, TANH, TooLargeError, of_base
from ..formulas.formula import (
    FREE_ZERO,
    ONE,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    all_terms,
    free_numbers,
    replaced,
    with_free_coefficients,
    with_inner,
    with_one_more_number,
)
from ..inputs.rows import relevant_inputs
from ..params import Vocabulary
from .lean import FEW_ROWS, Extension, fitted, lean_forms
from .pieces import (
    DIFFERENCE,
    MAX_PAIRED,
    MONOMIAL,
    OWN,
    PEAK,
    WAVE,
    Piece,
    Pieces,
    all_pieces,
    own_pieces,
)
from .waves import Periodograms

# The fits of one extension on `FEW_ROWS`. On more rows they are fewer, down to the second number.
_N_FITS, _LEAST_FITS = 28, 6
_MAX_STEPS = 24
# Rows are enough to fit a piece on if it gains this much chi-square for each number of the formula.
_EVIDENCE = 4.0
# The terms in which waves are looked for.
_WAVED_TERMS = 4
# On few rows: the pieces of each family for a term, the fits of lean forms, and the nats that a
# piece is ahead by if it promises to explain everything.
_N_LEAN_PIECES, _N_LEAN_FITS, _FULL_GAIN = 3, 150, 4.0
# With fewer rows for each number, a fit with all its numbers free would only interpolate.
_ROWS_PER_NUMBER = 3


class _Site(NamedTuple):
    """A term of a formula, a piece for it, and the share of the loss that this promises to save."""

    term: Term
    piece: Piece
    gain: float


def _basis(rows: Floats) -> Floats:
    """Return orthonormal rows that span the same space as some."""
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 1e-13 * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ rows


def _gains(
    sites: Floats, groups: Iterable[Floats32], jacobian: Floats, residuals: Floats
) -> Iterator[Floats]:
    """Yield for groups of pieces the share of the loss that each site times each would save."""
    whole = _basis(jacobian)
    n_few = min(2 * FEW_ROWS, len(residuals))
    residuals = residuals - (whole @ residuals) @ whole
    residuals, sites = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (residuals, sites))
    # How much of a product the Jacobian spans takes most of the time, and a few rows tell that.
    spanned = sites[:, None, :n_few] * _basis(jacobian[:, :n_few])
    for pieces in groups:
        firsts = pieces[:, :n_few].T.astype(float)
        new = 1 - ((spanned @ firsts) ** 2).sum(axis=1) / (sites[:, :n_few] ** 2 @ firsts**2)
        products = (sites * residuals).astype(np.float32) @ pieces.T
        squares = (sites**2).astype(np.float32) @ (pieces**2).T
        yield np.where(new > 1e-9, np.nan_to_num(products**2 / (new * squares)), 0.0)


def _shifted(formula: Formula) -> Iterator[Formula]:
    """Yield a formula with ``(x + 0) ** p`` for one of its powers of an input."""
    for term in all_terms(formula):
        for k, (base, exponent) in enumerate(term.factors):
            if isinstance(base, int) and exponent.value != 1:
                shifted = Factor((Term(FREE_ZERO), *of_base(base)), exponent)
                factors = *term.factors[:k], shifted, *term.factors[k + 1 :]
                yield replaced(formula, term, (Term(term.coefficient, factors),))


class Extender:
    """Finds the extensions of formulas on one sample."""

    def __init__(self, sample: FittingRows, vocabulary: Vocabulary) -> None:
        self._sample = sample
        self._vocabulary = vocabulary
        self.paired = relevant_inputs(sample.inputs, sample.y, MAX_PAIRED)
        self._has_exponents = not vocabulary.names.isdisjoint(("mul", "div", "pow"))
        self._dense = [k for k in self.paired if k in sample.positive and self._has_exponents]

    @cached_property
    def _pieces(self) -> Pieces:
        sample = self._sample
        vocabulary = self._vocabulary
        return Pieces(sample, all_pieces(sample, self.paired, vocabulary), vocabulary)

    @cached_property
    def _periodograms(self) -> Periodograms:
        return Periodograms(self._sample, self.paired)

    def _waves(self, parent: Formula) -> Iterator[Piece]:
        """Yield the waves in the residuals of a relaxed formula."""
        if "cos" not in self._vocabulary.names:
            return
        jacobian, residuals = Fit(self._sample, parent).linearised(self._periodograms.n_rows)
        outermost = {id(term) for term in parent}
        places = [k for k, own in enumerate(free_numbers(parent)) if id(own) in outermost]
        yield from self._periodograms.pieces(jacobian[places[:_WAVED_TERMS]], residuals)

    def _may_be_real(self, factor: Factor) -> bool:
        """Return whether an exponent may move: a real power is of the absolute value."""
        base, (power, _) = factor
        if not self._has_exponents:
            return False
        if isinstance(base, int):
            return bool(power % 1 or self._sample.inputs[base].min() >= 0)
        if isinstance(base, Call) and base.function == EXP:
            return False
        return bool(power % 2 != 1 or self._sample.outputs(of_base(base)).min() >= 0)

    def _relaxed_factor(self, factor: Factor) -> Factor:
        function = factor.base.function if isinstance(factor.base, Call) else None
        base = with_inner(
            factor.base, partial(self.relaxed, function=function, is_base=not function)
        )
        return Factor(base, Number(factor.exponent.value, self._may_be_real(factor)))

    def relaxed(
        self, formula: Formula, function: UserOperator | None = None, is_base: bool = False
    ) -> Formula:
        """Return the same function with all numbers free that can be, and a constant in each sum.

        The formula may be the argument of a ``function``, or the base of a power. One term of a
        base stays fixed, and so do its exponents in a logarithm: their scale is fitted outside.
        """
        anchor = min(formula, key=lambda term: term.coefficient.is_free, default=None)
        terms = []
        for term in formula:
            is_fixed = term is anchor and (is_base or function == LOG)
            factors = (
                f if is_fixed and isinstance(f.base, int) else self._relaxed_factor(f)
                for f in term.factors
            )
            is_free = not (term is anchor and is_base)
            terms.append(Term(Number(term.coefficient.value, is_free), tuple(factors)))
        if function != EXP and all(term.factors for term in terms):
            terms.append(Term(FREE_ZERO))
        return tuple(terms)

    def dense(self, factors: Sequence[Factor]) -> tuple[Factor, ...]:
        """Return the same product with a free exponent on each positive input that is paired."""
        powers = dict.fromkeys(self._dense, 0.0)
        others = []
        for base, exponent in factors:
            if isinstance(base, int) and base in self._sample.positive and self._has_exponents:
                powers[base] = powers.get(base, 0.0) + exponent.value
            else:
                others.append(Factor(base, exponent))
        return (*others, *(Factor(k, Number(power, True)) for k, power in powers.items()))

    def all_dense(self, formula: Formula) -> Formula:
        """Return a relaxed formula with its terms `dense`, unless they are fixed or zero.

        The arguments of a logarithm or a user's operator stay, as their scale may have no effect.
        """
        terms = []
        for c, factors in formula:
            own = tuple(
                f
                if isinstance(f.base, Call) and f.base.function not in (EXP, SIN, COS, TANH)
                else Factor(with_inner(f.base, self.all_dense), f.exponent)
                for f in factors
            )
            terms.append(Term(c, self.dense(own) if c.is_free and c.value else own))
        return tuple(terms)

    def _sites(self, parent: Formula, own: Pieces, n_rows: int, n_best: int = 1) -> list[_Site]:
        """Return the best piece of each family for each term, the most promising first."""
        sample = self._sample
        pieces = self._pieces
        jacobian, residuals = Fit(sample, parent).linearised(n_rows)
        terms = {k: own for k, own in enumerate(free_numbers(parent)) if isinstance(own, Term)}
        if not (terms and np.isfinite(jacobian).all()):
            return []
        items = pieces.items + own.items
        groups = pieces.values(n_rows), own.values(n_rows)
        gains = np.hstack([*_gains(jacobian[[*terms]], groups, jacobian, residuals)])
        families = np.array([piece.family for piece in items])
        sites = []
        for family in dict.fromkeys(families.tolist()):
            members = np.flatnonzero(families == family)
            for term, row in zip(terms.values(), gains[:, members], strict=True):
                for best in np.argsort(-row)[: n_best + (family == MONOMIAL)]:
                    sites.append(_Site(term, items[members[best]], row[best]))
        return sorted((site for site in sites if site.gain > 0), key=lambda site: -site.gain)

    def _forms(self, term: Term, piece: Piece) -> Iterator[Formula]:
        """Yield terms that may stand in for one. All but the products start out equal to it."""
        (c, factors), names, sample = term, self._vocabulary.names, self._sample
        new = tuple(map(self._relaxed_factor, piece.factors))
        if piece.family not in (OWN, PEAK, WAVE):
            new = self.all_dense((Term(Number(1.0, True), new),))[0].factors
        is_monomial = all(isinstance(f.base, int) for f in factors)
        if is_monomial:
            yield term, Term(FREE_ZERO, self.dense((*factors, *new)))
        # Fitted exponents stand in for a product with positive inputs.
        if not all(isinstance(b, int) and b in sample.positive for b, _ in piece.factors):
            values = sample.outputs((Term(ONE, piece.factors),))
            scale = Number(c.value * float(values.mean() / np.mean(values**2)), True)
            # With few free numbers a fit converges quickly, and with many it can go further.
            yield (Term(scale, (*(self.dense(factors) if c.value else ()), *piece.factors)),)
            if c.value:
                yield (Term(scale, self.dense((*factors, *new))),)
        if not c.value:
            return
        host = self.dense(factors)
        small = Term(FREE_ZERO, new)
        exponents = [ONE] * (not is_monomial) + [Number(-1.0, True)] * ("div" in names)
        for exponent in exponents:
            yield (Term(c, (*host, Factor((Term(ONE), small), exponent))),)
        if "exp" in names:
            yield (Term(c, (*host, Factor(Call(EXP, ((small,),))))),)
        if "sqrt" in names and piece.family in (MONOMIAL, OWN, DIFFERENCE):
            yield (Term(c, (*host, Factor((Term(ONE), small), Number(0.5, True)))),)

    def _lean_extensions(self, formula: Formula, own: Pieces) -> Iterator[Extension]:
        """Yield fits with one piece or number more, and nothing else freed."""
        sample = self._sample
        parent = with_free_coefficients(formula)
        sites = self._sites(parent, own, sample.n_rows, _N_LEAN_PIECES)
        costs = sample.costs(1)
        # So few rows say little of which piece it is, so the plain ones come first.
        sites.sort(key=lambda site: costs.of_product(site.piece.factors) - site.gain * _FULL_GAIN)
        changes = (
            replaced(parent, site.term, terms)
            for site in sites
            for factors in dict.fromkeys([site.piece.factors, self._with_real_powers(site.piece)])
            for terms in lean_forms(site.term, factors, sample)
        )
        allowed = islice(filter(self._vocabulary.allows, changes), _N_LEAN_FITS)
        return fitted(sample, chain(_shifted(parent), with_one_more_number(parent), allowed))

    def _with_real_powers(self, piece: Piece) -> tuple[Factor, ...]:
        return tuple(Factor(b, Number(p.value, b in self._dense)) for b, p in piece.factors)

    def extensions(self, formula: Formula) -> Iterator[Extension]:
        """Yield fits of formulas that have a piece more, on as few rows as can show its gain."""
        sample = self._sample
        parent = self.relaxed(formula)
        own = Pieces(sample, chain(own_pieces(formula), self._waves(parent)), self._vocabulary)
        n_numbers = sum(1 for _ in free_numbers(parent)) + 5
        n_rows = min(FEW_ROWS, sample.n_rows)
        while True:
            sites = self._sites(parent, own, n_rows)
            if (
                not sites
                or n_rows == sample.n_rows
                or sites[0].gain * n_rows > _EVIDENCE * n_numbers
            ):
                break
            n_rows = min(4 * n_rows, sample.n_rows)
        # A monomial's exponents are all fitted, so it often gains far more than its test says.
        plain = [site for site in sites if site.piece.family == MONOMIAL]
        others = [site for site in sites if site.piece.family != MONOMIAL]
        changes = (
            replaced(parent, site.term, terms)
            for site in filter(None, chain.from_iterable(zip_longest(others, plain)))
            for terms in self._forms(site.term, site.piece)
        )
        if sample.n_rows <= FEW_ROWS:
            yield from self._lean_extensions(formula, own)
            if sample.n_rows < _ROWS_PER_NUMBER * n_numbers:
                return
        n_fits = max(_N_FITS * FEW_ROWS // n_rows, _LEAST_FITS)
        shifts = islice(_shifted(parent), n_fits // _LEAST_FITS)
        for child in chain([self.all_dense(parent)], shifts, islice(changes, n_fits)):
            with suppress(TooLargeError):
                (fit := Fit(sample, child)).improve(n_rows, _MAX_STEPS, 1e-3)
                yield Extension(fit, n_rows, fit.loss())
