"""An instruction packed into 64 bits, in the form that the search interpreter runs.

From the lowest bit: target register (3), opcode (5), the registers it reads as a mask (8), source
slot (16), float32 constant (32). Addition, subtraction, multiplication and loading are all
``r * (a * v + b) + c * v``, so they share one path with no branch; division by an input is
multiplication by its reciprocal slot.
"""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from .._model.operators import N_REGISTERS, Instruction, Op
from .._model.program import Program
from .compiler import entry, inlined, inner
from .intrinsics import bits_float, choose, float_bits, one_if
from .lanes import minimum
from .layout import FIRST_INPUT, ONES, Array, Population
from .opcodes import NO_OPERAND, is_in


@inlined
def unpack(gene: int) -> tuple[int, int, int, float]:
    """Return a gene's opcode, target register, source slot and constant."""
    return (gene >> 3) & 31, gene & 7, (gene >> 16) & 0xFFFF, bits_float(gene >> 32)


@inner
def pack(op: int, target: int, slot: int, constant: float) -> int:
    """Return the gene of an instruction."""
    reads = 1 << target
    if op == Op.LOAD:
        reads = 0
        slot = ONES
    elif is_in(op, NO_OPERAND):
        slot = target
    elif op == Op.DIV and slot >= FIRST_INPUT:
        op = Op.MUL.value
        slot += 1
    if op == Op.ADD:
        constant = 1.0
    elif op == Op.SUB:
        constant = -1.0
    elif op == Op.MUL:
        constant = 0.0
    if slot < N_REGISTERS:
        reads |= 1 << slot
    return target | op << 3 | reads << 8 | slot << 16 | float_bits(constant) << 32


@inlined
def _keep_if_effective(
    genes: Array, at: int, code: Array, start: int, live: int
) -> tuple[int, int]:
    """Prepend a gene to the code if it writes a live register; return the new start and mask."""
    gene = genes[np.uint64(at)]
    target = 1 << (gene & 7)
    is_effective = (live & target) != 0
    code[np.uint64(start - 1)] = gene
    return start - one_if(is_effective), choose(is_effective, (live & ~target) | (gene >> 8), live)


@inlined
def strip_introns(population: Population, a: int, b: int) -> None:
    """Copy the genes of two members that can influence register 0 to the end of their code.

    Each gene waits for the one after it, so two programs take little longer than one.
    """
    genes, lengths, code, starts, _, _ = population
    genes_a = genes[a]
    genes_b = genes[b]
    code_a = code[a]
    code_b = code[b]
    i = lengths[a]
    j = lengths[b]
    live_a = 1
    live_b = 1
    start_a = start_b = code.shape[1]
    for _ in range(minimum(i, j)):
        i -= 1
        j -= 1
        start_a, live_a = _keep_if_effective(genes_a, i, code_a, start_a, live_a)
        start_b, live_b = _keep_if_effective(genes_b, j, code_b, start_b, live_b)
    for at in range(i - 1, -1, -1):
        start_a, live_a = _keep_if_effective(genes_a, at, code_a, start_a, live_a)
    for at in range(j - 1, -1, -1):
        start_b, live_b = _keep_if_effective(genes_b, at, code_b, start_b, live_b)
    starts[a] = start_a
    starts[b] = start_b


@entry
def _pack_all(fields: Array, constants: Array, genes: Array) -> None:
    for i in range(len(genes)):
        genes[i] = pack(fields[i, 0], fields[i, 1], fields[i, 2], constants[i])


def encode(programs: Iterable[Program]) -> Array:
    """Return the genes of the programs, concatenated."""
    instructions = chain.from_iterable(program.instructions for program in programs)
    table = np.fromiter(chain.from_iterable(instructions), np.float64).reshape(-1, 4)
    fields = table[:, :3].astype(np.int64)
    sources = fields[:, 2]
    sources[:] = np.where(sources < N_REGISTERS, sources, FIRST_INPUT + 2 * (sources - N_REGISTERS))
    genes = np.empty(len(table), np.int64)
    _pack_all(fields, table[:, 3].copy(), genes)
    return genes


def opcodes_of(genes: Array) -> Array:
    """Return the opcode of each gene."""
    return (genes >> 3) & 31


def inputs_read(genes: Array) -> Array:
    """Return the input that each gene reads, or -1 for one that reads none."""
    return np.maximum((((genes >> 16) & 0xFFFF) - FIRST_INPUT) >> 1, -1)


# This is quicker than calling `Op`.
_OPS = {int(op): op for op in Op}


def decode(genes: Array, refine: Callable[[Instruction], Instruction] = lambda i: i) -> Program:
    """Return the program in ``genes``. ``refine`` may restore what float32 lost of a constant."""
    constants = (genes >> 32).astype(np.int32).view(np.float32)
    instructions = []
    for gene, constant in zip(genes.tolist(), constants.tolist(), strict=True):
        op = _OPS[(gene >> 3) & 31]
        source = (gene >> 16) & 0xFFFF
        if source >= FIRST_INPUT:
            index, reciprocal = divmod(source - FIRST_INPUT, 2)
            op = Op.DIV if reciprocal else op
            source = N_REGISTERS + index
        instructions.append(refine(Instruction(op, gene & 7, source, constant)))
    return Program.of(instructions)
