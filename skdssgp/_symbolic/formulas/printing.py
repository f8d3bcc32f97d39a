"""The text of a formula as it stands, with its fitted numbers or with names for them."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from ..._utils.decimals import significant, simple_fraction
from .algebra import HINGE, STEP
from .formula import (
    ONE,
    Base,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    n_free,
    with_inner,
    with_values,
)


def _decimal(value: float) -> str:
    scientific = np.format_float_scientific(significant(value, 15), trim="-")
    return min(f"{value:.15g}", scientific, key=len) if abs(value) >= 1e6 else f"{value:.15g}"


def _exact(value: float) -> str:
    """Return a number as a fraction, if its decimals would recur."""
    fraction = simple_fraction(value) or Fraction(1)
    return str(fraction) if 1000 % fraction.denominator else _decimal(value)


def in_reading_order(formula: Formula) -> Formula:
    """Return the formula with each sum's constant last, unless a minus would then come first."""
    terms = [
        Term(c, tuple(Factor(with_inner(base, in_reading_order), p) for base, p in factors))
        for c, factors in formula
    ]
    terms.sort(key=lambda term: not term.factors)
    first = next((k for k, term in enumerate(terms) if term.coefficient.value > 0), 0)
    return tuple(terms[first : first + 1] + terms[:first] + terms[first + 1 :])


class _Writer:
    """Writes formulas, given the texts of the ``inputs`` and a way to write a free number."""

    def __init__(self, inputs: Sequence[str], free: Callable[[float], str]) -> None:
        self._inputs = inputs
        self._free = free

    def _number(self, number: Number) -> str:
        return self._free(number.value) if number.is_free else _exact(number.value)

    def _atom(self, base: Base) -> str:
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
        match base:
            case (Term(Number(1.0, False), (inner,)),) if exponent == ONE and inner[1].value > 0:
                return self._power(*inner)
        if exponent == Number(0.5) and not isinstance(base, int | Call):
            return f"sqrt({self.sum(base)})"
        atom = self._atom(base)
        if exponent in (ONE, Number(0.5)):
            return atom if exponent == ONE else f"sqrt({atom})"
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
        first, *others = [*map(self._product, formula)] or ["0"]
        signed = (f"- {text[1:]}" if text.startswith("-") else f"+ {text}" for text in others)
        return " ".join([first, *signed])


def formula_text(formula: Formula, inputs: Sequence[str]) -> str:
    """Return a formula in the language of terms."""
    return _Writer(inputs, _decimal).sum(formula)


def form_text(
    formula: Formula, inputs: Sequence[str], new_name: Callable[[], str]
) -> tuple[str, dict[int, str]]:
    """Return a formula with names for its `free_numbers`, and from left to right their names."""
    names: dict[int, str] = {}

    def name(place: float) -> str:
        names[int(place)] = new_name()
        return names[int(place)]

    return _Writer(inputs, name).sum(with_values(formula, range(n_free(formula)))), names
