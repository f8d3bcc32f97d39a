"""The instruction set and the exact meaning of each opcode.

An instruction changes one register ``r``, from an operand ``v`` (a register or an input) and a
constant ``c``. Registers are zero at the start of each row, and register 0 is the output.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

N_REGISTERS = 8
# Results saturate here: float32 search agrees below it, and its square is safe in float64.
LIMIT = 1e38
# A divisor this small or smaller counts as zero, and leaves the register as it was.
DIVISION_GUARD = 1e-9
# Equation 9 is 1 to float64 precision past this, and some SQL engines refuse an extreme exp().
SQUASH_LIMIT = 40.0


class Op(IntEnum):
    """Opcodes. Files store their names, so the numbers are free to change."""

    LOAD = 0
    ADD = 1
    SUB = 2
    MUL = 3
    ADD_SCALED = 4
    DIV = 5
    MIN = 6
    MAX = 7
    ABS = 8
    ABOVE = 9
    BELOW = 10
    RAMP_ABOVE = 11
    RAMP_BELOW = 12
    GATE_ABOVE = 13
    GATE_BELOW = 14
    HINGE_ABOVE = 15
    HINGE_BELOW = 16


class Instruction(NamedTuple):
    """``source`` is a register if below ``N_REGISTERS``, else input ``source - N_REGISTERS``."""

    op: Op
    target: int
    source: int = 0
    constant: float = 0.0


def _divide(r: Any, v: Any) -> Any:
    return r / np.where(np.abs(v) > DIVISION_GUARD, v, 1.0)


_MEANING: dict[Op, Callable[[Any, Any, float], Any]] = {
    Op.LOAD: lambda r, v, c: np.full_like(r, c),
    Op.ADD: lambda r, v, c: r + v,
    Op.SUB: lambda r, v, c: r - v,
    Op.MUL: lambda r, v, c: r * v,
    Op.ADD_SCALED: lambda r, v, c: r + c * v,
    Op.DIV: lambda r, v, c: _divide(r, v),
    Op.MIN: lambda r, v, c: np.minimum(r, v),
    Op.MAX: lambda r, v, c: np.maximum(r, v),
    Op.ABS: lambda r, v, c: np.abs(r),
    Op.ABOVE: lambda r, v, c: r + np.where(v > c, 1.0, 0.0),
    Op.BELOW: lambda r, v, c: r + np.where(v > c, 0.0, 1.0),
    Op.RAMP_ABOVE: lambda r, v, c: r + np.maximum(v - c, 0.0),
    Op.RAMP_BELOW: lambda r, v, c: r + np.maximum(c - v, 0.0),
    Op.GATE_ABOVE: lambda r, v, c: np.where(v > c, r, 0.0),
    Op.GATE_BELOW: lambda r, v, c: np.where(v > c, 0.0, r),
    Op.HINGE_ABOVE: lambda r, v, c: r * np.maximum(v - c, 0.0),
    Op.HINGE_BELOW: lambda r, v, c: r * np.maximum(c - v, 0.0),
}

WITHOUT_OPERAND = frozenset({Op.LOAD, Op.ABS})
WITH_THRESHOLD = frozenset(op for op in Op if op >= Op.ABOVE)
WITH_CONSTANT = WITH_THRESHOLD | {Op.LOAD, Op.ADD_SCALED}

# The names that `function_set` accepts. "real" also makes loaded constants real-valued.
FUNCTIONS: dict[str, tuple[Op, ...]] = {
    "add": (Op.ADD,),
    "sub": (Op.SUB,),
    "mul": (Op.MUL,),
    "div": (Op.DIV,),
    "min": (Op.MIN,),
    "max": (Op.MAX,),
    "abs": (Op.ABS,),
    "compare": (Op.ABOVE, Op.BELOW),
    "gate": (Op.GATE_ABOVE, Op.GATE_BELOW),
    "hinge": (Op.RAMP_ABOVE, Op.RAMP_BELOW, Op.HINGE_ABOVE, Op.HINGE_BELOW),
    "real": (Op.ADD_SCALED,),
}


def apply(op: Op, r: Any, v: Any, c: float) -> Any:
    """The register's new value: the definition that the kernels and the exports must match."""
    return np.clip(_MEANING[op](r, v, c), -LIMIT, LIMIT)


def squash(output: Any) -> Any:
    """The paper's equation 9, which maps a program's output into (-1, 1)."""
    return 2.0 / (1.0 + np.exp(-np.clip(output, -SQUASH_LIMIT, SQUASH_LIMIT))) - 1.0
