"""The instruction set: one table that defines every opcode.

An instruction changes one register ``r``, from an operand ``v`` (a register or an input) and a
constant ``c``. Registers are zero at the start of each row, and register 0 is the output.
"""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np

N_REGISTERS = 8
# Results saturate here: float32 search agrees below it, and its square is safe in float64.
LIMIT = 1e38
# Equation 9 is 1 to float64 precision past this, and some SQL engines refuse an extreme exp().
SQUASH_LIMIT = 40.0
# The operand of exp is clipped to these. Below them it underflows, and above them it saturates.
EXP_LOW, EXP_HIGH = -700.0, 88.0
# The exponent of a power is clipped to plus or minus this.
MAX_EXPONENT = 32.0
# Up to this exponent, a power of `LIMIT` is finite too.
SAFE_EXPONENT = 8.0
# With a higher exponent, the power of this base saturates, and yet is finite in float64.
_MAX_BASE = 1e9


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
    LOG = 17
    SQRT = 18
    EXP = 19
    SIN = 20
    COS = 21
    TANH = 22
    POWER = 23


class Instruction(NamedTuple):
    """One step of a program, which writes the register ``target``.

    ``source`` is a register if it is below ``N_REGISTERS``, else input ``source - N_REGISTERS``.
    """

    op: Op
    target: int
    source: int = 0
    constant: float = 0.0


class Operator(NamedTuple):
    """The definition of one opcode.

    ``function`` is the name in ``function_set`` that enables it. ``formula(g, r, v, c)`` gives the
    new register, before clipping to `LIMIT`, in the arithmetic of ``g``: arrays or a graph's nodes.
    ``constant`` says whether ``c`` is a real number, a threshold on ``v``, or unused. An operator
    with a threshold adds a factor of ``v`` and ``c`` to the register, or ``multiplies`` it by one.
    """

    function: str | None
    formula: Callable[[Any, Any, Any, Any], Any]
    constant: Literal["real", "threshold"] | None = None
    reads_operand: bool = True
    multiplies: bool = False


class ElementaryFunction(NamedTuple):
    """A function of one value, which has the same name in Python, NumPy, C, SQL, SymPy and ONNX.

    Its instruction adds the function of ``v`` to the register. ``guard(g, v)`` first moves ``v``
    into the function's domain. A function that ``is_wave`` swings from -1 to 1, and others rise.
    """

    op: Op
    guard: Callable[[Any, Any], Any] = lambda g, v: v
    is_wave: bool = False


# Parsing, the formula graph, the exports, the searches and the docstrings all read this table.
ELEMENTARY = {
    "log": ElementaryFunction(Op.LOG, guard=lambda g, v: g.nonzero(g.abs(v))),
    "sqrt": ElementaryFunction(Op.SQRT, guard=lambda g, v: g.abs(v)),
    "exp": ElementaryFunction(Op.EXP, guard=lambda g, v: g.clip(v, EXP_LOW, EXP_HIGH)),
    "sin": ElementaryFunction(Op.SIN, is_wave=True),
    "cos": ElementaryFunction(Op.COS, is_wave=True),
    "tanh": ElementaryFunction(Op.TANH),
}
ELEMENTARY_OPS = tuple(function.op for function in ELEMENTARY.values())
WAVES = {name: function.op for name, function in ELEMENTARY.items() if function.is_wave}


def _applying(name: str) -> Operator:
    """Return the operator that adds an elementary function of the operand to the register."""
    guard = ELEMENTARY[name].guard
    return Operator(name, lambda g, r, v, c: g.add(r, g.apply(name, guard(g, v))))


def _adding(function: str, factor: Callable[[Any, Any, Any], Any]) -> Operator:
    """Return the operator that adds ``factor(g, v, c)`` to the register, for a threshold ``c``."""
    return Operator(function, lambda g, r, v, c: g.add(r, factor(g, v, c)), "threshold")


def _multiplying(function: str, formula: Callable[[Any, Any, Any, Any], Any]) -> Operator:
    return Operator(function, formula, "threshold", multiplies=True)


def _power(g: Any, r: Any, v: Any, c: Any) -> Any:
    """Return ``r ** c``: of ``abs(r)`` unless ``c`` is whole, and 1 if it would divide by 0."""
    exponent = min(max(float(c), -MAX_EXPONENT), MAX_EXPONENT)
    base = r if exponent.is_integer() else g.abs(r)
    if exponent < 0:
        base = g.nonzero(base)
    elif exponent > SAFE_EXPONENT:
        base = g.clip(base, -_MAX_BASE, _MAX_BASE)
    return g.pow(base, g.number(exponent))


# Random instructions index the enabled opcodes in this order, so it is part of what a seed gives.
OPERATORS: dict[Op, Operator] = {
    Op.LOAD: Operator(None, lambda g, r, v, c: c, "real", reads_operand=False),
    Op.ADD: Operator("add", lambda g, r, v, c: g.add(r, v)),
    Op.SUB: Operator("sub", lambda g, r, v, c: g.sub(r, v)),
    Op.MUL: Operator("mul", lambda g, r, v, c: g.mul(r, v)),
    Op.DIV: Operator("div", lambda g, r, v, c: g.div(r, g.nonzero(v))),
    Op.MIN: Operator("min", lambda g, r, v, c: g.min(r, v)),
    Op.MAX: Operator("max", lambda g, r, v, c: g.max(r, v)),
    Op.ABS: Operator("abs", lambda g, r, v, c: g.abs(r), reads_operand=False),
    Op.ABOVE: _adding("compare", lambda g, v, c: g.above(v, c, g.number(1))),
    Op.BELOW: _adding("compare", lambda g, v, c: g.below(v, c, g.number(1))),
    Op.GATE_ABOVE: _multiplying("gate", lambda g, r, v, c: g.above(v, c, r)),
    Op.GATE_BELOW: _multiplying("gate", lambda g, r, v, c: g.below(v, c, r)),
    Op.RAMP_ABOVE: _adding("hinge", lambda g, v, c: g.excess(v, c)),
    Op.RAMP_BELOW: _adding("hinge", lambda g, v, c: g.excess(c, v)),
    Op.HINGE_ABOVE: _multiplying("hinge", lambda g, r, v, c: g.mul(r, g.excess(v, c))),
    Op.HINGE_BELOW: _multiplying("hinge", lambda g, r, v, c: g.mul(r, g.excess(c, v))),
    Op.ADD_SCALED: Operator("real", lambda g, r, v, c: g.add(r, g.mul(c, v)), "real"),
    **{function.op: _applying(name) for name, function in ELEMENTARY.items()},
    Op.POWER: Operator("pow", _power, "real", reads_operand=False),
}

WITHOUT_OPERAND = frozenset(op for op, row in OPERATORS.items() if not row.reads_operand)
WITH_THRESHOLD = frozenset(op for op, row in OPERATORS.items() if row.constant == "threshold")
WITH_CONSTANT = frozenset(op for op, row in OPERATORS.items() if row.constant)
# The names that `function_set` accepts. "real" also makes loaded constants real-valued.
FUNCTIONS = tuple(dict.fromkeys(row.function for row in OPERATORS.values() if row.function))


def function_names(function_set: Iterable[str]) -> list[str]:
    """Return the items of the ``function_set`` parameter."""
    if isinstance(function_set, str) or not isinstance(function_set, Iterable):
        raise ValueError(f"function_set must be a sequence of names; got {function_set!r}.")
    return list(function_set)


def is_definition(item: object) -> bool:
    """Return whether an item of ``function_set`` is meant to define an operator."""
    return isinstance(item, str) and ("(" in item or "=" in item)


def opcodes(function_set: Iterable[str]) -> tuple[Op, ...]:
    """Return the opcodes that a ``function_set`` of built-in names enables."""
    names = function_names(function_set)
    definitions = [name for name in names if is_definition(name)]
    if definitions:
        raise ValueError(
            "Only DSSGPRegressor searches with operators of your own, and function_set has "
            f"{definitions[0]!r:.80}."
        )
    if not names or any(not isinstance(name, str) or name not in FUNCTIONS for name in names):
        raise ValueError(
            f"function_set must hold one or more of {', '.join(map(repr, FUNCTIONS))}; got {names}."
        )
    return tuple(op for op, row in OPERATORS.items() if row.function in names)


def squash(output: Any) -> Any:
    """Return the paper's equation 9, ``tanh(output / 2)``, which maps an output into (-1, 1)."""
    return 2.0 / (1.0 + np.exp(-np.clip(output, -SQUASH_LIMIT, SQUASH_LIMIT))) - 1.0
