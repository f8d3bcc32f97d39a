"""Turning a linear program into a formula."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..._model.operators import N_REGISTERS, OPERATORS
from ..._model.program import Program
from .algebra import (
    ABS,
    HINGE,
    MAX,
    MIN,
    NAMED,
    STEP,
    add,
    call,
    constant,
    multiply,
    power,
    reciprocal,
    scaled,
)
from .formula import (
    MINUS_ONE,
    Formula,
    Number,
    TooLargeError,
    all_factors,
    from_base,
    from_factors,
    function_of,
    inner_formulas,
    unwrapped,
)

# A program can double its formula with each instruction.
_MAX_FACTORS = 100


def _as_formula(value: Any) -> Formula:
    """Return a formula or a number as a formula."""
    return value if isinstance(value, tuple) else constant(value)


def _without_abs(formula: Formula) -> Formula:
    """Return a formula without the absolute value that guards a logarithm or a power."""
    if len(formula) == 1:
        coefficient, factors = formula[0]
        base = unwrapped(from_factors(factors))
        if function_of(base) == ABS:
            return scaled(inner_formulas(base)[0], coefficient)
    return formula


class _FormulaArithmetic:
    """The arithmetic that `Operator.formula` takes. It computes with formulas, without guards."""

    add = staticmethod(add)
    abs = staticmethod(partial(call, ABS))
    min = staticmethod(partial(call, MIN))
    max = staticmethod(partial(call, MAX))

    def apply(self, name: str, a: Formula) -> Formula:
        if name == "sqrt":
            return self.pow(a, self.number(0.5))
        return call(NAMED[name], _without_abs(a) if name == "log" else a)

    def number(self, value: float) -> Formula:
        return constant(value, is_free=bool(value % 0.5))

    def sub(self, a: Any, b: Any) -> Formula:
        return add(_as_formula(a), scaled(_as_formula(b), MINUS_ONE))

    def mul(self, a: Any, b: Formula) -> Formula:
        return multiply(_as_formula(a), b)

    def div(self, a: Formula, b: Formula) -> Formula:
        return multiply(a, reciprocal(b))

    def pow(self, a: Formula, b: Formula) -> Formula:
        a = _without_abs(a)
        exponent = b[0].coefficient if b else Number(0.0)
        is_root_of_product = exponent.value % 1 and len(a) == 1
        # `power` would lose the absolute value in the root of a square.
        if is_root_of_product and any(
            inner.value * exponent.value % 2 == 1 for _, inner in a[0].factors
        ):
            return from_base(a, exponent)
        return power(a, exponent)

    def nonzero(self, a: Formula) -> Formula:
        return a

    def clip(self, a: Formula, low: float, high: float) -> Formula:
        return a

    def above(self, a: Formula, threshold: float, value: Formula) -> Formula:
        return multiply(value, call(STEP, self.sub(a, threshold)))

    def below(self, a: Formula, threshold: float, value: Formula) -> Formula:
        return multiply(value, self.sub(self.number(1), call(STEP, self.sub(a, threshold))))

    def excess(self, a: Any, b: Any) -> Formula:
        return call(HINGE, self.sub(a, b))


def formula_of(program: Program, inputs: Mapping[int, Formula] | None = None) -> Formula:
    """Return a program as a formula with free numbers. ``inputs`` may stand in for its own."""
    inputs = inputs or {k: from_base(k) for k in program.inputs}
    registers = [Formula()] * N_REGISTERS
    arithmetic = _FormulaArithmetic()
    for op, target, source, number in program.instructions:
        operand = registers[source] if source < N_REGISTERS else inputs.get(source - N_REGISTERS)
        result = OPERATORS[op].formula(arithmetic, registers[target], operand, number)
        registers[target] = _as_formula(result)
        if len(all_factors(registers[target])) > _MAX_FACTORS:
            raise TooLargeError
    return registers[0]
