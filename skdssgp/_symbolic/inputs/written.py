"""A user's formula as it was written, and which of its numbers are to be fitted."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._formula.terms.parsing import Expression, ParsedTerm
from ..._formula.terms.tokens import tokens
from ..._utils.typing import Floats
from ..fitting.domain import Domain
from ..fitting.least_squares import TINY, FittingRows
from ..formulas.algebra import NAMED
from ..formulas.formula import (
    HALF,
    MINUS_ONE,
    ONE,
    Base,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    free,
    free_values,
    inner_formulas,
    unwrapped,
    with_numbers,
)

# Numbers are moved by this share, so that two equal starting values do not look like one.
_NUDGE = 1e-7
# A derivative that those of other numbers give to within this share says nothing new.
_REDUNDANT = 1e-10


def _has_number(node: Expression) -> bool:
    return node.op == "number" or any(map(_has_number, node.args))


def _negated(term: Term) -> Term:
    return Term(Number(-term.coefficient.value), term.factors)


class _Reader:
    """Turns an expression into a formula of the same shape.

    The value of each free number is its index among the ``literals``, which have its true value and
    its digits as written. ``exact_part`` translates what has no numbers to fit: columns, conditions
    and tables.
    """

    def __init__(self, text: str, exact_part: Callable[[Expression], Formula]) -> None:
        self._text = text
        self._exact_part = exact_part
        self.literals: list[tuple[float, str]] = []

    def _free(self, value: float, digits: str) -> Number:
        self.literals.append((value, digits))
        return free(len(self.literals) - 1)

    def _size(self, node: Expression, sibling: Expression | None) -> Number:
        """Return the size of a number. The 1 of ``1 - exp(-2.5 * x)`` is a part of the form."""
        token = next(token for token in tokens(self._text, node.at) if token.kind != "sign")
        is_form = token.value == "0" or (token.value == "1" and sibling and _has_number(sibling))
        if token.kind != "number" or is_form:
            return Number(abs(node.value))
        return self._free(abs(node.value), token.value)

    def _exponent(self, node: Expression) -> Number:
        """Return an exponent, which is exact if it is written as an integer or a fraction."""
        digits = next(
            token.value for token in tokens(self._text, node.at) if token.kind == "number"
        )
        return Number(node.value) if digits.isdigit() else self._free(node.value, digits)

    def _base(self, node: Expression) -> Base:
        if node.op == "call" or node.op in NAMED:
            return Call(node.value or NAMED[node.op], tuple(map(self.sum, node.args)))
        return unwrapped(self.sum(node))

    def _product(self, node: Expression, sibling: Expression | None = None) -> Term:
        """Return a term whose coefficient is its sign."""
        match node.op, node.args:
            case "number", _:
                size = (Term(self._size(node, sibling)),)
                return Term(MINUS_ONE if node.value < 0 else ONE, (Factor(size),))
            case "negative", (a,):
                return _negated(self._product(a))
            case "*", (a, b):
                left_sign, left = self._product(a)
                right_sign, right = self._product(b)
                return Term(Number(left_sign.value * right_sign.value), left + right)
            case "/", (a, b):
                sign, left = self._product(a, sibling=b)
                return Term(sign, (*left, Factor(self._base(b), MINUS_ONE)))
            case "**", (a,):
                return Term(ONE, (Factor(self._base(a), self._exponent(node)),))
            case "sqrt", (a,):
                return Term(ONE, (Factor(self._base(a), HALF),))
        if node.op in ("+", "-", "call", *NAMED):
            return Term(ONE, (Factor(self._base(node)),))
        formula = self._exact_part(node)
        if len(formula) == 1 and formula[0].coefficient == ONE:
            return formula[0]
        return Term(ONE, (Factor(formula),))

    def sum(self, node: Expression, sibling: Expression | None = None) -> Formula:
        """Return an expression as a formula. Its ``sibling`` is the other operand of its parent."""
        if node.op not in ("+", "-"):
            return (self._product(node, sibling),)
        a, b = node.args
        left = self.sum(a, sibling=b)
        right = self._product(b, sibling=a)
        return *left, right if node.op == "+" else _negated(right)


class WrittenFormula(NamedTuple):
    """A user's formula times a free factor, and the indices of the free numbers by ``priority``.

    Of numbers that do the same, the first by priority is fitted: ``40.0`` before ``1990``.
    """

    formula: Formula
    priority: list[int]

    @classmethod
    def of(cls, term: ParsedTerm, exact_part: Callable[[Expression], Formula]) -> "WrittenFormula":
        """Return a parsed term, given a way to translate a column, a condition or a table."""
        reader = _Reader(term.text, exact_part)
        body = reader.sum(term.root)
        literals = [reader.literals[int(index)] for index in free_values(body)]
        body = with_numbers(body, (free(value) for value, _ in literals))
        # Index 0 is the factor's, which comes last.
        ranks = {k: (digits.isdigit(), len(digits)) for k, (_, digits) in enumerate(literals, 1)}
        priority = [*sorted(ranks, key=ranks.__getitem__), 0]
        return cls((Term(free(1.0), (Factor(body),)),), priority)

    def identifiable(self, sample: FittingRows) -> Formula:
        """Return the formula with each number exact that can do nothing that the others cannot.

        So is the 1990 of ``40 * exp(0.07 * (year - 1990))``, and so is the factor.
        """
        values = np.array(free_values(self.formula))
        nudges = _NUDGE * np.random.default_rng(0).uniform(1, 2, len(values))
        nudged = np.where(values, values * (1 + nudges), nudges)
        jacobian, _ = Domain(sample).linearised(with_numbers(self.formula, map(free, nudged)))
        fitted = _independent(np.nan_to_num(jacobian, posinf=0, neginf=0), self.priority)
        numbers = (Number(value, k in fitted) for k, value in enumerate(values.tolist()))
        (whole,) = with_numbers(self.formula, numbers)
        (body,) = inner_formulas(whole.factors[0].base)
        if not whole.coefficient.is_free:
            return body
        if len(body) > 1:
            return (whole,)
        return (Term(free(body[0].coefficient.value), body[0].factors),)


def _independent(rows: Floats, order: list[int]) -> list[int]:
    """Return those of some rows, in an order, that are no combination of the ones before them."""
    rows = rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), TINY)
    kept: list[int] = []
    for k in order:
        triangle: Any = np.linalg.qr(rows[[*kept, k]].T, mode="r")
        if abs(triangle[-1, -1]) > _REDUNDANT * np.linalg.norm(rows[k]):
            kept.append(k)
    return kept
