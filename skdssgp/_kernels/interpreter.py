"""Runs effective code on tiles of rows, in float32."""

import numpy as np

from .._model.operators import N_REGISTERS, Op
from .compiler import entry, inner
from .genes import unpack
from .intrinsics import choose
from .lanes import WIDTH, load, minimum, multiply_add, store
from .layout import N_SHARED, ONES, Array
from .opcodes import BILINEAR, TRANSCENDENTAL, is_in
from .operations import nonlinear, run_transcendental

# The a and b of r * (a * v + b) + c * v.
_A = np.array([op == Op.MUL for op in sorted(Op)], np.float32)
_B = np.array([op not in (Op.MUL, Op.LOAD) for op in sorted(Op)], np.float32)
# Tiles that a program runs on in turn, so that its outputs are written end to end.
_GROUP = 16


@inner
def execute(memory: Array, tile: int, code: Array, start: int, n_registers: int) -> None:
    """Leave the output in register 0. An overflow on the way makes it NaN or infinite."""
    zero = memory[ONES * WIDTH] - np.float32(1)  # a literal would become a slower call to memset
    for register in range(n_registers):
        store(memory, register * WIDTH, zero)
    for i in range(np.uint64(start), np.uint64(len(code))):
        op, target, slot, c = unpack(code[i])
        at = target * WIDTH
        source = slot * WIDTH + choose(slot < N_SHARED, 0, tile)
        if is_in(op, BILINEAR):
            r = load(memory, at)
            v = load(memory, source)
            store(memory, at, multiply_add(r, multiply_add(v, _A[op], _B[op]), v * c))
        elif is_in(op, TRANSCENDENTAL):
            run_transcendental(op, memory, at, source, c)
        else:
            store(memory, at, nonlinear(op, load(memory, at), load(memory, source), c))


@entry
def run_programs(memory: Array, stride: int, code: Array, starts: Array, outputs: Array) -> None:
    """Fill a row of ``outputs`` for each program, from the first tiles of ``memory``."""
    n_tiles = outputs.shape[1] // WIDTH
    for first in range(0, n_tiles, _GROUP):
        for p in range(len(starts)):
            genes = code[p]
            row = outputs[p]
            # Most programs read only the first two registers, and need no others cleared.
            read = 0
            for i in range(np.uint64(starts[p]), np.uint64(len(genes))):
                read |= (genes[i] >> 8) & 255
            n_registers = 2 if read < 4 else N_REGISTERS
            for t in range(first, minimum(first + _GROUP, n_tiles)):
                execute(memory, t * stride, genes, starts[p], n_registers)
                store(row, t * WIDTH, load(memory, 0))
