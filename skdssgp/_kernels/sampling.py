"""Level 2 of the hierarchy: drawing a subset from the block."""

from typing import Any

import numpy as np

from .compiler import inlined, inner, vectorised
from .intrinsics import choose, integers_in
from .lanes import WIDTH, count_tiles, load, minimum, square_root, store, total
from .layout import (
    AGE,
    CUMULATIVE,
    DIFFICULTY,
    FIRST_INPUT,
    LANE_TOTALS,
    MIX,
    N_SHARED,
    SEQUENCE,
    TARGET,
    WEIGHT,
    Array,
)
from .loading import fill_reciprocal
from .residuals import on_residuals
from .rng import uniform


@inlined
def locate(tile: int, stride: int, position: int) -> int:
    """Return the offset of a row's lane, to which a slot's offset is added."""
    return tile + (position >> 6) * stride + (position & (WIDTH - 1))


@inlined
def is_whole(visit: Any) -> bool:
    """Return whether a visit's subsets are its whole block."""
    return visit.subset_size == visit.n_rows


@inlined
def subset_tile(run: Any, visit: Any) -> int:
    """Return the offset of the subset's first tile. A whole block is not copied."""
    return visit.tile if is_whole(visit) else run.subset_tile


@inner
def restart_block(memory: Array, stride: int, visit: Any) -> None:
    """Set every row's age and difficulty to 1. The padding gets 0, and is never drawn."""
    for t in range(count_tiles(visit.n_rows)):
        at = visit.tile + t * stride
        target = load(memory, at + TARGET)
        store(memory, at + DIFFICULTY, target * target)
        store(memory, at + AGE, target * target)


@inlined
def power(x: Any, exponent: float) -> Any:
    """Return ``x ** exponent`` from square roots, with the exponent rounded to a sixteenth."""
    result = x * 0.0 + 1.0
    sixteenths = np.int64(exponent * 16 + 0.5)
    for _ in range(sixteenths >> 4):
        result *= x
    fraction = sixteenths & 15
    while fraction:
        x = square_root(x)
        if fraction & 8:
            result *= x
        fraction = (fraction << 1) & 15
    return result


@inlined
def drawing_difficulty(memory: Array, at: int, run: Any, visit: Any) -> Any:
    """Return the difficulty by which the rows of a tile are drawn.

    Under the log loss, a row that stands for many has the errors of them all.
    """
    difficulty = load(memory, at + DIFFICULTY)
    if on_residuals(run, visit):
        difficulty *= load(memory, at + WEIGHT)
    return difficulty


@inner
def total_difficulty(memory: Array, run: Any, visit: Any) -> float:
    """Return the sum of `drawing_difficulty` over the block, which is never zero."""
    difficulties = drawing_difficulty(memory, visit.tile, run, visit)
    for t in range(1, count_tiles(visit.n_rows)):
        at = visit.tile + t * run.stride
        difficulties += drawing_difficulty(memory, at, run, visit)
    return total(difficulties) + 1e-30


@inner
def accumulate_weights(memory: Array, run: Any, visit: Any) -> float:
    """Sum the rows' weights down each lane, then across the lanes, and age every row.

    Summing down the lanes is vector work, where one running sum over the rows would not be.
    """
    stride = run.stride
    end = visit.tile + count_tiles(visit.n_rows) * stride
    running = ages = load(memory, visit.tile + AGE) * 0.0
    for at in range(visit.tile, end, stride):
        ages += load(memory, at + AGE)
    per_difficulty = visit.share / total_difficulty(memory, run, visit)
    per_age = (1 - visit.share) / total(ages)
    # The paper's Figure 4 ages the rows after every tournament.
    ageing = np.float32(visit.n_tournaments if run.as_published else 1)
    for at in range(visit.tile, end, stride):
        age = load(memory, at + AGE)
        target = load(memory, at + TARGET)
        if visit.sampling == MIX:
            weight = drawing_difficulty(memory, at, run, visit) * per_difficulty + age * per_age
        else:
            difficulty = load(memory, at + DIFFICULTY)
            weight = power(difficulty, visit.difficulty_power) + power(age, visit.age_power)
        running += weight * target * target
        store(memory, at + CUMULATIVE, running)
        store(memory, at + AGE, age + target * target * ageing)
    store(memory, LANE_TOTALS, running)
    for lane in range(1, WIDTH):
        memory[LANE_TOTALS + lane] += memory[LANE_TOTALS + lane - 1]
    return memory[LANE_TOTALS + WIDTH - 1]


@inner
def first_above(memory: Array, start: int, step: int, n: int, level: float) -> int:
    """Return the index of the first of ``n`` ascending numbers above ``level``, or the last."""
    low = 0
    while n > 1:
        half = n >> 1
        low += choose(memory[np.uint64(start + (low + half - 1) * step)] <= level, half, 0)
        n -= half
    return low


@inner
def draw_subset(memory: Array, run: Any, visit: Any, rng: Array, subset: Array) -> None:
    """Choose positions in the block, and copy their rows to the subset's tiles."""
    size = visit.subset_size
    stride = run.stride
    if visit.sampling == SEQUENCE:
        for i in range(size):
            subset[i] = (run.subset * size + i) % visit.n_rows
    else:
        # One draw from each equal slice of the total weight: the expected counts of independent
        # draws, with fewer repeats. The paper's draws are independent.
        width = accumulate_weights(memory, run, visit) / size
        n_lanes = minimum(WIDTH, visit.n_rows)
        for i in range(size):
            level = (size * uniform(rng) if run.as_published else i + uniform(rng)) * width
            lane = first_above(memory, LANE_TOTALS, 1, n_lanes, level)
            if lane:
                level -= memory[np.uint64(LANE_TOTALS + lane - 1)]
            depth = count_tiles(visit.n_rows - lane)
            start = visit.tile + CUMULATIVE + lane
            subset[i] = first_above(memory, start, stride, depth, level) * WIDTH + lane
    copy_subset(memory, run, visit, subset)


@vectorised
def copy_subset(memory: Array, run: Any, visit: Any, subset: Array) -> None:
    """Copy the subset's rows to its tiles.

    It goes a slot at a time: a row's slots are a power of two apart, and would evict each other
    from the cache.
    """
    size = visit.subset_size
    stride = run.stride
    lanes = integers_in(memory)  # the registers are free between programs
    for first in range(0, size, WIDTH):
        tile = run.subset_tile + first // WIDTH * stride
        count = minimum(WIDTH, size - first)
        for slot in TARGET, WEIGHT, DIFFICULTY:
            store(memory, tile + slot, 0.0)
        for i in range(count):
            row = locate(visit.tile, stride, subset[np.uint64(first + i)])
            lanes[i] = row
            memory[np.uint64(row + AGE)] = 1.0
            memory[np.uint64(tile + TARGET + i)] = memory[np.uint64(row + TARGET)]
            memory[np.uint64(tile + WEIGHT + i)] = memory[np.uint64(row + WEIGHT)]
            if on_residuals(run, visit):
                memory[np.uint64(tile + DIFFICULTY + i)] = memory[np.uint64(row + DIFFICULTY)]
        for slot in range(FIRST_INPUT * WIDTH, stride + N_SHARED * WIDTH, 2 * WIDTH):
            source = memory[slot:]
            destination = memory[tile + slot :]
            for i in range(count):
                destination[i] = source[np.uint64(lanes[i])]
            if slot > FIRST_INPUT * WIDTH:  # one slot behind, when its stores have landed
                fill_reciprocal(memory, tile + slot - 2 * WIDTH)
        if stride + N_SHARED * WIDTH > FIRST_INPUT * WIDTH:
            fill_reciprocal(memory, tile + stride + (N_SHARED - 2) * WIDTH)
