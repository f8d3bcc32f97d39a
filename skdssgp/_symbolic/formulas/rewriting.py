"""Finding the shortest way to write a formula, by moving factors into and out of its brackets."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from .algebra import (
    COS,
    SIN,
    add,
    call,
    constant,
    multiply,
    normalised,
    power,
    reciprocal,
    scaled,
    sign_of,
)
from .costs import Costs
from .formula import (
    ONE,
    Base,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    TooLargeError,
    from_factors,
    inner_formulas,
    intercept_of,
    varying_terms,
    with_inner,
)

# A phase within this many radians of a quarter turn is taken to be one.
_PHASE_TOLERANCE = 0.02
# Coefficients within this share of each other may be one number.
_TIE_TOLERANCE = 0.2


def _each_times(terms: Formula, multiplier: Formula) -> Formula:
    """Return a product with the brackets around a sum multiplied out."""
    return add(*(multiply((term,), multiplier) for term in terms))


def _each_over(terms: Formula, divisor: Term) -> Formula:
    """Return a sum divided by a term. That term, or that coefficient, becomes an exact 1."""
    if divisor.factors:
        ones: Formula = (Term(ONE),) if divisor in terms else ()
        others = tuple(term for term in terms if term != divisor)
        return add(ones, _each_times(others, reciprocal((divisor,))))
    number = divisor.coefficient
    ones = tuple(Term(ONE, term.factors) for term in terms if term.coefficient == number)
    others = tuple(term for term in terms if term.coefficient != number)
    return add(ones, scaled(others, Number(1 / number.value, number.is_free)))


def _divisors(terms: Formula) -> list[Term]:
    """Return what may be taken out of a sum: its denominators, a term, a factor or a number."""
    factors = [factor for term in terms for factor in term.factors]
    denominators = {factor.base: factor for factor in factors if factor.exponent.value < 0}
    divisors = [Term(ONE, tuple(denominators.values())), *terms]
    divisors += [Term(ONE, (factor,)) for factor in factors]
    divisors += [Term(term.coefficient) for term in terms]
    return [divisor for divisor in dict.fromkeys(divisors) if divisor != Term(ONE)]


def _with_moved_factors(term: Term) -> Iterator[Formula]:
    """Yield a term with one of its sums multiplied out, or with a product taken out of it."""
    for k, (inner, exponent) in enumerate(term.factors):
        if isinstance(inner, int | Call):
            continue
        rest = (Term(term.coefficient, term.factors[:k] + term.factors[k + 1 :]),)
        if exponent == ONE:
            yield _each_times(inner, rest)
        for divisor in _divisors(inner):
            divided = power(_each_over(inner, divisor), exponent)
            yield multiply(rest, divided, power((divisor,), exponent))


def _factorised(terms: Formula) -> Iterator[Formula]:
    """Yield a sum in which the terms that share a base have all that they share taken out."""
    exponents: list[dict[Base, Number]] = [dict(term.factors) for term in terms]
    groups = {
        tuple(k for k in range(len(terms)) if base in exponents[k])
        for term in terms
        for base, _ in term.factors
    }
    for group in sorted(group for group in groups if len(group) > 1):
        shared = tuple(
            Factor(base, min((exponents[k][base] for k in group), key=lambda p: abs(p.value)))
            for base in exponents[group[0]]
            if all(base in exponents[k] for k in group)
        )
        inner = _each_over(tuple(terms[k] for k in group), Term(ONE, shared))
        others = tuple(term for k, term in enumerate(terms) if k not in group)
        yield add(multiply(from_factors(shared), inner), others)


def _without_phase(base: Base) -> Iterator[Formula]:
    """Yield a sine or a cosine as the other, if its phase is about a quarter of a turn."""
    if isinstance(base, Call) and base.function in (SIN, COS):
        phase = intercept_of(base.arguments[0])
        angle = varying_terms(base.arguments[0])
        if abs(abs(phase) - math.pi / 2) < _PHASE_TOLERANCE:
            if base.function == SIN:
                yield scaled(call(COS, angle), sign_of(phase))
            else:
                yield scaled(call(SIN, angle), sign_of(-phase))


def _rewritings(formula: Formula) -> Iterator[Formula]:
    """Yield the formulas that differ by one rewriting, at any depth."""
    yield from _factorised(formula)
    for k, term in enumerate(formula):
        others = formula[:k] + formula[k + 1 :]
        yield from (add(others, new) for new in _with_moved_factors(term))
        for place, (base, exponent) in enumerate(term.factors):
            rest = Term(term.coefficient, term.factors[:place] + term.factors[place + 1 :])
            for new in _without_phase(base):
                yield add(others, multiply((rest,), power(new, exponent)))
            for inner in inner_formulas(base):
                for new in _rewritings(inner):
                    new_base = with_inner(base, lambda old: new if old is inner else old)  # noqa: B023
                    factors = *rest.factors, Factor(new_base, exponent)
                    yield normalised((*others, Term(term.coefficient, factors)))


def with_tied_numbers(formula: Formula) -> Iterator[Formula]:
    """Yield a sum with one number for two free coefficients that are about equal in size."""
    for a, b in combinations([term for term in formula if term.coefficient.is_free], 2):
        first = a.coefficient.value
        second = b.coefficient.value
        if math.isclose(abs(first), abs(second), rel_tol=_TIE_TOLERANCE):
            pair = add((Term(ONE, a.factors), Term(sign_of(first * second), b.factors)))
            others = tuple(term for term in formula if term not in (a, b))
            yield add(others, multiply(constant(first), pair))


def shortest_form(formula: Formula, costs: Costs) -> Formula:
    """Return a formula that no rewriting makes shorter. It is equal, but for a small phase."""
    with suppress(TooLargeError):
        while True:
            best = min(_rewritings(formula), key=costs.of_formula, default=formula)
            if not costs.of_formula(best) < costs.of_formula(formula) - 1e-9:
                break
            formula = best
    return formula
