"""Random programs, and the three search operators of the paper's section 4.1."""

from typing import Any

import numpy as np

from .compiler import entry, inlined, inner
from .genes import ABOVE, ADD_SCALED, LOAD, pack, strip_introns, unpack
from .layout import FIRST_INPUT, Alphabet, Array, Population
from .rng import below, uniform

N_INTEGER_CONSTANTS = np.int64(256)


@inner
def random_gene(run: Any, alphabet: Alphabet, rng: Array) -> int:
    target, kind = below(rng, run.n_registers), uniform(rng)
    constant = 4.0 * (uniform(rng) - 0.5)
    if kind < run.p_constant or len(alphabet.inputs) == 0:
        if not run.real:
            constant = below(rng, N_INTEGER_CONSTANTS)
        return pack(LOAD, target, target, constant)
    op = alphabet.ops[below(rng, len(alphabet.ops))]
    if kind < run.p_constant + run.p_register:
        return pack(op, target, below(rng, run.n_registers), constant)
    k = alphabet.inputs[below(rng, len(alphabet.inputs))]
    if op >= ABOVE:
        first = alphabet.cut_starts[k]
        constant = alphabet.cuts[first + below(rng, alphabet.cut_starts[k + 1] - first)]
    return pack(op, target, FIRST_INPUT + 2 * k, constant)


@inner
def nudged(gene: int, alphabet: Alphabet, rng: Array) -> int:
    """The gene with its threshold moved to a nearby cut, or its real constant a little."""
    op, target, slot, old = unpack(gene)
    # Cubing makes small steps common and leaves large ones possible.
    step = 2.0 * uniform(rng) - 1.0
    step *= step * step
    if op >= ABOVE and slot >= FIRST_INPUT:
        k = (slot - FIRST_INPUT) >> 1
        first, last = alphabet.cut_starts[k], alphabet.cut_starts[k + 1] - 1
        at = first
        while at < last and alphabet.cuts[at] < old:
            at += 1
        at += np.int64(step * 0.3 * (last - first)) + (1 if step > 0 else -1)
        at = first if at < first else last if at > last else at
        return pack(op, target, slot, np.float64(alphabet.cuts[at]))
    if op >= ABOVE or op == ADD_SCALED or op == LOAD:
        return pack(op, target, slot, old + step * (abs(old) + 0.1))
    return gene


@inlined
def cross(a: Array, a_length: int, b: Array, b_length: int, page: int, rng: Array) -> None:
    """Exchange one page, drawn separately in each program."""
    i = below(rng, np.int64(np.uint32(a_length) // np.uint32(page))) * page
    j = below(rng, np.int64(np.uint32(b_length) // np.uint32(page))) * page
    for k in range(page):
        at_a, at_b = np.uint64(i + k), np.uint64(j + k)
        a[at_a], b[at_b] = b[at_b], a[at_a]


@inner
def mutate(genes: Array, length: int, run: Any, alphabet: Alphabet, rng: Array) -> None:
    if uniform(rng) < run.p_mutation:
        genes[below(rng, length)] = random_gene(run, alphabet, rng)
    if uniform(rng) < run.p_swap:
        i, j = below(rng, length), below(rng, length)
        genes[i], genes[j] = genes[j], genes[i]
    if run.p_nudge > 0 and uniform(rng) < run.p_nudge:
        i = below(rng, length)
        genes[i] = nudged(genes[i], alphabet, rng)


@entry
def populate(population: Population, runs: Array, alphabet: Alphabet, rng: Array) -> None:
    """Fill each member up to a random number of pages.

    A member that starts with genes keeps their behaviour: what follows them spares register 0.
    """
    run = runs[0]
    for m in range(run.size):
        genes, given = population.genes[m], population.lengths[m]
        needed = (given + run.page_size - 1) // run.page_size
        pages = 1 + below(rng, run.max_pages)
        length = run.page_size * (pages if pages > needed else needed)
        for i in range(given, length):
            genes[i] = random_gene(run, alphabet, rng)
            if given and genes[i] & 7 == 0:
                op, _, slot, constant = unpack(genes[i])
                genes[i] = pack(op, np.int64(1), slot, np.float64(constant))
        population.lengths[m] = length
        strip_introns(
            population.genes, population.lengths, population.code, population.starts, m, m
        )
