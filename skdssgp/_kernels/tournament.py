"""Steady-state selection: of four members, the better two breed and replace the worse two."""

import math
from typing import Any

import numpy as np

from .compiler import inlined, inner, vectorised
from .fitness import evaluate
from .genes import strip_introns
from .intrinsics import choose
from .lanes import minimum
from .layout import Array, PackedPrimitives, Population
from .rng import below, uniform
from .variation import cross, mutate

# The page size changes when this many tournaments do no better than as many before.
PLATEAU = 10


@inner
def adapt_page_size(run: Any, best_loss: float) -> None:
    """Double the working page size, or go back to 1, when ten tournaments bring no progress."""
    run.tournaments += 1
    run.recent_loss += best_loss
    if run.tournaments % PLATEAU == 0:
        if run.recent_loss >= run.earlier_loss:
            doubled = minimum(2 * run.working_page, run.page_size)
            run.working_page = doubled if run.working_page < run.page_size else 1
        run.earlier_loss = run.recent_loss
        run.recent_loss = 0.0


@vectorised
def same_code(a: Array, a_start: int, b: Array, b_start: int) -> bool:
    """Return whether two members have the same effective genes."""
    if a_start != b_start:
        return False
    difference = 0
    for i in range(np.uint64(a_start), np.uint64(len(a))):
        difference |= a[i] ^ b[i]
    return difference == 0


@vectorised
def copy(source: Array, destination: Array, start: int, end: int) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        destination[i] = source[i]


@inlined
def _ranked(loss: Array, a: int, b: int) -> tuple[int, int]:
    """Return two members, the better first."""
    better = choose(loss[np.uint64(b)] < loss[np.uint64(a)], b, a)
    return better, a + b - better


@inner
def best_member(population: Population, run: Any) -> int:
    """Return the member of the least known loss."""
    loss = population.loss
    best = 0
    for m in range(run.size):
        if loss[m] < loss[best] or math.isnan(loss[best]):
            best = m
    return best


@inlined
def forget_losses(population: Population, run: Any) -> None:
    """Mark every member as not yet run, for a new subset."""
    run.tried = 0
    for m in range(run.size):
        population.loss[m] = np.nan


@inlined
def draw_entrants(run: Any, rng: Array) -> Any:
    """Return four different members."""
    a = b = c = d = 0
    while a == b or a == c or a == d or b == c or b == d or c == d:
        a = below(rng, run.size)
        b = below(rng, run.size)
        c = below(rng, run.size)
        d = below(rng, run.size)
    return a, b, c, d


@inlined
def breed(
    entrants: Any, population: Population, run: Any, primitives: PackedPrimitives, rng: Array
) -> None:
    """Replace the worse two of four members, whose losses are known, by children of the others."""
    genes, lengths, code, starts, loss, _ = population
    a, b, c, d = entrants
    # These five comparisons sort any four members.
    a, b = _ranked(loss, a, b)
    c, d = _ranked(loss, c, d)
    a, c = _ranked(loss, a, c)
    b, d = _ranked(loss, b, d)
    b, c = _ranked(loss, b, c)
    adapt_page_size(run, loss[a])

    for parent, child in (a, c), (b, d):
        lengths[child] = lengths[parent]
        copy(genes[parent], genes[child], 0, lengths[child])
    if uniform(rng) < run.p_crossover:
        cross(genes[c], lengths[c], genes[d], lengths[d], run.working_page, rng)
    for child in c, d:
        mutate(genes[child], lengths[child], run, primitives, rng)
    strip_introns(population, c, d)
    for parent, child in (a, c), (b, d):
        unchanged = same_code(code[child], starts[child], code[parent], starts[parent])
        loss[child] = loss[parent] if unchanged else np.nan


@inner
def tournament(
    memory: Array,
    tile: int,
    n_rows: int,
    error_limit: float,
    population: Population,
    run: Any,
    primitives: PackedPrimitives,
    rng: Array,
) -> None:
    """Run one tournament on ``n_rows`` rows.

    The paper runs all four members. Otherwise, only those whose loss is unknown are run.
    """
    code = population.code
    starts = population.starts
    loss = population.loss
    entrants = draw_entrants(run, rng)
    for m in entrants:
        if math.isnan(loss[m]) or run.as_published:
            loss[m] = evaluate(
                memory, tile, n_rows, run, code[m], starts[m], run.fitness, error_limit
            )
            run.tried += 1
    breed(entrants, population, run, primitives, rng)
