"""Evaluating a decision function in float64, exactly as `_model.operators` defines it."""

import numpy as np

from .._model.operators import LIMIT, N_REGISTERS
from .compiler import entry, inlined
from .lanes import HALF, WIDTH, load, load_half, maximum, minimum, multiply_add, store, where
from .layout import Array, FlatCells
from .loading import read_feature
from .opcodes import (
    ADD,
    ADD_SCALED,
    BILINEAR,
    GATE_ABOVE,
    GATE_BELOW,
    HINGE_ABOVE,
    LOAD,
    MUL,
    SUB,
    TRANSCENDENTAL,
    is_in,
)
from .operations import nonlinear, run_transcendental, squash

# With `neutral`, the result where the operand is zero is `r * times + plus`.
STEP = np.dtype(
    [(name, "i8") for name in ("op", "target", "source")]
    + [("constant", "f8"), ("neutral", "i8"), ("times", "f8"), ("plus", "f8")]
)
# `end` is one past the program's last step; `squashed` says that its squashed output is needed.
# The steps of a `product` are gates, hinges and multiplications of register 0, which starts at 1.
TERM = np.dtype([("end", "i8"), ("squashed", "i8"), ("product", "i8")])
_ONES = np.ones(HALF)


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
                r = minimum(
                    maximum(where(v == 0.0, r * step.times, nonlinear(op, r, v, c)), -LIMIT), LIMIT
                )
            elif op == GATE_ABOVE:
                r = where(load_half(slots, at) > c, r, 0.0)
            elif op == GATE_BELOW:
                r = where(load_half(slots, at) > c, 0.0, r)
            else:
                if op == MUL:
                    r = r * load_half(slots, at)
                else:
                    sign = 1.0 if op == HINGE_ABOVE else -1.0
                    r = r * maximum(0.0, multiply_add(load_half(slots, at), sign, -sign * c))
                r = minimum(maximum(r, -LIMIT), LIMIT)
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
        count = WIDTH if n_rows - first > WIDTH else n_rows - first
        for k in range(len(features)):
            read_feature(
                cells, features, lookup, k, first, count, slots[(N_REGISTERS + k) * WIDTH :]
            )
        start = 0
        for p in range(len(terms)):
            term = terms[p]
            if term.product:
                run_product(steps[start : term.end], slots)
            for i in range(term.end if term.product else start, term.end):
                step = steps[np.uint64(i)]
                op = step.op
                c = step.constant
                if op == LOAD:
                    store(slots, step.target * WIDTH, c)
                    continue
                if is_in(op, TRANSCENDENTAL):
                    run_transcendental(op, slots, step.target * WIDTH, step.source * WIDTH, c)
                r = load(slots, step.target * WIDTH)
                v = load(slots, step.source * WIDTH)
                if not is_in(op, BILINEAR | TRANSCENDENTAL):
                    usual = nonlinear(op, r, v, c)
                    r = (
                        where(v == 0.0, r * step.times + step.plus, usual)
                        if step.neutral
                        else usual
                    )
                elif op == ADD:
                    r = r + v
                elif op == SUB:
                    r = r - v
                elif op == MUL:
                    r = r * v
                elif op == ADD_SCALED:
                    r = r + c * v
                store(slots, step.target * WIDTH, minimum(maximum(r, -LIMIT), LIMIT))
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
