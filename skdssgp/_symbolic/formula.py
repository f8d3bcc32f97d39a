"""A formula as a sum of products of powers: the form in which the search edits a program."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .._formula.terms.templates import UserOperator

MAX_DENOMINATOR, MAX_NUMERATOR = 6, 9
# The nats that it takes to describe a term, to name a function or open a bracket, and to divide.
_TERM_COST, _FUNCTION_COST, _DIVISOR_COST = 1.0, 3.0, 0.5


class Number(NamedTuple):
    """A coefficient or an exponent. It is fitted if it ``is_free``."""

    value: float
    is_free: bool = False


class Call(NamedTuple):
    """A built-in function or a user's operator, on some formulas."""

    function: UserOperator
    arguments: tuple["Formula", ...]


class Factor(NamedTuple):
    """A power of an input, a call or a sum."""

    base: "int | Call | Formula"
    exponent: Number = Number(1.0)


class Term(NamedTuple):
    """A coefficient times some factors."""

    coefficient: Number
    factors: tuple[Factor, ...] = ()


Formula = tuple[Term, ...]
Base = int | Call | Formula
ONE = Number(1.0)


def inner_formulas(base: Base) -> tuple[Formula, ...]:
    """Return the arguments of a call, a sum itself, and nothing for an input."""
    return () if isinstance(base, int) else base.arguments if isinstance(base, Call) else (base,)


def with_inner(base: Base, change: Callable[[Formula], Formula]) -> Base:
    """Return the base with each of its `inner_formulas` changed."""
    if isinstance(base, Call):
        return Call(base.function, tuple(map(change, base.arguments)))
    return base if isinstance(base, int) else change(base)


def all_terms(formula: Formula) -> Iterator[Term]:
    """Yield the terms at every depth, each before those inside it."""
    for term in formula:
        yield term
        for base, _ in term.factors:
            for inner in inner_formulas(base):
                yield from all_terms(inner)


def all_factors(formula: Formula) -> Iterator[Factor]:
    """Yield the factors at every depth."""
    return (factor for term in all_terms(formula) for factor in term.factors)


def replaced(formula: Formula, old: Term, new: Formula) -> Formula:
    """Return the formula with some terms in place of the very object ``old``, at any depth."""
    terms = list[Term]()
    for term in formula:
        if term is old:
            terms += new
            continue
        factors = (
            f
            if isinstance(f.base, int)
            else Factor(with_inner(f.base, lambda inner: replaced(inner, old, new)), f.exponent)
            for f in term.factors
        )
        terms.append(Term(term.coefficient, tuple(factors)))
    return tuple(terms)


def free_numbers(formula: Formula) -> Iterator[Term | Factor]:
    """Yield each term whose coefficient is free and each factor whose exponent is, as written."""
    for term in formula:
        if term.coefficient.is_free:
            yield term
        for factor in term.factors:
            if factor.exponent.is_free:
                yield factor
            for inner in inner_formulas(factor.base):
                yield from free_numbers(inner)


def with_numbers(formula: Formula, numbers: Iterable[Number]) -> Formula:
    """Return the formula with others in place of its `free_numbers`."""
    following = iter(numbers).__next__

    def rebuilt(inner: Formula) -> Formula:
        terms = []
        for coefficient, old in inner:
            coefficient, factors = following() if coefficient.is_free else coefficient, []
            for base, exponent in old:
                exponent = following() if exponent.is_free else exponent
                factors.append(Factor(with_inner(base, rebuilt), exponent))
            terms.append(Term(coefficient, tuple(factors)))
        return tuple(terms)

    return rebuilt(formula)


def shape(formula: Formula) -> str:
    """Return a text that is equal for formulas that differ only in their free numbers."""
    return "+".join(
        "*".join(map(factor_shape, factors)) + ("" if is_free else f":{value:g}")
        for (value, is_free), factors in formula
    )


def factor_shape(factor: Factor) -> str:
    """Return the `shape` of a factor."""
    base, (value, is_free) = factor
    name = base if isinstance(base, int) else base.function.name if isinstance(base, Call) else ""
    return f"{name:>5}({','.join(map(shape, inner_formulas(base)))})^{'' if is_free else value}"


def n_parts(formula: Formula) -> int:
    """Return the number of terms that are not constant, at every depth."""
    return sum(bool(term.factors) for term in all_terms(formula))


def used_functions(formula: Formula) -> set[str]:
    """Return the names in ``function_set`` that a formula needs. Coefficients need none."""
    names = {"add"} if len(formula) > 1 else set()
    for _, factors in formula:
        if sum(math.ceil(exponent.value) for _, exponent in factors if exponent.value > 0) > 1:
            names.add("mul")
        for base, (value, is_free) in factors:
            if is_free or 2 * value % 1:
                names.add("pow")
            else:
                names |= {
                    name for name, is_used in (("div", value < 0), ("sqrt", value % 1)) if is_used
                }
            if isinstance(base, Call):
                names.add(base.function.name)
            names = names.union(*map(used_functions, inner_formulas(base)))
    return names


class Costs(NamedTuple):
    """The nats that it takes to describe a fitted ``number``, and to name an ``input``."""

    number: float
    input: float

    @classmethod
    def for_table(cls, n_rows: float, n_inputs: int) -> "Costs":
        """Return the costs of a number to the precision that the rows give, and of any input."""
        return cls(2 + math.log(n_rows) / 2, 1 + math.log(max(n_inputs, 1)))

    def of_number(self, number: Number) -> float:
        """Return the cost of a number, which for a fraction ``p / q`` is ``log(p * q**2)``."""
        for q in () if number.is_free else range(1, MAX_DENOMINATOR + 1):
            if (p := abs(number.value) * q) == round(p):
                return min(math.log(max(p, 1) * q**2), self.number)
        return self.number

    def of_base(self, base: Base) -> float:
        if isinstance(base, int):
            return self.input
        # A wave can imitate any gentle curve, and is seldom the cause of one.
        is_wave = isinstance(base, Call) and base.function.name in ("sin", "cos")
        return _FUNCTION_COST * (1 + is_wave) + sum(map(self.of_formula, inner_formulas(base)))

    def of_product(self, factors: tuple[Factor, ...]) -> float:
        """Return the cost of a term without its coefficient."""
        cost = _TERM_COST + sum(self.of_base(b) + self.of_number(power) for b, power in factors)
        n_divisors = sum(power.value < 0 for _, power in factors)
        # So `x / (1 + x)`, which also holds at 0, is a little shorter than `1 / (1 + 1 / x)`.
        return cost + n_divisors * _DIVISOR_COST + self.input * (0 < n_divisors == len(factors))

    def of_formula(self, formula: Formula) -> float:
        """Return the cost of a formula. In a tie, ``k + x`` wins over ``1 + x / k``."""
        n_slopes = sum(c.is_free and len(f) == 1 and isinstance(f[0].base, int) for c, f in formula)
        return 0.01 * n_slopes + sum(self.of_number(c) + self.of_product(f) for c, f in formula)
