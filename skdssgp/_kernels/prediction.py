"""Evaluating a decision function in float64, exactly as `_model.operators` defines it."""

from typing import Any

import numpy as np

from .._model.operators import LIMIT, N_REGISTERS, Op
from .compiler import entry, inlined
from .lanes import HALF, WIDTH, load, load_half, maximum, minimum, multiply_add, store, where
from .layout import Array, FlatCells, record
from .loading import read_feature
from .opcodes import BILINEAR, TRANSCENDENTAL, is_in
from .operations import nonlinear, run_transcendental, squash

# With `neutral`, the result where the operand is zero is `r * times + plus`.
STEP = record(op="i8", target="i8", source="i8", constant="f8", neutral="i8", times="f8", plus="f8")
# `end` is one past the program's last step; `squashed` says that its squashed output is needed.
# The steps of a `product` are gates, hinges and multiplications of register 0, which starts at 1.
TERM = record(end="i8", squashed="i8", product="i8")
_ONES = np.ones(HALF)


@inlined
def saturated(r: Any) -> Any:
    """Return a register within `LIMIT`."""
    return minimum(maximum(r, -LIMIT), LIMIT)


@inlined
def run_product(steps: Array, slots: Array) -> None:
    """Run a product. Its value stays in the processor's registers, which is three times quicker."""
    for half in range(0, WIDTH, HALF):
        r = load_half(_ONES, 0)
        for step in steps:
            op = step.op
            c = step.constant
            at = step.source * WIDTH + half
            if step.neutral:
                v = load_half(slots, at)
                r = saturated(where(v == 0.0, r * step.times, nonlinear(op, r, v, c)))
            elif op == Op.GATE_ABOVE:
                r = where(load_half(slots, at) > c, r, 0.0)
            elif op == Op.GATE_BELOW:
                r = where(load_half(slots, at) > c, 0.0, r)
            else:
                if op == Op.MUL:
                    r *= load_half(slots, at)
                else:
                    sign = 1.0 if op == Op.HINGE_ABOVE else -1.0
                    r *= maximum(0.0, multiply_add(load_half(slots, at), sign, -sign * c))
                r = saturated(r)
        store(slots, half, r)


@entry
def predict(
    cells: FlatCells,
    features: Array,
    lookup: Array,
    steps: Array,
    terms: Array,
    weights: Array,
    vote: bool,
    slots: Array,
    scores: Array,
    outputs: Array,
) -> None:
    """Add a sum to ``scores`` for each row of ``weights``; fill the last programs' ``outputs``.

    Both are padded to whole tiles. ``slots`` has room for the registers and every input.
    """
    n_rows = len(cells.row_offsets)
    first_kept = len(terms) - len(outputs)
    for first in range(0, n_rows, WIDTH):
        count = minimum(WIDTH, n_rows - first)
        for k in range(len(features)):
            slot = slots[(N_REGISTERS + k) * WIDTH :]
            read_feature(cells, features, lookup, k, first, count, slot)
        start = 0
        for p in range(len(terms)):
            term = terms[p]
            if term.product:
                run_product(steps[start : term.end], slots)
                start = term.end
            for i in range(start, term.end):
                step = steps[np.uint64(i)]
                op = step.op
                c = step.constant
                target = step.target * WIDTH
                source = step.source * WIDTH
                if op == Op.LOAD:
                    store(slots, target, c)
                    continue
                if is_in(op, TRANSCENDENTAL):
                    run_transcendental(op, slots, target, source, c)
                r = load(slots, target)
                v = load(slots, source)
                if not is_in(op, BILINEAR | TRANSCENDENTAL):
                    usual = nonlinear(op, r, v, c)
                    if step.neutral:
                        r = where(v == 0.0, r * step.times + step.plus, usual)
                    else:
                        r = usual
                elif op == Op.ADD:
                    r += v
                elif op == Op.SUB:
                    r -= v
                elif op == Op.MUL:
                    r *= v
                elif op == Op.ADD_SCALED:
                    r += c * v
                store(slots, target, saturated(r))
            start = term.end
            if p >= first_kept:
                store(outputs[p - first_kept], first, load(slots, 0))
            at = (N_REGISTERS + len(features) + p) * WIDTH
            if term.squashed:
                store(slots, at, squash(load(slots, 0), 10))
            output = load(slots, at if vote else 0)
            for k in range(len(scores)):
                if weights[k, p]:  # most are zero in the stages of a model
                    store(scores[k], first, load(scores[k], first) + weights[k, p] * output)
