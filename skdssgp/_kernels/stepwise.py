"""Stepwise selection on a quadratic model of the loss, by the sweep operator.

Sweeping a term moves it in or out of the model, and changes the whole swept matrix of `hessian` by
the outer product of one row, its pivot row. Selection reads only the diagonal and a few rows. So
the pivot rows are collected, and applied at the end as one matrix product to the terms that stay.
"""

import math
from typing import NamedTuple

import numpy as np

from .blas import PLAIN, TRANSPOSED, gemm, gemv
from .compiler import entry, inlined, vectorised
from .intrinsics import one_if
from .layout import Array


class Sweeps(NamedTuple):
    """The sweeps that are still to be applied to the ``matrices``.

    Output ``k``'s matrix stands for itself times ``outer(untouched, untouched)``, less the sum of
    ``signs[i] * outer(rows[i, k], rows[i, k])``, and has ``diagonals[k]``. A sign is 1 where a term
    was added and -1 where one was removed. ``factors`` is scratch for a number for each sweep.
    """

    matrices: Array
    diagonals: Array
    untouched: Array
    rows: Array
    signs: Array
    factors: Array


@vectorised
def sweep(sweeps: Sweeps, n_done: int, term: int, weights: Array) -> None:
    """Add the pivot row of one more sweep, and update the diagonals and the best ``weights``."""
    matrices, diagonals, untouched, rows, signs, factors = sweeps
    n_terms = len(untouched)
    for k in range(len(weights)):
        row = rows[n_done, k]
        diagonal = diagonals[k]
        of_output = weights[k]
        for t in range(n_terms):
            row[t] = matrices[k, term, t] * untouched[t]
        for i in range(n_done):
            factors[i] = signs[i] * rows[i, k, term]
            rows[i, k, term] = 0.0
        if n_done:
            gemv((PLAIN, n_terms, n_done, -1.0, rows[:, k], factors, untouched[term], row))
        ratio = of_output[term] / diagonal[term]
        scale = 1 / math.sqrt(abs(diagonal[term]))
        row[term] = -signs[n_done]
        of_output[term] = 0.0
        diagonal[term] = 0.0
        for t in range(n_terms):
            of_output[t] -= row[t] * ratio
            row[t] *= scale
            diagonal[t] -= signs[n_done] * row[t] * row[t]
    untouched[term] = 0.0


@vectorised
def measure_gains(diagonals: Array, weights: Array, active: Array, gains: Array) -> None:
    """Find how much lower the minimum is with each term than without it, over all outputs."""
    for k in range(len(weights)):
        for t in range(len(gains)):
            gain = weights[k, t] * weights[k, t] / diagonals[k, t] * (-0.5 if active[t] else 0.5)
            gains[t] = gain + (gains[t] if k else 0.0)


@inlined
def merit(gain: float, cost: float, sign: float, weight: float) -> float:
    """Return a term's gain over its cost, which is negative if its weight is against its sign."""
    return -abs(gain / cost) if sign * weight < 0 else gain / cost


@entry
def select_terms(
    sweeps: Sweeps,
    weights: Array,
    gradients: Array,
    n_old: int,
    lengths: Array,
    costs: Array,
    signs: Array,
    n_added: int,
    min_gain: float,
    budget: int,
    active: Array,
    gains: Array,
    places: Array,
) -> tuple[int, int, float]:
    """Add up to ``n_added`` terms, and then remove those that do not pay or do not fit the budget.

    A term pays if its gain is above ``min_gain`` times its cost, and its weight is not against its
    sign, of which zero allows both. Term 0 always stays. ``weights`` become the best ones, and
    ``places`` starts with the terms that stay, of which the last fill the gaps among the first.
    Returns their number, that of the sweeps, and the rise in the objective.
    """
    n_terms = len(active)
    n_sweeps = 0
    size = 0.0
    rise = 0.0
    for t in range(n_terms):
        active[t] = t < n_old
        sweeps.untouched[t] = 1.0
        size += lengths[t] if t < n_old else 0.0
    for k in range(len(weights)):
        matrix = sweeps.matrices[k]
        newton = gains  # scratch, until the gains are measured
        gemv((PLAIN, n_terms, n_old, 1.0, matrix, gradients[k], 0.0, newton))
        for t in range(n_terms):
            sweeps.diagonals[k, t] = matrix[t, t]
            weights[k, t] = newton[t] + (weights[k, t] if t < n_old else -gradients[k, t])
            rise += newton[t] * gradients[k, t] / 2 if t < n_old else 0.0
    while True:
        measure_gains(sweeps.diagonals, weights, active, gains)
        chosen = 0
        if n_added:
            best = min_gain
            for t in range(n_old, n_terms):
                if not active[t]:
                    value = merit(gains[t], costs[t], signs[t], weights[0, t])
                    if value > best and lengths[t] <= budget:
                        chosen = t
                        best = value
            if not chosen:
                n_added = 0
                continue
            n_added -= 1
        else:
            worst = np.inf
            for t in range(1, n_terms):
                if active[t]:
                    value = merit(gains[t], costs[t], signs[t], weights[0, t])
                    if not value >= worst:
                        chosen = t
                        worst = value
            if not chosen or (worst > min_gain and size <= budget):
                break
        sign = -1.0 if active[chosen] else 1.0
        sweeps.signs[n_sweeps] = sign
        rise -= sign * gains[chosen]
        size += sign * lengths[chosen]
        sweep(sweeps, n_sweeps, chosen, weights)
        active[chosen] = sign > 0
        n_sweeps += 1

    n_kept = 0
    last = n_terms - 1
    while n_kept <= last:
        if active[n_kept]:
            places[n_kept] = n_kept
            n_kept += 1
        else:
            places[n_kept] = last
            n_kept += one_if(active[last])
            last -= 1
    return n_kept, n_sweeps, rise


@entry
def apply_sweeps(sweeps: Sweeps, places: Array, scratch: Array, result: Array) -> None:
    """Start each matrix of ``result`` with the swept matrix of the terms at ``places``.

    ``scratch`` is two arrays by sweep and place.
    """
    matrices, _, untouched, rows, signs, _ = sweeps
    left = scratch[0]
    right = scratch[1]
    n_sweeps = len(left)
    n_kept = len(places)
    for k in range(len(result)):
        for i in range(n_kept):
            old = matrices[k, places[i]]
            new = result[k, i]
            share = untouched[places[i]]
            for j in range(n_kept):
                place = np.uint64(places[j])
                new[j] = old[place] * untouched[place] * share
        for i in range(n_sweeps):
            for j in range(n_kept):
                value = rows[i, k, np.uint64(places[j])]
                left[i, j] = value
                right[i, j] = value * signs[i]
        if n_sweeps:
            gemm((PLAIN, TRANSPOSED, n_kept, n_kept, n_sweeps, -1.0, left, right, 1.0, result[k]))
