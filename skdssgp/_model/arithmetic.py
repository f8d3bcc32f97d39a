"""The arithmetic of the operators' formulas, on NumPy arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .operators import N_REGISTERS, OPERATORS
from .program import Program


class ArrayArithmetic:
    """What `Operator.formula` takes as ``g``, to compute with arrays and numbers."""

    number = float
    add = np.add
    sub = np.subtract
    mul = np.multiply
    div = np.divide
    min = np.minimum
    max = np.maximum
    abs = np.abs
    clip = np.clip
    pow = np.power

    @staticmethod
    def apply(name: str, a: Any) -> Any:
        return getattr(np, name)(a)

    @staticmethod
    def nonzero(a: Any) -> Any:
        return np.where(np.abs(a) > 0, a, 1.0)

    @staticmethod
    def above(a: Any, threshold: float, value: Any) -> Any:
        return np.where(a > threshold, value, 0.0)

    @staticmethod
    def below(a: Any, threshold: float, value: Any) -> Any:
        return np.where(a > threshold, 0.0, value)

    @staticmethod
    def excess(a: Any, b: Any) -> Any:
        return np.maximum(a - b, 0.0)


def _steps(program: Program, inputs: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
    """Yield the register that each instruction writes, and what it writes there."""
    registers: list[Any] = [0.0] * N_REGISTERS
    for op, target, source, constant in program.instructions:
        operand = registers[source] if source < N_REGISTERS else inputs[source - N_REGISTERS]
        formula = OPERATORS[op].formula
        registers[target] = formula(ArrayArithmetic, registers[target], operand, constant)
        yield target, registers[target]


@np.errstate(all="ignore")
def run_program(program: Program, inputs: Mapping[int, Any]) -> Any:
    """Return a program's output on arrays of its inputs. An overflow makes it infinite or NaN."""
    final_registers = dict(_steps(program, inputs))
    return final_registers.get(0, 0.0)


@np.errstate(all="ignore")
def largest_value(program: Program, inputs: Mapping[int, Any]) -> float:
    """Return the largest absolute value of the numbers that a program holds, reads or computes."""
    values = [instruction.constant for instruction in program.instructions]
    values += [inputs[k] for k in program.inputs]
    values += [result for _, result in _steps(program, inputs)]
    return float(np.max([np.abs(value).max() for value in values], initial=0.0))
