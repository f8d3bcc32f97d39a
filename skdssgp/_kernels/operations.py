"""The opcodes of `_model.operators` on 64 rows at once, in either precision."""

import math
from typing import Any

import numpy as np

from .._model.operators import EXP_HIGH, EXP_LOW, MAX_EXPONENT, SQUASH_LIMIT
from .compiler import inlined, inner
from .lanes import (
    WIDTH,
    absolute,
    load,
    maximum,
    minimum,
    multiply_add,
    split_float,
    square_root,
    store,
    where,
)
from .layout import Array
from .opcodes import (
    ABOVE,
    ABS,
    BELOW,
    COS,
    DIV,
    EXP,
    GATE_ABOVE,
    GATE_BELOW,
    HINGE_ABOVE,
    LOG,
    MAX,
    MIN,
    POWER,
    RAMP_ABOVE,
    RAMP_BELOW,
    SIN,
    SQRT,
)


@inlined
def nonlinear(op: int, r: Any, v: Any, c: float) -> Any:
    """Return the new register, for an opcode in neither `BILINEAR` nor `TRANSCENDENTAL`."""
    if op == DIV:
        return r / where(absolute(v) > 0.0, v, 1.0)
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


@inlined
def logarithm(x: Any) -> Any:
    """Return ``log(x)`` to float64 precision, from the series of ``atanh`` on the mantissa."""
    m, e = split_float(x)
    m, e = where(m > math.sqrt(2), m * 0.5, m), where(m > math.sqrt(2), e + 1.0, e)
    z = (m - 1.0) / (m + 1.0)
    square = z * z
    series = square * (2 / 21) + 2 / 19
    for k in range(9):
        series = multiply_add(series, square, 2 / (17 - 2 * k))
    return multiply_add(e, math.log(2), z * series)


@inner
def raise_to_power(memory: Array, target: int, c: float) -> None:
    """Raise the slot at offset ``target`` to the power ``c``."""
    exponent = MAX_EXPONENT if c > MAX_EXPONENT else -MAX_EXPONENT if c < -MAX_EXPONENT else c
    is_whole = exponent == np.int64(exponent)
    for i in range(WIDTH):
        r: float = np.float64(memory[np.uint64(target + i)])
        base = 1.0 if exponent < 0 and r == 0 else r if is_whole else abs(r)
        memory[np.uint64(target + i)] = math.pow(base, exponent) + (r - r)  # keeps an overflow


@inner
def run_transcendental(op: int, memory: Array, target: int, source: int, c: float) -> None:
    """Run an opcode in `TRANSCENDENTAL` on the slots at the offsets ``target`` and ``source``."""
    if op == POWER:
        raise_to_power(memory, target, c)
        return
    if op == LOG or op == SQRT:
        size = absolute(load(memory, source))
        if op == SQRT:
            store(memory, target, load(memory, target) + square_root(size))
        else:
            # A subnormal number has no mantissa of the usual form, so small ones are scaled up.
            x = where(size > 0.0, size, 1.0)
            logs = logarithm(where(x > 1e-30, x, x * 2.0**64))
            logs = where(x > 1e-30, logs, logs - 64 * math.log(2))
            store(memory, target, load(memory, target) + logs + (size - size))  # keeps an overflow
        return
    for i in range(WIDTH):
        v: float = np.float64(memory[np.uint64(source + i)])
        if op == SIN or op == COS:
            value = math.sin(v) if op == SIN else math.cos(v)
        elif op == EXP:
            value = math.exp(EXP_HIGH if v > EXP_HIGH else EXP_LOW if v < EXP_LOW else v)
        else:
            value = math.tanh(v)
        memory[np.uint64(target + i)] += value
