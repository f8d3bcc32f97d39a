"""Fitting a program's constants by the method of Levenberg and Marquardt."""

import math
from typing import NamedTuple

import numpy as np

from .compiler import entry, inner
from .derivatives import Code, Tape, differentiate, link
from .lanes import NARROW, load_narrow, minimum, multiply_add, total
from .layout import Array

# The damping falls tenfold after each step that gains, and rises thirtyfold after one is undone.
_FIRST_DAMPING = 1e-6
_LEAST_DAMPING = 1e-14
# Past this damping, the fit gives up.
_MOST_DAMPING = 1e4


class Solver(NamedTuple):
    """Room for one fit. Of ``grams``, the first is at the best constants and the second at a trial.

    A Gram matrix is the lower triangle of the Jacobian times its transpose, so its last row is the
    gradient. ``is_exponent`` marks the constants that should move by about 1 at most.
    """

    grams: Array
    factor: Array
    step: Array
    best: Array
    is_exponent: Array


@inner
def _fill_gram(jacobian: Array, size: int, n_rows: int, gram: Array) -> None:
    for i in range(size + 1):
        for j in range(i + 1):
            sums = load_narrow(jacobian, (i, 0)) * load_narrow(jacobian, (j, 0))
            for first in range(NARROW, n_rows, NARROW):
                left = load_narrow(jacobian, (i, first))
                sums = multiply_add(left, load_narrow(jacobian, (j, first)), sums)
            gram[i, j] = total(sums)


@inner
def _solve(gram: Array, size: int, damping: float, solver: Solver) -> float:
    """Set the damped Gauss-Newton step by Cholesky's method, and return the gain it promises."""
    factor = solver.factor
    step = solver.step
    gain = 0.0
    for i in range(size + 1):
        for j in range(minimum(i + 1, size)):
            rest = gram[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest * factor[j, j]
                continue
            # An exponent in a small term has little effect, and would else take a huge step.
            rest += damping * gram[i, i] + solver.is_exponent[i] * gram[size, size] * damping**0.25
            factor[i, i] = 1 / math.sqrt(rest) if rest > 0 else 0.0
    for i in range(size - 1, -1, -1):
        rest = factor[size, i]
        gain += rest * rest
        for k in range(i + 1, size):
            rest -= factor[k, i] * step[k]
        step[i] = rest * factor[i, i]
    return gain


@entry
def fit_constants(
    code: Code,
    columns: Array,
    n_rows: int,
    tape: Tape,
    solver: Solver,
    max_steps: int,
    tolerance: float,
) -> tuple[float, int]:
    """Fit the constants in place; return the sum of squared errors, and the passes over the rows.

    It ends when a step promises less than the share ``tolerance`` of that sum. A step that fails
    may be followed by one more before it is undone, which takes a curved valley in long strides.
    With no steps, the tape is left with the Jacobian.
    """
    constants = code.constants
    places = code.places
    size = len(places)
    link(code, tape)
    loss = np.inf
    damping = _FIRST_DAMPING * 10
    is_trial = False
    n_passes = 0
    for p in range(size):
        solver.best[p] = constants[places[p]]
    while True:
        new_loss = differentiate(code, columns, n_rows, tape)
        n_passes += 1
        if not max_steps:
            return minimum(new_loss, np.inf), n_passes
        if new_loss < loss:
            loss = new_loss
            is_trial = False
            if damping > _LEAST_DAMPING:
                damping /= 10
            _fill_gram(tape.jacobian, size, n_rows, solver.grams[0])
            for p in range(size):
                solver.best[p] = constants[places[p]]
        elif not is_trial and new_loss < np.inf:
            is_trial = True
            _fill_gram(tape.jacobian, size, n_rows, solver.grams[1])
        else:
            is_trial = False
            damping *= 30
            for p in range(size):
                constants[places[p]] = solver.best[p]
        if n_passes > max_steps or damping > _MOST_DAMPING or loss == np.inf:
            break
        gain = _solve(solver.grams[1 if is_trial else 0], size, damping, solver)
        if not is_trial and not gain > tolerance * loss:
            break
        for p in range(size):
            constants[places[p]] += solver.step[p]
    for p in range(size):
        constants[places[p]] = solver.best[p]
    return loss, n_passes
