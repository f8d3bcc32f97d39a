"""Sets of opcodes as bit masks, for the kernels to test."""

from collections.abc import Iterable

import numpy as np

from .._model.operators import ELEMENTARY_OPS, WITH_CONSTANT, WITH_THRESHOLD, WITHOUT_OPERAND, Op
from .compiler import inlined


def _mask(ops: Iterable[Op]) -> np.int64:
    return np.int64(sum(1 << op for op in ops))


# The opcodes of the form r * (a * v + b) + c * v.
BILINEAR = _mask((Op.LOAD, Op.ADD, Op.SUB, Op.MUL, Op.ADD_SCALED))
HAS_THRESHOLD = _mask(WITH_THRESHOLD)
HAS_CONSTANT = _mask(WITH_CONSTANT)
# The opcodes whose function is too long to inline.
TRANSCENDENTAL = _mask((*ELEMENTARY_OPS, Op.POWER))
# The opcodes that read only on which side of a threshold their operand is.
CONDITIONS = _mask((Op.ABOVE, Op.BELOW, Op.GATE_ABOVE, Op.GATE_BELOW))
NO_OPERAND = _mask(WITHOUT_OPERAND)


@inlined
def is_in(op: int, mask: int) -> bool:
    """Return whether the opcode is in the set."""
    return (mask >> op) & 1 != 0
