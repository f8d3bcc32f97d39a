"""The text of a formula as it stands, with its fitted numbers or with names for them."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._utils.decimals import significant, simple_fraction
from .algebra import HINGE, STEP
from .formula import (
    HALF,
    ONE,
    Base,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    free,
    map_inner,
    n_free,
    with_numbers,
)


def _decimal(value: float) -> str:
    """Return a number with 15 digits. A large one has an exponent if that is shorter."""
    text = f"{value:.15g}"
    if abs(value) < 1e6:
        return text
    return min(text, np.format_float_scientific(significant(value, 15), trim="-"), key=len)


def _exact(value: float) -> str:
    """Return a number as a fraction, if its decimals would recur."""
    fraction = simple_fraction(value)
    return str(fraction) if fraction and 1000 % fraction.denominator else _decimal(value)


def in_reading_order(formula: Formula) -> Formula:
    """Return the formula with each sum's constant last, unless a minus would then come first."""
    terms = [map_inner(term, in_reading_order) for term in formula]
    terms.sort(key=lambda term: not term.factors)
    for k, term in enumerate(terms):
        if term.coefficient.value > 0:
            terms.insert(0, terms.pop(k))
            break
    return tuple(terms)


class _Writer:
    """Writes formulas, given the texts of the ``inputs`` and a way to write a free number."""

    def __init__(self, inputs: Sequence[str], free_text: Callable[[float], str]) -> None:
        self._inputs = inputs
        self._free_text = free_text

    def _number(self, number: Number) -> str:
        return self._free_text(number.value) if number.is_free else _exact(number.value)

    def _atom(self, base: Base) -> str:
        """Return the text of a base, in brackets if it needs them."""
        match base:
            case int(k) | (Term(Number(1.0, False), (Factor(int(k), Number(1.0, False)),)),):
                return self._inputs[k]
            case Call(function, arguments):
                listed = ", ".join(map(self.sum, arguments))
                if function == STEP:
                    return f"({listed} > 0)"
                return f"max({listed}, 0)" if function == HINGE else f"{function.name}({listed})"
            case (Term(_, ()),):
                return self.sum(base)
        return f"({self.sum(base)})"

    def _power(self, base: Base, exponent: Number) -> str:
        if exponent == ONE:
            match base:
                case (Term(Number(1.0, False), (factor,)),) if factor.exponent.value > 0:
                    return self._power(*factor)
            return self._atom(base)
        if exponent == HALF:
            inner = self._atom(base) if isinstance(base, int | Call) else self.sum(base)
            return f"sqrt({inner})"
        atom = self._atom(base)
        power = self._number(exponent)
        return f"{atom}**({power})" if "/" in power else f"{atom}**{power}"

    def _product(self, term: Term) -> str:
        text = self._number(term.coefficient)
        for base, exponent in term.factors:
            if exponent.value < 0 and not exponent.is_free:
                text += f" / {self._power(base, Number(-exponent.value))}"
            elif text in ("1", "-1"):
                text = text[:-1] + self._power(base, exponent)
            else:
                text += f" * {self._power(base, exponent)}"
        return text.removeprefix("--")

    def sum(self, formula: Formula) -> str:
        text = self._product(formula[0]) if formula else "0"
        for product in map(self._product, formula[1:]):
            text += f" - {product[1:]}" if product.startswith("-") else f" + {product}"
        return text


def formula_text(formula: Formula, inputs: Sequence[str]) -> str:
    """Return a formula in the language of terms."""
    return _Writer(inputs, _decimal).sum(formula)


def form_text(
    formula: Formula, inputs: Sequence[str], new_name: Callable[[], str]
) -> tuple[str, dict[int, str]]:
    """Return a formula with names for its free numbers, and those names by the numbers' indices.

    The names are given, and listed, from left to right.
    """
    names: dict[int, str] = {}

    def name(index: float) -> str:
        return names.setdefault(int(index), new_name())

    numbered = with_numbers(formula, map(free, range(n_free(formula))))
    return _Writer(inputs, name).sum(numbered), names
