"""What the log-loss fitness knows of the rows: the errors of the model that terms are added to."""

from typing import Any

import numpy as np

from .._model.operators import N_REGISTERS
from .compiler import inlined, inner
from .interpreter import execute
from .lanes import WIDTH, load, store, total, where
from .layout import DIFFICULTY, GRADIENT, LOG_LOSS, OFFSET, OUTPUT, TARGET, VARIANCE, WEIGHT, Array
from .operations import squash


@inlined
def on_residuals(run: Any, visit: Any) -> bool:
    """Return whether a visit has the log-loss fitness, which an error limit replaces."""
    return run.fitness == LOG_LOSS and visit.error_limit == np.inf


@inner
def run_model(memory: Array, tile: int, n_rows: int, run: Any, model: Array) -> None:
    """Store the model's logits, and as difficulty its probabilities of the wrong class."""
    for t in range((n_rows + WIDTH - 1) // WIDTH):
        at = tile + t * run.stride
        execute(memory, at, model, run.model_start, np.int64(N_REGISTERS))
        logit, target = load(memory, 0) + load(memory, at + OFFSET), load(memory, at + TARGET)
        store(memory, at + OUTPUT, logit)
        # The floor leaves every row a chance to be drawn.
        store(memory, at + DIFFICULTY, (target * 0.500001 - squash(logit, 5) * 0.5) * target)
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
