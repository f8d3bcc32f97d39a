"""A formula as a sum of products of powers: the form in which the search edits a program."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..._formula.terms.templates import UserOperator

MAX_DENOMINATOR, MAX_NUMERATOR = 6, 9
# The nats that it takes to describe a term, to open a bracket, and to divide.
_TERM_COST, _BRACKET_COST, _DIVISOR_COST = 1.0, 0.5, 0.5
# Those of a function. A wave or a tanh can imitate any gentle curve, and is seldom its cause.
_FUNCTION_COST, _IMITATOR_COSTS = 2.0, {"sin": 6.0, "cos": 6.0, "tanh": 5.0}
# Those of an exponent other than 1 or -1, and of a coefficient that is exact in the user's units.
POWER_COST, EXACT_COST = 2.0, 1.5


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
# The start of a new number, at which it changes nothing.
FREE_ZERO = Number(0.0, True)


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


def n_free(formula: Formula) -> int:
    """Return how many `free_numbers` a formula has."""
    return sum(1 for _ in free_numbers(formula))


def free_values(formula: Formula) -> list[float]:
    """Return the values of the `free_numbers`."""
    owners = free_numbers(formula)
    return [(own.coefficient if isinstance(own, Term) else own.exponent).value for own in owners]


def with_values(formula: Formula, values: Iterable[float]) -> Formula:
    """Return the formula with other values for its `free_numbers`, which stay free."""
    return with_numbers(formula, (Number(float(value), True) for value in values))


def with_numbers(formula: Formula, numbers: Iterable[Number]) -> Formula:
    """Return the formula with others in place of its `free_numbers`."""
    following = iter(numbers).__next__

    def rebuilt(inner: Formula) -> Formula:
        terms = []
        for coefficient, old in inner:
            coefficient = following() if coefficient.is_free else coefficient
            factors = []
            for base, exponent in old:
                exponent = following() if exponent.is_free else exponent
                factors.append(Factor(with_inner(base, rebuilt), exponent))
            terms.append(Term(coefficient, tuple(factors)))
        return tuple(terms)

    return rebuilt(formula)


def with_free_coefficients(formula: Formula, is_base: bool = False) -> Formula:
    """Return a formula with free coefficients, but for one in each sum whose scale is outside."""
    anchor = min(formula, key=lambda term: term.coefficient.is_free) if is_base else None

    def freed(base: Base) -> Base:
        is_inner_base = not isinstance(base, Call) or base.function.name == "log"
        return with_inner(base, lambda inner: with_free_coefficients(inner, is_inner_base))

    return tuple(
        Term(
            term.coefficient if term is anchor else Number(term.coefficient.value, True),
            tuple(Factor(freed(base), exponent) for base, exponent in term.factors),
        )
        for term in formula
    )


def with_one_more_number(formula: Formula) -> Iterator[Formula]:
    """Yield a formula with an intercept, and with each exponent in turn set free."""
    if all(term.factors for term in formula):
        yield (Term(FREE_ZERO), *formula)
    for term in all_terms(formula):
        for k, (base, exponent) in enumerate(term.factors):
            if not exponent.is_free and not isinstance(base, Call):
                freed = Factor(base, Number(exponent.value, True))
                factors = *term.factors[:k], freed, *term.factors[k + 1 :]
                yield replaced(formula, term, (Term(term.coefficient, factors),))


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
    def for_table(cls, n_rows: float, signal: float, n_inputs: int) -> "Costs":
        """Return the costs of any input, and of a number to the precision that the rows give.

        ``signal`` is the ratio of the target's variance to that of the errors. It makes a close fit
        to few rows pay for its digits. Only half of those are charged, which predicts best.
        """
        number = math.log(n_rows) / 2 + math.log(signal) / 4 - 1
        return cls(max(number, 1.0), 1 + math.log(max(n_inputs, 1)))

    def of_number(self, number: Number, rarity: float = 0.0) -> float:
        """Return the cost of a number: for a fraction ``p / q``, ``log(p * q**2)`` and a rarity."""
        for q in () if number.is_free else range(1, MAX_DENOMINATOR + 1):
            if (p := abs(number.value) * q) == round(p):
                return min(math.log(max(p, 1) * q**2) + rarity, self.number)
        return self.number

    def of_base(self, base: Base) -> float:
        if isinstance(base, int):
            return self.input
        inner = sum(map(self.of_formula, inner_formulas(base)))
        if isinstance(base, Call):
            return inner + _IMITATOR_COSTS.get(base.function.name, _FUNCTION_COST)
        # One coefficient of a sum is 1 only because its scale stands outside.
        has_unit = any(not c.is_free and abs(c.value) == 1 for c, _ in base)
        return inner + _BRACKET_COST - has_unit * self.of_number(ONE, EXACT_COST)

    def of_factor(self, factor: Factor) -> float:
        base, exponent = factor
        is_power = exponent.is_free or abs(exponent.value) != 1
        return self.of_base(base) + (self.of_number(exponent) + POWER_COST if is_power else 0.0)

    def of_product(self, factors: tuple[Factor, ...]) -> float:
        """Return the cost of a term without its coefficient."""
        if not factors:
            return 0.0
        cost = _TERM_COST + sum(map(self.of_factor, factors))
        n_divisors = sum(power.value < 0 for _, power in factors)
        is_reciprocal = all(isinstance(base, int) and power.value < 0 for base, power in factors)
        # So `x / (1 + x)`, which also holds at 0, is a little shorter than `1 / (1 + 1 / x)`.
        return cost + n_divisors * _DIVISOR_COST + self.input * is_reciprocal

    def of_formula(self, formula: Formula) -> float:
        """Return the cost of a formula. In a tie, ``k + x`` wins over ``1 + x / k``."""
        n_slopes = sum(c.is_free and len(f) == 1 and isinstance(f[0].base, int) for c, f in formula)
        terms = (self.of_number(c, EXACT_COST) + self.of_product(f) for c, f in formula)
        return 0.01 * n_slopes + sum(terms)
