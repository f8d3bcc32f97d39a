"""The fitness of every member of a population, on many rows."""

import numpy as np

from .compiler import entry, inner
from .fitness import evaluate, gain_loss, gain_sums
from .lanes import count_tiles, minimum
from .layout import Array, Population
from .residuals import weigh_residuals
from .tournament import same_code

# The tiles that all members run on before the next are read, so that those stay in the cache.
_GROUP = 16


@inner
def first_twin(population: Population, member: int) -> int:
    """Return the first member that has the same effective code."""
    code = population.code
    starts = population.starts
    twin = 0
    while not same_code(code[twin], starts[twin], code[member], starts[member]):
        twin += 1
    return twin


@entry
def rank_programs(
    memory: Array, n_rows: int, population: Population, runs: Array, losses: Array
) -> None:
    """Give each member of the population and the archive its fitness on the first rows."""
    run = runs[0]
    code = population.code
    starts = population.starts
    for m in range(len(losses)):
        twin = first_twin(population, m)
        if twin < m:
            losses[m] = losses[twin]
        else:
            losses[m] = evaluate(memory, 0, n_rows, run, code[m], starts[m], run.fitness, np.inf)


@entry
def rank_terms(
    memory: Array,
    n_rows: int,
    population: Population,
    runs: Array,
    losses: Array,
    twins: Array,
    sums: Array,
) -> None:
    """Do as `rank_programs`, under the log loss.

    The rows must have their targets and difficulties. ``twins`` has room for a number for each
    member, and ``sums`` has three zeros for each.
    """
    run = runs[0]
    code = population.code
    starts = population.starts
    weigh_residuals(memory, 0, n_rows, run.stride, 1.0, 0.0)
    for m in range(len(losses)):
        twins[m] = first_twin(population, m)
        if twins[m] == m:
            run.row_evaluations += n_rows
    n_tiles = count_tiles(n_rows)
    for first in range(0, n_tiles, _GROUP):
        count = minimum(_GROUP, n_tiles - first)
        for m in range(len(losses)):
            if twins[m] == m:
                part = gain_sums(memory, first * run.stride, count, run, code[m], starts[m])
                for k in range(3):
                    sums[m, k] += part[k]
    for m in range(len(losses)):
        whole = sums[twins[m]]
        losses[m] = gain_loss(whole[0], whole[1], whole[2], run, code.shape[1] - starts[m])
