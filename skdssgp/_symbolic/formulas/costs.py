"""The description length of a formula, in nats.

The costs were chosen for the error on small simulated and real tables.
"""

import math
from typing import NamedTuple

from .formula import ONE, Base, Call, Factor, Formula, Number, Product, inner_formulas

# A fraction is simple up to this numerator and this denominator.
MAX_NUMERATOR = 9
MAX_DENOMINATOR = 6

_TERM_COST = 1.0
_BRACKET_COST = 0.5
_DIVISOR_COST = 0.5
_FUNCTION_COST = 2.0
# A wave or a tanh can imitate any gentle curve, and is seldom its cause.
_IMITATOR_COSTS = {"sin": 6.0, "cos": 6.0, "tanh": 5.0}
# An exponent other than 1 or -1 costs this much more than its number.
POWER_COST = 2.0
# An exact coefficient costs this much more than its number, as it depends on the user's units.
EXACT_COST = 1.5
# This only breaks ties, in which ``k + x`` wins over ``1 + x / k``.
_SLOPE_COST = 0.01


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
        return cls(number=max(number, 1.0), input=1 + math.log(max(n_inputs, 1)))

    def _of_number(self, number: Number, surcharge: float = 0.0) -> float:
        """Return the cost of a number. An exact ``p / q`` takes ``log(p * q**2)``."""
        if not number.is_free:
            for q in range(1, MAX_DENOMINATOR + 1):
                p = abs(number.value) * q
                if p == round(p):
                    return min(math.log(max(p, 1) * q**2) + surcharge, self.number)
        return self.number

    def of_base(self, base: Base) -> float:
        """Return the cost of an input, a call or a sum in brackets."""
        if isinstance(base, int):
            return self.input
        inner = sum(map(self.of_formula, inner_formulas(base)))
        if isinstance(base, Call):
            return inner + _IMITATOR_COSTS.get(base.function.name, _FUNCTION_COST)
        cost = inner + _BRACKET_COST
        # One coefficient of a sum is 1 only because its scale stands outside, so it costs nothing.
        if any(not is_free and abs(value) == 1 for (value, is_free), _ in base):
            cost -= self._of_number(ONE, EXACT_COST)
        return cost

    def _of_factor(self, factor: Factor) -> float:
        base, exponent = factor
        cost = self.of_base(base)
        if exponent.is_free or abs(exponent.value) != 1:
            cost += self._of_number(exponent) + POWER_COST
        return cost

    def of_product(self, factors: Product) -> float:
        """Return the cost of a term without its coefficient."""
        if not factors:
            return 0.0
        cost = _TERM_COST + sum(map(self._of_factor, factors))
        divisors = [base for base, exponent in factors if exponent.value < 0]
        cost += len(divisors) * _DIVISOR_COST
        # So `x / (1 + x)`, which also holds at 0, is a little shorter than `1 / (1 + 1 / x)`.
        if len(divisors) == len(factors) and all(isinstance(base, int) for base in divisors):
            cost += self.input
        return cost

    def of_formula(self, formula: Formula) -> float:
        """Return the cost of a formula."""
        n_slopes = sum(
            coefficient.is_free and len(factors) == 1 and isinstance(factors[0].base, int)
            for coefficient, factors in formula
        )
        return _SLOPE_COST * n_slopes + sum(
            self._of_number(coefficient, EXACT_COST) + self.of_product(factors)
            for coefficient, factors in formula
        )
