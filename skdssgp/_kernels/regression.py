"""Visits to blocks for a real target, in which each member's constants are fitted to the subset."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._model.operators import N_REGISTERS, Op
from .compiler import entry, in_kernels, inner
from .derivatives import ROOT_WEIGHTS, Code, Tape
from .genes import unpack
from .intrinsics import float_bits
from .lanes import NARROW, WIDTH
from .layout import (
    DIFFICULTY,
    FIRST_INPUT,
    TOURNAMENTS_PER_SUBSET,
    Array,
    PackedPrimitives,
    Population,
    VisitReport,
)
from .least_squares import Solver, fit_constants
from .sampling import draw_subset, is_whole, locate, restart_block, subset_tile
from .tournament import best_member, breed, draw_entrants, forget_losses
from .visits import end_subset, end_visit

# Children inherit fitted constants, so a few steps for each add up over the generations.
_N_STEPS = 4
_TOLERANCE = 1e-2
_fit_constants = in_kernels(fit_constants)


class Regression(NamedTuple):
    """What fitting members takes. ``rows`` has the columns of all tiles, the subset's among them.

    ``code`` has room for a member. ``cost`` is the share of the loss that each instruction and each
    constant must save, times the rows. A sum of squares under ``floor`` for each row is exact.
    """

    rows: Array
    subset: Array
    code: Code
    tape: Tape
    solver: Solver
    cost: float
    floor: float


@inner
def _set(code: Code, i: int, op: int, target: int, source: int, constant: float) -> None:
    """Write instruction ``i``."""
    code.instructions[i, 0] = op
    code.instructions[i, 1] = target
    code.instructions[i, 2] = source
    code.constants[i] = constant


@inner
def _fitness(population: Population, m: int, run: Any, n_rows: int, room: Regression) -> float:
    """Fit a member to the subset, and return the logarithm of its loss plus the cost of its size.

    A weight and an intercept are fitted too. Its own new constants go back into its genes.
    """
    genes = population.genes[m]
    effective = population.code[m, population.starts[m] :]
    code = room.code
    length = len(effective)
    # The first two fitted constants are the weight and the intercept.
    n_places = 2
    for i in range(length):
        op, target, source, c = unpack(effective[i])
        if source >= FIRST_INPUT:
            if (source - FIRST_INPUT) & 1:
                op = Op.DIV.value
            source = N_REGISTERS + ((source - FIRST_INPUT) >> 1)
        _set(code, i, op, target, 0 if op == Op.LOAD else source, np.float64(c))
        is_real = op == Op.LOAD or op == Op.ADD_SCALED or (op == Op.POWER and c != np.int64(c))
        if is_real and n_places < len(code.places):
            code.places[n_places] = i
            room.solver.is_exponent[n_places] = op == Op.POWER
            n_places += 1
    # Four more instructions multiply the output by the weight and add the intercept.
    for k in range(2):
        code.places[k] = length + 2 * k
        room.solver.is_exponent[k] = 0.0
        _set(code, length + 2 * k, Op.LOAD.value, 1, 0, 0.0)
        _set(code, length + 2 * k + 1, Op.ADD.value if k else Op.MUL.value, 0, 1, 0.0)
    instructions = code.instructions[: length + 4]
    loss = np.inf
    n_full_steps = _N_STEPS if n_places > 2 else 0
    # The weight and the intercept alone, then all constants, and last the residuals.
    for size, n_steps in (2, 1), (n_places, n_full_steps), (0, 0):
        part = Code(instructions, code.constants, code.places[:size])
        loss, n_passes = _fit_constants(
            part, room.subset, n_rows, room.tape, room.solver, n_steps, _TOLERANCE
        )
        run.row_evaluations += n_passes * n_rows
    if not loss < np.inf:
        return np.inf
    # From the end, each effective gene is found among all the genes, and given its new constant.
    at = population.lengths[m]
    place = n_places - 1
    for i in range(length - 1, -1, -1):
        at -= 1
        while genes[at] != effective[i]:
            at -= 1
        if place > 1 and code.places[place] == i:
            bits = float_bits(np.float32(code.constants[i]))
            genes[at] = effective[i] = (effective[i] & 0xFFFFFFFF) | (bits << 32)
            place -= 1
    return math.log(loss / n_rows + room.floor) + room.cost * (length + n_places) / n_rows


@inner
def _gather(room: Regression, first: int, positions: Array, size: int) -> None:
    """Copy some rows of the block that starts at ``first`` to the subset, and pad them."""
    for k in range(len(room.rows)):
        for i in range(size + -size % NARROW):
            row = first + positions[i if i < size else 0]
            room.subset[k, i] = room.rows[k, row] if i < size or k != ROOT_WEIGHTS else 0.0


@inner
def _miss_limit(residuals: Array, size: int) -> float:
    """Return the mean absolute error. A row with a larger one counts as missed."""
    total = 0.0
    for i in range(size):
        total += abs(residuals[i])
    return total / size


@inner
def _report_misses(
    population: Population, run: Any, visit: Any, room: Regression, wrong: Array
) -> None:
    """Say which rows of the block the best member misses."""
    champion = best_member(population, run)
    _fitness(population, champion, run, visit.subset_size, room)
    length = population.code.shape[1] - population.starts[champion] + 4
    code = Code(room.code.instructions[:length], room.code.constants, room.code.places[:0])
    first = visit.tile // run.stride * WIDTH
    for k in range(len(room.rows)):
        for i in range(visit.n_rows + -visit.n_rows % NARROW):
            room.subset[k, i] = room.rows[k, first + i]
    _fit_constants(code, room.subset, visit.n_rows, room.tape, room.solver, 0, 0.0)
    limit = _miss_limit(room.tape.jacobian[0], visit.n_rows)
    for i in range(visit.n_rows):
        wrong[i] = not abs(room.tape.jacobian[0, i]) <= limit


@entry
def run_regression_visits(
    memory: Array,
    visits: Array,
    population: Population,
    runs: Array,
    primitives: PackedPrimitives,
    rng: Array,
    report: VisitReport,
    limit: int,
    room: Regression,
) -> None:
    """Do as `run_visits`. The tiles in ``memory`` have only the rows' ages and difficulties."""
    run = runs[0]
    residuals = room.tape.jacobian[0]
    while run.visit < len(visits) and run.row_evaluations < limit:
        visit = visits[run.visit]
        size = visit.subset_size
        subset = report.subset[run.reported :]
        whole = is_whole(visit)
        if run.subset == 0 and (visit.fresh or whole):
            restart_block(memory, run.stride, visit)
        if run.subset == 0 or not whole:
            for i in range(size):
                subset[i] = i
            if not whole:
                draw_subset(memory, run, visit, rng, subset)
            _gather(room, visit.tile // run.stride * WIDTH, subset, size)
            forget_losses(population, run)
        for _ in range(TOURNAMENTS_PER_SUBSET):
            entrants = draw_entrants(run, rng)
            for m in entrants:
                if math.isnan(population.loss[m]):
                    population.loss[m] = _fitness(population, m, run, size, room)
                    run.tried += 1
                    miss_limit = _miss_limit(residuals, size)
                    for i in range(size):
                        row = locate(subset_tile(run, visit), run.stride, i)
                        memory[row + DIFFICULTY] += 0 if abs(residuals[i]) <= miss_limit else 1
            breed(entrants, population, run, primitives, rng)
        run.subset += 1
        if run.subset == visit.n_subsets or not whole:
            end_subset(memory, run, visit, subset, report.difficulty[run.reported :])
        if run.subset == visit.n_subsets:
            _report_misses(population, run, visit, room, report.wrong[run.judged :])
            end_visit(run, visit)


@entry
def rank_regression_members(
    population: Population, runs: Array, n_rows: int, room: Regression, losses: Array
) -> None:
    """Give each member its fitness on the first rows of the room's subset."""
    for m in range(len(losses)):
        losses[m] = _fitness(population, m, runs[0], n_rows, room)
