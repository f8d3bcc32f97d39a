"""The opcodes of `_model.operators` on 64 rows at once, in either precision."""

import math
from typing import Any

import numpy as np

from .._model.operators import EXP_HIGH, EXP_LOW, MAX_EXPONENT, SQUASH_LIMIT, Op
from .compiler import inlined, inner
from .lanes import (
    WIDTH,
    absolute,
    clip,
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


@inlined
def nonzero(x: Any) -> Any:
    """Return a safe divisor: 1 in place of zero or NaN."""
    return where(absolute(x) > 0.0, x, 1.0)


@inlined
def nonlinear(op: int, r: Any, v: Any, c: float) -> Any:
    """Return the new register, for an opcode in neither `BILINEAR` nor `TRANSCENDENTAL`."""
    if op == Op.DIV:
        return r / nonzero(v)
    if op == Op.GATE_ABOVE:
        return where(v > c, r, 0.0)
    if op == Op.GATE_BELOW:
        return where(v > c, 0.0, r)
    if op == Op.ABOVE:
        return where(v > c, r + 1.0, r)
    if op == Op.BELOW:
        return where(v > c, r, r + 1.0)
    if op == Op.MIN:
        return minimum(v, r)
    if op == Op.MAX:
        return maximum(v, r)
    if op == Op.ABS:
        return absolute(r)
    if op == Op.RAMP_ABOVE:
        return r + maximum(0.0, v - c)
    if op == Op.RAMP_BELOW:
        return r + maximum(0.0, c - v)
    if op == Op.HINGE_ABOVE:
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
        expm1 *= expm1 + 2.0
    size = expm1 / (-2.0 - expm1)
    return where(output > 0.0, size, 0.0 - size)


@inlined
def logarithm(x: Any) -> Any:
    """Return ``log(x)`` to float64 precision, from the series of ``atanh`` on the mantissa."""
    mantissa, exponent = split_float(x)
    # The series converges fastest for a mantissa near 1.
    is_large = mantissa > math.sqrt(2)
    mantissa = where(is_large, mantissa * 0.5, mantissa)
    exponent = where(is_large, exponent + 1.0, exponent)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    square = z * z
    series = square * (2 / 21) + 2 / 19
    for k in range(9):
        series = multiply_add(series, square, 2 / (17 - 2 * k))
    return multiply_add(exponent, math.log(2), z * series)


@inner
def raise_to_power(memory: Array, target: int, c: float) -> None:
    """Raise the slot at offset ``target`` to the power ``c``."""
    exponent = clip(c, -MAX_EXPONENT, MAX_EXPONENT)
    is_whole = exponent == np.int64(exponent)
    for i in range(WIDTH):
        r: float = np.float64(memory[np.uint64(target + i)])
        base = r if is_whole else abs(r)
        if exponent < 0 and r == 0:
            base = 1.0
        memory[np.uint64(target + i)] = math.pow(base, exponent) + (r - r)  # keeps an overflow


@inner
def run_transcendental(op: int, memory: Array, target: int, source: int, c: float) -> None:
    """Run an opcode in `TRANSCENDENTAL` on the slots at the offsets ``target`` and ``source``."""
    if op == Op.POWER:
        raise_to_power(memory, target, c)
        return
    if op == Op.SQRT:
        store(memory, target, load(memory, target) + square_root(absolute(load(memory, source))))
        return
    if op == Op.LOG:
        size = absolute(load(memory, source))
        x = where(size > 0.0, size, 1.0)
        # A subnormal number has no mantissa of the usual form, so small ones are scaled up.
        is_normal = x > 1e-30
        logs = logarithm(where(is_normal, x, x * 2.0**64))
        logs = where(is_normal, logs, logs - 64 * math.log(2))
        store(memory, target, load(memory, target) + logs + (size - size))  # keeps an overflow
        return
    for i in range(WIDTH):
        v: float = np.float64(memory[np.uint64(source + i)])
        if op == Op.SIN:
            value = math.sin(v)
        elif op == Op.COS:
            value = math.cos(v)
        elif op == Op.EXP:
            value = math.exp(clip(v, EXP_LOW, EXP_HIGH))
        else:
            value = math.tanh(v)
        memory[np.uint64(target + i)] += value
