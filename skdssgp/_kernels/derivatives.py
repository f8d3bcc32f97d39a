"""A program's residuals in float64, with their derivatives by its constants, in reverse mode."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._model.operators import EXP_HIGH, MAX_EXPONENT, N_REGISTERS, Op
from .compiler import inlined, inner
from .lanes import (
    NARROW,
    absolute,
    clip,
    load_narrow,
    multiply_add,
    power_of_two,
    square_root,
    store,
    total,
    where,
)
from .layout import Array
from .operations import logarithm, nonlinear

# The first two rows of `columns`. Input k follows them.
TARGETS, ROOT_WEIGHTS, FIRST_COLUMN = range(3)
# What the tape has for each instruction: its result, the derivatives of that by the register, the
# operand and the constant, and the derivative of the weighted output by the result.
RESULT, BY_REGISTER, BY_OPERAND, BY_CONSTANT, ADJOINT, TAPE_STRIDE = range(0, 6 * NARROW, NARROW)

# Adding and subtracting this rounds a float64 to a whole number.
_ROUNDER = 1.5 * 2**52
# Past this an angle has no digit left after the point, and cannot be rounded in that way.
_MAX_ANGLE = 2.0**51
# Products of smaller exponentials would be subnormal numbers, which are slow.
_LEAST_EXPONENT = -300.0
# Taylor's coefficients, the highest first: of exp(x), and of sin(x) / x in the square of x.
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(12, -1, -1)])
_SIN_SERIES = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1)])
# The step of a difference quotient, which on a straight piece is exact but for rounding.
_STEP = 1e-7


class Code(NamedTuple):
    """A program: rows of opcode, target and source, and a constant for each.

    ``places`` are the instructions whose constants are fitted.
    """

    instructions: Array
    constants: Array
    places: Array


class Tape(NamedTuple):
    """Room for one program. Entry 0 of ``values`` is a register that was never written.

    ``links`` has the entries that each instruction reads. ``jacobian`` has a row for each fitted
    constant, then the residuals, and then the outputs. With a ``knee``, errors are `_relative`.
    """

    values: Array
    links: Array
    registers: Array
    jacobian: Array
    knee: float


@inlined
def _nonzero(x: Any) -> Any:
    """Return 1 in place of zero. NaN stays NaN."""
    return where(absolute(x) > 0.0, x, x - x + 1.0)


@inlined
def _polynomial(coefficients: Array, x: Any) -> Any:
    result = multiply_add(x, coefficients[0], coefficients[1])
    for k in range(2, len(coefficients)):
        result = multiply_add(result, x, coefficients[k])
    return result


@inlined
def _exp(x: Any) -> Any:
    x = clip(x, _LEAST_EXPONENT, EXP_HIGH)
    whole = x * (1 / math.log(2)) + _ROUNDER - _ROUNDER
    series = _polynomial(_EXP_SERIES, multiply_add(whole, -math.log(2), x))
    return series * power_of_two(where(whole == whole, whole, 0.0))


@inlined
def _sine_and_cosine(x: Any) -> tuple[Any, Any]:
    """Return both, by doubling a quarter of the angle twice."""
    x = clip(x, -_MAX_ANGLE, _MAX_ANGLE)
    turns = x * (0.5 / math.pi) + _ROUNDER - _ROUNDER
    x = multiply_add(turns, -2 * math.pi, x) * 0.25
    sine = x * _polynomial(_SIN_SERIES, x * x)
    cosine = square_root(1.0 - sine * sine)
    sine, cosine = 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine
    return 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine


@inlined
def _power(r: Any, c: float) -> tuple[Any, Any, Any]:
    """Return ``r ** c`` as `Op.POWER` defines it, and its derivatives by ``r`` and by ``c``."""
    c = clip(c, -MAX_EXPONENT, MAX_EXPONENT)
    base = _nonzero(r) if c < 0 else where(r == 0.0, 1e-300, r)
    log = logarithm(absolute(base)) + (r - r)  # keeps an overflow
    result = _exp(log * c)
    # An odd power keeps the sign.
    if c == np.int64(c) and np.int64(c) & 1:
        result = where(base > 0.0, result, 0.0 - result)
    return result, where(r == 0.0, 0.0, result * c / base), result * log


@inlined
def _step(op: int, r: Any, v: Any, c: float, one: Any) -> tuple[Any, Any, Any, Any]:
    """Return the new register, and its derivatives by ``r``, ``v`` and ``c``."""
    zero = one - one
    if op == Op.ADD_SCALED:
        return multiply_add(v, c, r), one, zero + c, v
    if op == Op.MUL:
        return r * v, v, r, zero
    if op == Op.ADD:
        return r + v, one, one, zero
    if op == Op.LOAD:
        return zero + c, zero, zero, one
    if op == Op.SUB:
        return r - v, one, zero - one, zero
    if op == Op.EXP:
        value = _exp(v)
        return r + value, one, value, zero
    if op == Op.DIV:
        inverse = one / _nonzero(v)
        return r * inverse, inverse, zero - r * inverse * inverse, zero
    if op == Op.POWER:
        value, by_base, by_exponent = _power(r, c)
        return value, by_base, zero, by_exponent
    if op == Op.SIN or op == Op.COS:
        sine, cosine = _sine_and_cosine(v)
        if op == Op.SIN:
            return r + sine, one, cosine, zero
        return r + cosine, one, zero - sine, zero
    if op == Op.LOG:
        return r + logarithm(absolute(_nonzero(v))) + (v - v), one, one / _nonzero(v), zero
    if op == Op.SQRT:
        value = square_root(absolute(v))
        return r + value, one, value * 0.5 / _nonzero(v), zero
    if op == Op.TANH:
        value = 1.0 - 2.0 / (_exp(v + v) + 1.0)
        return r + value, one, 1.0 - value * value, zero
    # The other opcodes are piecewise linear, and a constant is a threshold on the operand.
    value = nonlinear(op, r, v, c)
    by_register = (nonlinear(op, r + _STEP, v, c) - value) * (1 / _STEP)
    by_operand = (nonlinear(op, r, v + _STEP, c) - value) * (1 / _STEP)
    return value, by_register, by_operand, zero - by_operand


@inlined
def _relative(target: Any, output: Any, knee: float) -> tuple[Any, Any]:
    """Return the error in ``asinh(y / knee)``, and the derivative of that by the output.

    Both are in the units of the target, so that they are as usual while the error is small.
    """
    target_root = square_root(multiply_add(target, target, knee * knee))
    output_root = square_root(multiply_add(output, output, knee * knee))
    above = target_root + absolute(target)
    below = output_root + absolute(output)
    above = where(target > 0.0, above, knee * knee / above)
    below = where(output > 0.0, below, knee * knee / below)
    error = logarithm(above / below) + (output_root - output_root)  # keeps an overflow
    return error * target_root, target_root / output_root


@inner
def link(code: Code, tape: Tape) -> None:
    """Note the entries that each instruction reads. An operand that is an input has entry 0."""
    for register in range(N_REGISTERS):
        tape.registers[register] = 0
    for i in range(len(code.instructions)):
        target = code.instructions[i, 1]
        source = code.instructions[i, 2]
        tape.links[i, 0] = tape.registers[target]
        tape.links[i, 1] = tape.registers[source] if source < N_REGISTERS else 0
        tape.registers[target] = (i + 1) * TAPE_STRIDE


@inner
def differentiate(code: Code, columns: Array, n_rows: int, tape: Tape) -> float:
    """Fill the Jacobian of a linked program, and return its weighted sum of squared errors."""
    instructions, constants, places = code
    values, links, registers, jacobian, knee = tape
    zero = load_narrow(values, RESULT)
    output = registers[0]
    one = zero + 1.0
    squares = zero
    for first in range(0, n_rows, NARROW):
        for i in range(len(instructions)):
            at = (i + 1) * TAPE_STRIDE
            source = instructions[i, 2] - N_REGISTERS
            r = load_narrow(values, links[i, 0])
            v = load_narrow(values, links[i, 1])
            if source >= 0:
                v = load_narrow(columns, (FIRST_COLUMN + source, first))
            result, by_r, by_v, by_c = _step(instructions[i, 0], r, v, constants[i], one)
            store(values, at + RESULT, result)
            store(values, at + BY_REGISTER, by_r)
            store(values, at + BY_OPERAND, by_v)
            store(values, at + BY_CONSTANT, by_c)
            store(values, at + ADJOINT, zero)
        weight = load_narrow(columns, (ROOT_WEIGHTS, first))
        target = load_narrow(columns, (TARGETS, first))
        result = load_narrow(values, output)
        error = target - result
        by_output = one
        if knee:
            error, by_output = _relative(target, result, knee)
        residual = error * weight
        store(jacobian, (len(places), first), residual)
        store(jacobian, (len(places) + 1, first), result)
        squares = multiply_add(residual, residual, squares)
        store(values, output + ADJOINT, weight * by_output)
        if not len(places):
            continue
        for i in range(len(instructions) - 1, -1, -1):
            at = (i + 1) * TAPE_STRIDE
            adjoint = load_narrow(values, at + ADJOINT)
            for k in range(2):
                read = links[i, k]
                if read:
                    slope = load_narrow(values, at + BY_REGISTER + k * NARROW)
                    earlier = load_narrow(values, read + ADJOINT)
                    store(values, read + ADJOINT, multiply_add(adjoint, slope, earlier))
        for p in range(len(places)):
            at = (places[p] + 1) * TAPE_STRIDE
            slope = load_narrow(values, at + ADJOINT) * load_narrow(values, at + BY_CONSTANT)
            store(jacobian, (p, first), slope)
    return total(squares)
