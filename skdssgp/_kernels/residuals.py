"""What the log-loss fitness knows of the rows: the errors of the sum that terms are added to."""

from typing import Any

import numpy as np

from .compiler import inlined, inner
from .lanes import WIDTH, count_tiles, load, store, total, where
from .layout import DIFFICULTY, GRADIENT, LOG_LOSS, OUTPUT, ROW, TARGET, VARIANCE, WEIGHT, Array


@inlined
def on_residuals(run: Any, visit: Any) -> bool:
    """Return whether a visit has the log-loss fitness, which an error limit replaces."""
    return run.fitness == LOG_LOSS and visit.error_limit == np.inf


@inner
def read_errors(memory: Array, tile: int, n_rows: int, stride: int, probabilities: Array) -> None:
    """Store as each row's difficulty how far its probability is from the truth.

    Its output is that probability less a half.
    """
    for first in range(0, n_rows, WIDTH):
        at = tile + first // WIDTH * stride
        for i in range(at, at + WIDTH):
            row = np.uint64(memory[np.uint64(i + ROW)])
            memory[np.uint64(i + OUTPUT)] = probabilities[row] - np.float32(0.5)
        margin = load(memory, at + OUTPUT)
        target = load(memory, at + TARGET)
        # The floor leaves every row a chance to be drawn.
        store(memory, at + DIFFICULTY, (target * 0.500001 - margin) * target)


@inner
def weigh_residuals(
    memory: Array, tile: int, n_rows: int, stride: int, base: float, slope: float
) -> None:
    """Store the rows' weighted residuals, which sum to zero, and their shares of the variance.

    A row's chance of being drawn was in proportion to ``base + slope * weight * difficulty``, and
    its weight is divided by that.
    """
    end = tile + count_tiles(n_rows) * stride
    residuals = variances = load(memory, tile + WEIGHT) * 0.0
    for at in range(tile, end, stride):
        difficulty = load(memory, at + DIFFICULTY)
        weight = load(memory, at + WEIGHT)
        weight = where(weight > 0.0, weight / (weight * difficulty * slope + base), 0.0)
        residual = weight * difficulty * load(memory, at + TARGET)
        # The mean of the Hessian and the squared gradient, which stays large for a bad miss.
        variance = weight * difficulty
        store(memory, at + GRADIENT, residual)
        store(memory, at + VARIANCE, variance)
        residuals += residual
        variances += variance
    residual_sum = total(residuals)
    per_variance = 1.0 / (total(variances) + 1e-30)
    for at in range(tile, end, stride):
        share = load(memory, at + VARIANCE) * per_variance
        store(memory, at + VARIANCE, share)
        store(memory, at + GRADIENT, load(memory, at + GRADIENT) - share * residual_sum)
