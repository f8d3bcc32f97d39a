"""The fitness of a program on some tiles, as a loss. An overflow counts as a miss."""

from typing import Any

import numpy as np

from .compiler import inlined, inner
from .interpreter import execute
from .lanes import WIDTH, count_tiles, load, minimum, multiply_add, store, total, where
from .layout import (
    DIFFICULTY,
    GAIN,
    GRADIENT,
    LOG_LOSS,
    OUTPUT,
    SSE,
    TARGET,
    VARIANCE,
    WEIGHT,
    WMW,
    Array,
)
from .operations import squash

# WMW pairs rows within groups of this many tiles, which keeps its cost linear in the rows.
PAIRING_TILES = 8


@inlined
def misses(output: Any, target: Any) -> Any:
    """Return 1 where the sign is wrong or the output is not finite. Zero is the negative class."""
    margin = where(output == 0.0, -1.0, output) * target
    return where(margin + (output - output) > 0.0, target - target, target * target)


@inner
def ranking_loss(memory: Array, tile: int, n_tiles: int, stride: int) -> float:
    """Return one minus the Wilcoxon-Mann-Whitney statistic of the stored outputs, or NaN."""
    won = pairs = 0.0
    for group in range(0, n_tiles, PAIRING_TILES):
        first = tile + group * stride
        end = tile + stride * minimum(group + PAIRING_TILES, n_tiles)
        for negative_tile in range(first, end, stride):
            outputs = load(memory, negative_tile + OUTPUT)
            negative = where(
                load(memory, negative_tile + TARGET) > 0.0,
                0.0,
                load(memory, negative_tile + WEIGHT),
            )
            beaten = negative * 0.0
            positive = 0.0
            for positive_tile in range(first, end, stride):
                for i in range(positive_tile, positive_tile + WIDTH):
                    output = memory[np.uint64(i + OUTPUT)]
                    weight = memory[np.uint64(i + WEIGHT)]
                    if memory[np.uint64(i + TARGET)] > 0:
                        tied = where(outputs == output, beaten + 0.5 * weight, beaten)
                        beaten = where(output > outputs, beaten + weight, tied)
                        positive += weight
            won += total(beaten * negative)
            pairs += positive * total(negative)
    return 1.0 - won / pairs


@inner
def gain_sums(
    memory: Array, tile: int, n_tiles: int, run: Any, code: Array, start: int
) -> tuple[float, float, float]:
    """Return the sums of ``g f``, ``w f`` and ``w f f``, for the program's output ``f``.

    Over all the rows, the gradients ``g`` sum to zero and the weights ``w`` to one.
    """
    gradients = TARGET if run.fitness == GAIN else GRADIENT
    shares = WEIGHT if run.fitness == GAIN else VARIANCE
    slope = mean = square = load(memory, tile + shares) * 0.0
    for t in range(n_tiles):
        at = tile + t * run.stride
        execute(memory, at, code, start, run.n_registers)
        output = load(memory, 0)
        weighted = output * load(memory, at + shares)
        slope = multiply_add(output, load(memory, at + gradients), slope)
        mean += weighted
        square = multiply_add(weighted, output, square)
    return total(slope), total(mean), total(square)


@inlined
def gain_loss(slope: float, mean: float, square: float, run: Any, length: int) -> float:
    """Return minus the squared score statistic of some `gain_sums`, lessened for the length."""
    # The floor, relative to the output's size, keeps rounding noise from passing for a signal.
    gain = slope * slope / (square - mean * mean + 1e-4 * square)
    return -gain / (1.0 + run.length_penalty * length) if gain > 0.0 else 0.0


@inner
def evaluate(
    memory: Array,
    tile: int,
    n_rows: int,
    run: Any,
    code: Array,
    start: int,
    kind: int,
    error_limit: float,
) -> float:
    """Return the weighted loss of one program, and add its misses to the rows' difficulty.

    Rows after the miss that exceeds ``error_limit`` count as wrong, and are not run.
    """
    n_tiles = count_tiles(n_rows)
    if kind == GAIN or (kind == LOG_LOSS and error_limit == np.inf):
        run.row_evaluations += n_rows
        slope, mean, square = gain_sums(memory, tile, n_tiles, run, code, start)
        return gain_loss(slope, mean, square, run, len(code) - start)
    loss = 0.0
    for t in range(n_tiles):
        at = tile + t * run.stride
        if error_limit < 0:
            loss += total(load(memory, at + WEIGHT))
            continue
        execute(memory, at, code, start, run.n_registers)
        run.row_evaluations += minimum(WIDTH, n_rows - t * WIDTH)
        output = load(memory, 0)
        target = load(memory, at + TARGET)
        wrong = misses(output, target)
        store(memory, at + OUTPUT, output + (output - output))  # an infinity becomes NaN
        store(memory, at + DIFFICULTY, load(memory, at + DIFFICULTY) + wrong)
        if error_limit < np.inf:
            # The misses are read one by one from register 0, which is free again.
            store(memory, 0, wrong)
            for i in range(WIDTH):
                loss += memory[np.uint64(at + WEIGHT + i)] * (1 if error_limit < 0 else memory[i])
                error_limit -= memory[i]
            continue
        if kind == SSE or kind == WMW:
            residual = where(output - output == 0.0, target - squash(output, 5), 2.0)
            wrong = residual * residual
        loss += total(wrong * load(memory, at + WEIGHT))
    if kind == WMW and error_limit == np.inf:
        ranked = ranking_loss(memory, tile, n_tiles, run.stride)
        # Rows of one class have no ranking, so the squared error decides.
        return ranked if ranked == ranked else loss
    return loss
