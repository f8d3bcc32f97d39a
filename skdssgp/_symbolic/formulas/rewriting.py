"""Finding the shortest way to write a formula, by moving factors into and out of its brackets."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from .algebra import (
    COS,
    SIN,
    TooLargeError,
    add,
    call,
    constant,
    multiply,
    normalised,
    power,
    scaled,
)
from .formula import (
    ONE,
    Base,
    Call,
    Costs,
    Factor,
    Formula,
    Number,
    Term,
    inner_formulas,
    with_inner,
)

_INVERSE, _PHASE_TOLERANCE = Number(-1.0), 0.02
# Coefficients within this share of each other may be one number.
_TIE = 0.2


def _each_times(terms: Formula, multiplier: Formula) -> Formula:
    return add(*(multiply((term,), multiplier) for term in terms))


def _each_over(terms: Formula, unit: Term) -> Formula:
    """Return a sum divided by a term. That term, or that coefficient, becomes a fixed 1."""
    if not unit.factors:
        inverse = Number(1 / unit.coefficient.value, unit.coefficient.is_free)
        own = tuple(Term(ONE, factors) for c, factors in terms if c == unit.coefficient)
        return add(
            own, scaled(tuple(t for t in terms if t.coefficient != unit.coefficient), inverse)
        )
    others = _each_times(tuple(term for term in terms if term != unit), power((unit,), _INVERSE))
    return add((Term(ONE),) * (unit in terms), others)


def _with_moved_factors(term: Term) -> Iterator[Formula]:
    """Yield a term with one of its sums multiplied out, or with a product taken out of it."""
    for factor in term.factors:
        inner, exponent = factor
        if isinstance(inner, int | Call):
            continue
        rest = (Term(term.coefficient, tuple(f for f in term.factors if f is not factor)),)
        if exponent == ONE:
            yield _each_times(inner, rest)
        factors = [f for own in inner for f in own.factors]
        divisors = dict(f for f in factors if f.exponent.value < 0)
        units = [Term(ONE, tuple(map(Factor, divisors, divisors.values()))), *inner]
        units += [Term(ONE, (f,)) for f in factors] + [Term(own.coefficient) for own in inner]
        for unit in dict.fromkeys(units):
            if unit != Term(ONE):
                divided = power(_each_over(inner, unit), exponent)
                yield multiply(rest, divided, power((unit,), exponent))


def _factorised(terms: Formula) -> Iterator[Formula]:
    """Yield a sum in which the terms that share a base have all that they share taken out."""
    powers: list[dict[Base, Number]] = [dict(term.factors) for term in terms]
    groups = {tuple(k for k, own in enumerate(powers) if base in own) for p in powers for base in p}
    for group in sorted(group for group in groups if len(group) > 1):
        shared = [base for base in powers[group[0]] if all(base in powers[k] for k in group)]
        least = (min((powers[k][b] for k in group), key=lambda p: abs(p.value)) for b in shared)
        common = Term(ONE, tuple(map(Factor, shared, least)))
        inner = _each_over(tuple(terms[k] for k in group), common)
        others = tuple(term for k, term in enumerate(terms) if k not in group)
        yield add(multiply((common,), inner), others)


def _without_phase(base: Base) -> Iterator[Formula]:
    """Yield a sine or a cosine as the other, if its phase is about a quarter of a turn."""
    if isinstance(base, Call) and base.function in (SIN, COS):
        ((phase, factors), *rest), is_sine = base.arguments[0], base.function == SIN
        if not factors and abs(abs(phase.value) - math.pi / 2) < _PHASE_TOLERANCE:
            sign = Number(1.0 if is_sine == (phase.value > 0) else -1.0)
            yield scaled(call(COS if is_sine else SIN, tuple(rest)), sign)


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
                    own = with_inner(base, lambda old: new if old is inner else old)  # noqa: B023
                    changed = rest._replace(factors=(*rest.factors, Factor(own, exponent)))
                    yield normalised((*others, changed))


def with_tied_numbers(formula: Formula) -> Iterator[Formula]:
    """Yield a sum with one number for two coefficients that are about equal in size."""
    for a, b in combinations(formula, 2):
        (first, is_free), (second, is_also_free) = a.coefficient, b.coefficient
        if is_free and is_also_free and math.isclose(abs(first), abs(second), rel_tol=_TIE):
            signed = Term(Number(math.copysign(1, first * second)), b.factors)
            tied = multiply(constant(first), add((Term(ONE, a.factors), signed)))
            yield add(tuple(term for term in formula if term not in (a, b)), tied)


def shortest_form(formula: Formula, costs: Costs) -> Formula:
    """Return a formula that no rewriting makes shorter. It is equal, but for a small phase."""
    with suppress(TooLargeError):
        while True:
            best = min(_rewritings(formula), key=costs.of_formula, default=formula)
            if not costs.of_formula(best) < costs.of_formula(formula) - 1e-9:
                break
            formula = best
    return formula
