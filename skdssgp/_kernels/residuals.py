"""What the log-loss fitness knows of the rows: the errors of the sum that terms are added to."""

from typing import Any

import numpy as np

from .compiler import inlined, inner
from .interpreter import execute
from .lanes import WIDTH, load, maximum, minimum, multiply_add, store, total, where
from .layout import (
    DIFFICULTY,
    GRADIENT,
    LOG_LOSS,
    OUTPUT,
    TARGET,
    VARIANCE,
    WEIGHT,
    Array,
    PackedSum,
)
from .losses import exp_less


@inlined
def on_residuals(run: Any, visit: Any) -> bool:
    """Return whether a visit has the log-loss fitness, which an error limit replaces."""
    return run.fitness == LOG_LOSS and visit.error_limit == np.inf


@inner
def run_model(memory: Array, tile: int, n_rows: int, run: Any, model: PackedSum) -> None:
    """Store as each row's difficulty how far its probability of the run's class is from the truth.

    Its output is that probability less a half.
    """
    genes, ends, weights, scores = model
    n_classes = weights.shape[1]
    for t in range((n_rows + WIDTH - 1) // WIDTH):
        at = tile + t * run.stride
        for k in range(n_classes):
            store(scores, k * WIDTH, weights[0, k])
        for p in range(1, len(ends)):
            execute(memory, at, genes[: ends[p]], ends[p - 1], run.model_registers)
            output = load(memory, 0)
            for k in range(n_classes):
                store(
                    scores, k * WIDTH, multiply_add(output, weights[p, k], load(scores, k * WIDTH))
                )
        highest = load(scores, 0)
        for k in range(1, n_classes):
            highest = maximum(highest, load(scores, k * WIDTH))
        all_odds = highest * 0.0
        for k in range(n_classes):
            store(scores, k * WIDTH, exp_less(load(scores, k * WIDTH) - highest, 0.0))
            all_odds = all_odds + load(scores, k * WIDTH)
        # Where a term overflows, the minimum puts 1 in place of NaN.
        margin = minimum(load(scores, run.class_index * WIDTH) / all_odds, 1.0) - 0.5
        target = load(memory, at + TARGET)
        store(memory, at + OUTPUT, margin)
        # The floor leaves every row a chance to be drawn.
        store(memory, at + DIFFICULTY, (target * 0.500001 - margin) * target)
    run.row_evaluations += n_rows


@inner
def weigh_residuals(
    memory: Array, tile: int, n_rows: int, stride: int, base: float, slope: float
) -> None:
    """Store the rows' weighted residuals, which sum to zero, and their shares of the variance.

    A row's chance of being drawn was in proportion to ``base + slope * difficulty``, and its weight
    is divided by that.
    """
    end = tile + (n_rows + WIDTH - 1) // WIDTH * stride
    residuals = variances = load(memory, tile + WEIGHT) * 0.0
    for at in range(tile, end, stride):
        difficulty = load(memory, at + DIFFICULTY)
        weight = load(memory, at + WEIGHT)
        weight = where(difficulty > 0.0, weight / (difficulty * slope + base), 0.0)
        residual = weight * difficulty * load(memory, at + TARGET)
        # The mean of the Hessian and the squared gradient, which stays large for a bad miss.
        variance = weight * difficulty
        store(memory, at + GRADIENT, residual)
        store(memory, at + VARIANCE, variance)
        residuals, variances = residuals + residual, variances + variance
    residual_sum, per_variance = total(residuals), 1.0 / (total(variances) + 1e-30)
    for at in range(tile, end, stride):
        share = load(memory, at + VARIANCE) * per_variance
        store(memory, at + VARIANCE, share)
        store(memory, at + GRADIENT, load(memory, at + GRADIENT) - share * residual_sum)
