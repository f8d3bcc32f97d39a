"""A user's formula as it was written, and which of its numbers are to be fitted."""

from collections.abc import Callable
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np

from ..._formula.terms.parsing import Expression, ParsedTerm
from ..._formula.terms.tokens import tokens
from ..._utils.typing import Floats
from ..fitting.least_squares import Fit, FittingRows
from ..fitting.uncertainty import Domain
from ..formulas.algebra import NAMED
from ..formulas.formula import (
    ONE,
    Base,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    free_values,
    with_inner,
    with_numbers,
    with_values,
)

# Numbers are moved by this share, so that two equal starting values do not look like one.
_NUDGE = 1e-7
# A derivative that those of other numbers give to within this share says nothing new.
_REDUNDANT = 1e-10


class _Literal(NamedTuple):
    """A number, and its ``digits`` as they were written."""

    value: float
    digits: str

    @property
    def rank(self) -> tuple[bool, int]:
        """Of numbers that do the same, the least is fitted: ``40.0`` before ``1990``."""
        return self.digits.isdigit(), len(self.digits)


def _has_number(e: Expression) -> bool:
    return e.op == "number" or any(map(_has_number, e.args))


class _Reader:
    """Turns an expression into a formula of the same shape.

    The value of each free number is its place among the ``literals``. ``other`` translates what
    has no numbers to fit: columns, conditions and tables.
    """

    def __init__(self, text: str, other: Callable[[Expression], Formula]) -> None:
        self._text = text
        self._other = other
        self.literals: list[_Literal] = []

    def _free(self, value: float, digits: str) -> Number:
        self.literals.append(_Literal(value, digits))
        return Number(len(self.literals) - 1, True)

    def _number(self, e: Expression, beside: Expression | None) -> Number:
        """Return the size of a number. The 1 of ``1 - exp(-2.5 * x)`` is a part of the form."""
        token = next(dropwhile(lambda own: own.kind == "sign", tokens(self._text, e.at)))
        is_structure = token.value == "0" or (token.value == "1" and beside and _has_number(beside))
        if token.kind != "number" or is_structure:
            return Number(abs(e.value))
        return self._free(abs(e.value), token.value)

    def _exponent(self, e: Expression) -> Number:
        """Return an exponent, which is exact if it is written as an integer or a fraction."""
        digits = next(own.value for own in tokens(self._text, e.at) if own.kind == "number")
        return Number(e.value) if digits.isdigit() else self._free(e.value, digits)

    def _base(self, e: Expression) -> Base:
        if e.op == "call" or e.op in NAMED:
            return Call(e.value or NAMED[e.op], tuple(map(self.sum, e.args)))
        match formula := self.sum(e):
            case (Term(Number(1.0, False), (Factor(base, Number(1.0, False)),)),):
                return base
        return formula

    def _product(self, e: Expression, beside: Expression | None = None) -> Term:
        """Return a term whose coefficient is its sign."""
        match e.op, e.args:
            case "number", _:
                size = (Term(self._number(e, beside)),)
                return Term(Number(-1.0 if e.value < 0 else 1.0), (Factor(size),))
            case "negative", (a,):
                return _negated(self._product(a))
            case "*", (a, b):
                (first, left), (second, right) = self._product(a), self._product(b)
                return Term(Number(first.value * second.value), left + right)
            case "/", (a, b):
                sign, left = self._product(a, b)
                return Term(sign, (*left, Factor(self._base(b), Number(-1.0))))
            case "**", (a,):
                return Term(ONE, (Factor(self._base(a), self._exponent(e)),))
            case "sqrt", (a,):
                return Term(ONE, (Factor(self._base(a), Number(0.5)),))
        if e.op in ("+", "-", "call", *NAMED):
            return Term(ONE, (Factor(self._base(e)),))
        match formula := self._other(e):
            case (Term(Number(1.0, False), _) as term,):
                return term
        return Term(ONE, (Factor(formula),))

    def sum(self, e: Expression, beside: Expression | None = None) -> Formula:
        if e.op not in ("+", "-"):
            return (self._product(e, beside),)
        a, b = e.args
        left, right = self.sum(a, b), self._product(b, a)
        return *left, right if e.op == "+" else _negated(right)


def _negated(term: Term) -> Term:
    return term._replace(coefficient=Number(-term.coefficient.value))


class WrittenFormula(NamedTuple):
    """A formula times a factor, and the places of its `free_numbers` by ``priority``."""

    formula: Formula
    priority: list[int]

    @classmethod
    def of(cls, term: ParsedTerm, other: Callable[[Expression], Formula]) -> "WrittenFormula":
        """Return a parsed term. ``other`` gives a column, a condition or a table as a formula."""
        reader = _Reader(term.text, other)
        body = reader.sum(term.root)
        literals = [reader.literals[int(place)] for place in free_values(body)]
        body = with_values(body, (literal.value for literal in literals))
        priority = sorted(range(len(literals)), key=lambda k: literals[k].rank)
        return cls((Term(Number(1.0, True), (Factor(body),)),), [*(k + 1 for k in priority), 0])

    def identifiable(self, sample: FittingRows) -> Formula:
        """Return the formula with each number exact that can do nothing that the others cannot.

        So is the 1990 of ``40 * exp(0.07 * (year - 1990))``, and so is the factor.
        """
        values = np.array(free_values(self.formula))
        nudges = _NUDGE * np.random.default_rng(0).uniform(1, 2, len(values))
        nudged = with_values(self.formula, np.where(values, values * (1 + nudges), nudges))
        jacobian, _ = Domain(sample).linearised(Fit(sample, nudged))
        fitted = _independent(np.nan_to_num(jacobian, posinf=0, neginf=0), self.priority)
        numbers = (Number(value, k in fitted) for k, value in enumerate(values.tolist()))
        ((factor, ((body, _),)),) = with_numbers(self.formula, numbers)
        assert not isinstance(body, int | Call)
        if not factor.is_free:
            return body
        if len(body) > 1:
            return (Term(factor, (Factor(body),)),)
        return (Term(Number(body[0].coefficient.value, True), body[0].factors),)


def _independent(rows: Floats, order: list[int]) -> list[int]:
    """Return those of some rows, in an order, that are no combination of the ones before them."""
    rows = rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
    kept: list[int] = []
    for k in order:
        triangle: Any = np.linalg.qr(rows[[*kept, k]].T, mode="r")
        if abs(triangle[-1, -1]) > _REDUNDANT * np.linalg.norm(rows[k]):
            kept.append(k)
    return kept


def tidied(formula: Formula) -> Formula:
    """Return the formula with the plain numbers of each product joined in its coefficient."""
    terms = []
    for (value, is_free), factors in formula:
        kept = []
        for base, exponent in factors:
            match with_inner(base, tidied):
                case (Term(number, ()),) if number.value > 0 or exponent == ONE:
                    value *= number.value**exponent.value
                    is_free |= number.is_free or exponent.is_free
                case other:
                    kept.append(Factor(other, exponent))
        terms.append(Term(Number(value, is_free), tuple(kept)))
    return tuple(terms)
