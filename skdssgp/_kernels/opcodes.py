"""Opcodes as plain integers, and sets of them as bit masks, for the kernels to test."""

from collections.abc import Iterable

import numpy as np

from .._model.operators import ELEMENTARY_OPS, WITH_CONSTANT, WITH_THRESHOLD, WITHOUT_OPERAND, Op
from .compiler import inlined

LOAD, ADD, SUB, MUL, ADD_SCALED = map(np.int64, (Op.LOAD, Op.ADD, Op.SUB, Op.MUL, Op.ADD_SCALED))
DIV, MIN, MAX, ABS = map(np.int64, (Op.DIV, Op.MIN, Op.MAX, Op.ABS))
ABOVE, GATE_ABOVE, RAMP_ABOVE = map(np.int64, (Op.ABOVE, Op.GATE_ABOVE, Op.RAMP_ABOVE))
BELOW, GATE_BELOW, RAMP_BELOW = map(np.int64, (Op.BELOW, Op.GATE_BELOW, Op.RAMP_BELOW))
HINGE_ABOVE, LOG, SQRT, EXP, SIN = map(np.int64, (Op.HINGE_ABOVE, Op.LOG, Op.SQRT, Op.EXP, Op.SIN))
COS, TANH, POWER = map(np.int64, (Op.COS, Op.TANH, Op.POWER))


def _mask(ops: Iterable[Op]) -> np.int64:
    return np.int64(sum(1 << op for op in ops))


# The opcodes of the form r * (a * v + b) + c * v.
BILINEAR = _mask((Op.LOAD, Op.ADD, Op.SUB, Op.MUL, Op.ADD_SCALED))
HAS_THRESHOLD, HAS_CONSTANT = _mask(WITH_THRESHOLD), _mask(WITH_CONSTANT)
# The opcodes whose function is too long to inline.
TRANSCENDENTAL = _mask((*ELEMENTARY_OPS, Op.POWER))
# The opcodes that read only on which side of a threshold their operand is.
CONDITIONS = _mask((Op.ABOVE, Op.BELOW, Op.GATE_ABOVE, Op.GATE_BELOW))
NO_OPERAND = _mask(WITHOUT_OPERAND)


@inlined
def is_in(op: int, mask: int) -> bool:
    """Return whether the opcode is in the set."""
    return (mask >> op) & 1 != 0
