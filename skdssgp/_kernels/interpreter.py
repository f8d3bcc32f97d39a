"""Runs effective code on tiles of rows, in float32."""

import numpy as np

from .._isa import N_REGISTERS, Op
from .bits import choose
from .compiler import entry, inner
from .genes import DIV, unpack
from .lanes import WIDTH, load, multiply_add, store
from .layout import N_SHARED, Array
from .operations import nonlinear

# The a and b of r * (a * v + b) + c * v.
_A = np.array([op == Op.MUL for op in Op], np.float32)
_B = np.array([op not in (Op.MUL, Op.LOAD) for op in Op], np.float32)


@inner
def execute(memory: Array, tile: int, code: Array, start: int, n_registers: int) -> None:
    """Leave the output in register 0. An overflow on the way makes it NaN or infinite."""
    for register in range(n_registers):
        store(memory, register * WIDTH, 0.0)
    for i in range(np.uint64(start), np.uint64(len(code))):
        op, target, slot, c = unpack(code[i])
        r = load(memory, target * WIDTH)
        v = load(memory, slot * WIDTH + choose(slot < N_SHARED, 0, tile))
        if op < DIV:
            r = multiply_add(r, multiply_add(v, _A[op], _B[op]), v * c)
        else:
            r = nonlinear(op, r, v, c)
        store(memory, target * WIDTH, r)


@entry
def run_programs(memory: Array, stride: int, code: Array, starts: Array, outputs: Array) -> None:
    """Fill a row of ``outputs`` for each program, from the first tiles of ``memory``."""
    for t in range(outputs.shape[1] // WIDTH):
        for p in range(len(starts)):
            execute(memory, t * stride, code[p], starts[p], np.int64(N_REGISTERS))
            store(outputs[p], t * WIDTH, load(memory, 0))
