"""The opcodes of `_model.operators` on 64 rows at once, in either precision."""

from typing import Any

from .._model.operators import DIVISION_GUARD, SQUASH_LIMIT
from .compiler import inlined
from .lanes import absolute, maximum, minimum, multiply_add, where
from .opcodes import (
    ABOVE,
    ABS,
    BELOW,
    DIV,
    GATE_ABOVE,
    GATE_BELOW,
    HINGE_ABOVE,
    MAX,
    MIN,
    RAMP_ABOVE,
    RAMP_BELOW,
)


@inlined
def nonlinear(op: int, r: Any, v: Any, c: float) -> Any:
    """Return the new register, for any opcode that is not in `BILINEAR`."""
    if op == DIV:
        return r / where(absolute(v) > DIVISION_GUARD, v, 1.0)
    if op == GATE_ABOVE:
        return where(v > c, r, 0.0)
    if op == GATE_BELOW:
        return where(v > c, 0.0, r)
    if op == ABOVE:
        return where(v > c, r + 1.0, r)
    if op == BELOW:
        return where(v > c, r, r + 1.0)
    if op == MIN:
        return minimum(v, r)
    if op == MAX:
        return maximum(v, r)
    if op == ABS:
        return absolute(r)
    if op == RAMP_ABOVE:
        return r + maximum(0.0, v - c)
    if op == RAMP_BELOW:
        return r + maximum(0.0, c - v)
    if op == HINGE_ABOVE:
        return r * maximum(0.0, v - c)
    return r * maximum(0.0, c - v)


@inlined
def squash(output: Any, order: int) -> Any:
    """Return the paper's equation 9, from a series for ``expm1`` and repeated doubling.

    Order 5 is good to 1e-6 and order 10 to float64 precision. NaN gives -1.
    """
    x = minimum(absolute(output), SQUASH_LIMIT) * (-1.0 / (1 << order))
    series = multiply_add(x, 1.0 / (order - 1), 1.0)
    for k in range(order - 3):
        series = multiply_add(series, x * (1.0 / (order - 2 - k)), 1.0)
    expm1 = series * x
    for _ in range(order):
        expm1 = expm1 * (expm1 + 2.0)
    size = expm1 / (-2.0 - expm1)
    return where(output > 0.0, size, 0.0 - size)
