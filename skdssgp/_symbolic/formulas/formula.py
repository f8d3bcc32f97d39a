"""A formula as a sum of products of powers: the form in which the search edits a program."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..._formula.terms.templates import UserOperator


class TooLargeError(Exception):
    """A formula has too many parts, or numbers that are too large, to be a program."""


class Number(NamedTuple):
    """A coefficient or an exponent. It is fitted if it ``is_free``, and is exact otherwise."""

    value: float
    is_free: bool = False


def free(value: float) -> Number:
    """Return a number that is to be fitted, starting from this value."""
    return Number(float(value), True)


ONE = Number(1.0)
MINUS_ONE = Number(-1.0)
HALF = Number(0.5)
# A new number starts from zero, where it changes nothing.
FREE_ZERO = free(0.0)


class Call(NamedTuple):
    """A built-in function or a user's operator, applied to some formulas."""

    function: UserOperator
    arguments: tuple["Formula", ...]


class Factor(NamedTuple):
    """A power of an input, a call or a sum. An input is given by its index."""

    base: "Base"
    exponent: Number = ONE


class Term(NamedTuple):
    """A coefficient times some factors."""

    coefficient: Number
    factors: tuple[Factor, ...] = ()


Formula = tuple[Term, ...]
Base = int | Call | Formula
Product = tuple[Factor, ...]


def from_factors(factors: Product) -> Formula:
    """Return the formula that is a product of factors."""
    return (Term(ONE, factors),)


def from_base(base: Base, exponent: Number = ONE) -> Formula:
    """Return the formula that is one factor."""
    return from_factors((Factor(base, exponent),))


def unwrapped(base: Base) -> Base:
    """Return the base that a formula consists of, if that is all there is to it."""
    match base:
        case (Term(Number(1.0, False), (Factor(inner, Number(1.0, False)),)),):
            return inner
    return base


def function_of(base: Base) -> UserOperator | None:
    """Return the function of a call, and None for any other base."""
    return base.function if isinstance(base, Call) else None


def inner_formulas(base: Base) -> tuple[Formula, ...]:
    """Return the arguments of a call, a sum itself, and nothing for an input."""
    if isinstance(base, int):
        return ()
    return base.arguments if isinstance(base, Call) else (base,)


def with_inner(base: Base, change: Callable[[Formula], Formula]) -> Base:
    """Return the base with each of its `inner_formulas` changed."""
    if isinstance(base, int):
        return base
    if isinstance(base, Call):
        return Call(base.function, tuple(map(change, base.arguments)))
    return change(base)


def map_inner(term: Term, change: Callable[[Formula], Formula]) -> Term:
    """Return the term with the `inner_formulas` of all its factors changed."""
    factors = [Factor(with_inner(base, change), exponent) for base, exponent in term.factors]
    return Term(term.coefficient, tuple(factors))


def all_terms(formula: Formula) -> Iterator[Term]:
    """Yield the terms at every depth, each before those inside it."""
    for term in formula:
        yield term
        for base, _ in term.factors:
            for inner in inner_formulas(base):
                yield from all_terms(inner)


def all_factors(formula: Formula) -> list[Factor]:
    """Return the factors at every depth."""
    return [factor for term in all_terms(formula) for factor in term.factors]


def varying_terms(terms: Iterable[Term]) -> Formula:
    """Return the terms that are not constant."""
    return tuple(term for term in terms if term.factors)


def intercept_of(formula: Formula) -> float:
    """Return the sum of the constant terms."""
    return float(sum(term.coefficient.value for term in formula if not term.factors))


def has_intercept(formula: Iterable[Term]) -> bool:
    """Return whether a formula has a constant term."""
    return not all(term.factors for term in formula)


def replaced(formula: Formula, old: Term, new: Formula) -> Formula:
    """Return the formula with some terms in place of the very object ``old``, at any depth."""
    terms = list[Term]()
    for term in formula:
        if term is old:
            terms += new
        else:
            terms.append(map_inner(term, lambda inner: replaced(inner, old, new)))
    return tuple(terms)


def with_one_factor_changed(
    formula: Formula, change: Callable[[Factor], Factor]
) -> Iterator[Formula]:
    """Yield the formula once for each factor, at any depth, on which a change has an effect."""
    for term in all_terms(formula):
        for k, factor in enumerate(term.factors):
            changed = change(factor)
            if changed != factor:
                factors = *term.factors[:k], changed, *term.factors[k + 1 :]
                yield replaced(formula, term, (Term(term.coefficient, factors),))


def free_parts(formula: Formula) -> Iterator[Term | Factor]:
    """Yield each term whose coefficient is free and each factor whose exponent is, as written.

    This is the order of a formula's free numbers wherever they are listed.
    """
    for term in formula:
        if term.coefficient.is_free:
            yield term
        for factor in term.factors:
            if factor.exponent.is_free:
                yield factor
            for inner in inner_formulas(factor.base):
                yield from free_parts(inner)


def n_free(formula: Formula) -> int:
    """Return how many free numbers a formula has."""
    return len(list(free_parts(formula)))


def free_values(formula: Formula) -> list[float]:
    """Return the values of the free numbers."""
    return [
        part.coefficient.value if isinstance(part, Term) else part.exponent.value
        for part in free_parts(formula)
    ]


def with_numbers(formula: Formula, numbers: Iterable[Number]) -> Formula:
    """Return the formula with other numbers in place of its free ones."""
    remaining = iter(numbers)

    def rebuilt(inner: Formula) -> Formula:
        terms = []
        for coefficient, old_factors in inner:
            if coefficient.is_free:
                coefficient = next(remaining)
            factors = []
            for base, exponent in old_factors:
                if exponent.is_free:
                    exponent = next(remaining)
                factors.append(Factor(with_inner(base, rebuilt), exponent))
            terms.append(Term(coefficient, tuple(factors)))
        return tuple(terms)

    return rebuilt(formula)


def anchor_of(formula: Formula) -> Term | None:
    """Return the term whose coefficient stays exact if the sum's scale is fitted outside it."""
    return min(formula, key=lambda term: term.coefficient.is_free, default=None)


def with_free_coefficients(formula: Formula, has_outer_scale: bool = False) -> Formula:
    """Return a formula with all coefficients free, except that of each `anchor_of`."""
    anchor = anchor_of(formula) if has_outer_scale else None

    def freed(base: Base) -> Base:
        is_scaled = not isinstance(base, Call) or base.function.name == "log"
        return with_inner(base, lambda inner: with_free_coefficients(inner, is_scaled))

    terms = []
    for term in formula:
        coefficient = term.coefficient if term is anchor else free(term.coefficient.value)
        factors = tuple(Factor(freed(base), exponent) for base, exponent in term.factors)
        terms.append(Term(coefficient, factors))
    return tuple(terms)


def _with_free_exponent(factor: Factor) -> Factor:
    return factor if function_of(factor.base) else Factor(factor.base, free(factor.exponent.value))


def with_one_more_number(formula: Formula) -> Iterator[Formula]:
    """Yield a formula with an intercept, and with each exponent in turn set free."""
    if not has_intercept(formula):
        yield (Term(FREE_ZERO), *formula)
    yield from with_one_factor_changed(formula, _with_free_exponent)


def shape(formula: Formula) -> str:
    """Return a text that is equal for formulas that differ only in their free numbers."""
    return "+".join(
        "*".join(map(factor_shape, factors)) + ("" if is_free else f":{value:g}")
        for (value, is_free), factors in formula
    )


def factor_shape(factor: Factor) -> str:
    """Return the `shape` of a factor."""
    base, exponent = factor
    power = "" if exponent.is_free else exponent.value
    if isinstance(base, int):
        return f"{base:>5}()^{power}"
    name = base.function.name if isinstance(base, Call) else ""
    arguments = ",".join(map(shape, inner_formulas(base)))
    return f"{name:>5}({arguments})^{power}"


def n_terms(formula: Formula) -> int:
    """Return the number of terms that are not constant, at every depth."""
    return len(varying_terms(all_terms(formula)))


def used_functions(formula: Formula) -> set[str]:
    """Return the names in ``function_set`` that a formula needs. Coefficients need none."""
    names = {"add"} if len(formula) > 1 else set()
    for term in formula:
        degree = 0
        for base, (exponent, is_free) in term.factors:
            if exponent > 0:
                degree += math.ceil(exponent)
            if is_free or exponent % 0.5:
                names.add("pow")
            else:
                if exponent < 0:
                    names.add("div")
                if exponent % 1:
                    names.add("sqrt")
            if isinstance(base, Call):
                names.add(base.function.name)
            names.update(*map(used_functions, inner_formulas(base)))
        if degree > 1:
            names.add("mul")
    return names
