"""Random programs, and the three search operators of the paper's section 4.1."""

from typing import Any

import numpy as np

from .._model.operators import Op
from .compiler import entry, inlined, inner
from .genes import pack, strip_introns, unpack
from .lanes import clip, maximum
from .layout import FIRST_INPUT, Array, PackedPrimitives, Population
from .opcodes import CONDITIONS, HAS_CONSTANT, HAS_THRESHOLD, is_in
from .rng import below, uniform

# Without real constants, a program loads whole numbers from zero to under this.
N_INTEGER_CONSTANTS = 256


@inner
def random_gene(run: Any, primitives: PackedPrimitives, rng: Array) -> int:
    """Return a random instruction that loads a constant, or reads a register or an input."""
    target = below(rng, run.n_registers)
    kind = uniform(rng)
    constant = 4.0 * (uniform(rng) - 0.5)
    if kind < run.p_constant or len(primitives.inputs) == 0:
        if not run.real:
            constant = below(rng, N_INTEGER_CONSTANTS)
        return pack(Op.LOAD.value, target, target, constant)
    op = primitives.ops[below(rng, len(primitives.ops))]
    if kind < run.p_constant + run.p_register:
        return pack(op, target, below(rng, run.n_registers), constant)
    inputs = primitives.inputs if is_in(op, CONDITIONS) else primitives.tame_inputs
    k = inputs[below(rng, len(inputs))]
    if is_in(op, HAS_THRESHOLD):
        first = primitives.cut_starts[k]
        constant = primitives.cuts[first + below(rng, primitives.cut_starts[k + 1] - first)]
    return pack(op, target, FIRST_INPUT + 2 * k, constant)


@inner
def perturb(gene: int, primitives: PackedPrimitives, rng: Array) -> int:
    """Return the gene with its threshold moved to a nearby cut, or its real constant a little."""
    op, target, slot, old = unpack(gene)
    # Cubing makes small steps common and leaves large ones possible.
    step = 2.0 * uniform(rng) - 1.0
    step *= step * step
    if is_in(op, HAS_THRESHOLD) and slot >= FIRST_INPUT:
        k = (slot - FIRST_INPUT) >> 1
        first = primitives.cut_starts[k]
        last = primitives.cut_starts[k + 1] - 1
        at = first
        while at < last and primitives.cuts[at] < old:
            at += 1
        at += np.int64(step * 0.3 * (last - first)) + (1 if step > 0 else -1)
        at = clip(at, first, last)
        return pack(op, target, slot, np.float64(primitives.cuts[at]))
    if is_in(op, HAS_CONSTANT):
        return pack(op, target, slot, old + step * (abs(old) + 0.1))
    return gene


@inlined
def cross(a: Array, a_length: int, b: Array, b_length: int, page: int, rng: Array) -> None:
    """Exchange one page, drawn separately in each program."""
    i = below(rng, np.int64(np.uint32(a_length) // np.uint32(page))) * page
    j = below(rng, np.int64(np.uint32(b_length) // np.uint32(page))) * page
    for k in range(page):
        at_a = np.uint64(i + k)
        at_b = np.uint64(j + k)
        a[at_a], b[at_b] = b[at_b], a[at_a]


@inner
def mutate(genes: Array, length: int, run: Any, primitives: PackedPrimitives, rng: Array) -> None:
    """Replace, swap and perturb instructions in place, each with its own probability."""
    if uniform(rng) < run.p_mutation:
        genes[below(rng, length)] = random_gene(run, primitives, rng)
    if uniform(rng) < run.p_swap:
        i = below(rng, length)
        j = below(rng, length)
        genes[i], genes[j] = genes[j], genes[i]
    if run.p_perturb > 0 and uniform(rng) < run.p_perturb:
        i = below(rng, length)
        genes[i] = perturb(genes[i], primitives, rng)


@entry
def append_genes(
    population: Population, runs: Array, primitives: PackedPrimitives, rng: Array
) -> None:
    """Add a random gene to the end of each member, which must have room for it."""
    run = runs[0]
    for m in range(run.size):
        population.genes[m, population.lengths[m]] = random_gene(run, primitives, rng)
        population.lengths[m] += 1


@entry
def populate(population: Population, runs: Array, primitives: PackedPrimitives, rng: Array) -> None:
    """Fill each member up to a random number of pages.

    A member that starts with genes keeps their behaviour: what follows them spares register 0.
    """
    run = runs[0]
    for m in range(run.size):
        genes = population.genes[m]
        given = population.lengths[m]
        needed = (given + run.page_size - 1) // run.page_size
        pages = 1 + below(rng, run.max_pages)
        length = run.page_size * maximum(pages, needed)
        for i in range(given, length):
            genes[i] = random_gene(run, primitives, rng)
            if given and genes[i] & 7 == 0:
                op, _, slot, constant = unpack(genes[i])
                genes[i] = pack(op, 1, slot, np.float64(constant))
        population.lengths[m] = length
        strip_introns(population, m, m)
