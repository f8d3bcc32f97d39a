"""Stepwise selection on a quadratic model of the loss, by the sweep operator.

For each output, ``matrices`` holds the Hessian, bordered on the right by minus the gradient at zero
weights. Sweeping a pivot moves that term in or out. After any sweeps, the border holds the best
weights of the active terms, and their block holds minus the inverse of their Hessian.
"""

import numpy as np

from .compiler import entry, inner
from .lanes import WIDTH, load, store, total, where
from .layout import Array


@inner
def sweep(matrix: Array, term: int, sign: float) -> None:
    """Sweep one pivot: with ``sign`` 1 to add the term, and -1 to remove it."""
    row, per_pivot = matrix[term], 1 / matrix[term, term]
    for i in range(len(matrix)):
        if i != term:
            own, factor = matrix[i], matrix[i, term] * per_pivot
            for j in range(len(row)):
                own[j] -= factor * row[j]
            own[term] = sign * factor
    for j in range(len(row)):
        row[j] *= sign * per_pivot
    row[term] = -per_pivot


@inner
def gain_of(matrices: Array, term: int) -> float:
    """Return how much lower the minimum is with the term than without it, over all outputs."""
    gain = 0.0
    for k in range(len(matrices)):
        gain += matrices[k, term, matrices.shape[1]] ** 2 / (2 * abs(matrices[k, term, term]))
    return gain


@entry
def select_terms(
    matrices: Array,
    active: Array,
    lengths: Array,
    costs: Array,
    signs: Array,
    n_added: int,
    min_gain: float,
    budget: int,
    n_steps: int,
) -> int:
    """Add up to ``n_added`` terms, and then remove those that do not pay or do not fit the budget.

    A term pays if its gain is above ``min_gain`` times its cost, and its weight is not against its
    sign, of which zero allows both. Term 0 always stays. After ``n_steps`` this
    returns how many terms may still be added, or -1 if it is done.
    """
    for _ in range(n_steps):
        chosen, best, size = 0, min_gain if n_added else np.inf, 0.0
        for term in range(1, len(active)):
            size += lengths[term] * active[term]
            if active[term] == (n_added == 0):
                value = gain_of(matrices, term) / costs[term]
                if signs[term] * matrices[0, term, len(active)] < 0:
                    value = -value
                if (value > best and lengths[term] <= budget) if n_added else not value >= best:
                    chosen, best = term, value
        if n_added:
            n_added = n_added - 1 if chosen else 0
        elif not chosen or (best > min_gain and size <= budget):
            return -1
        if chosen:
            for k in range(len(matrices)):
                sweep(matrices[k], chosen, -1.0 if active[chosen] else 1.0)
            active[chosen] = not active[chosen]
    return n_added


@entry
def standardise(outputs: Array, shares: Array, design: Array, means: Array, scales: Array) -> None:
    """Fill a row of ``design`` with each row of outputs, less its mean and over its scale.

    The scale is the root mean square where the output is not zero, so that one ridge shrinks a rare
    gate and a common one alike. For an output that is never zero, it is the standard deviation.
    Both are under the ``shares``. An output that is constant or has overflowed becomes zero.
    """
    for t in range(len(outputs)):
        own = outputs[t]
        sums = squares = zeros = load(shares, 0) * 0.0
        for first in range(0, len(shares), WIDTH):
            output, share = load(own, first), load(shares, first)
            sums, zeros = sums + output * share, where(output == 0.0, zeros + share, zeros)
        mean, zero_share = total(sums), total(zeros)
        for first in range(0, len(shares), WIDTH):
            deviation = load(own, first) - mean
            squares = squares + deviation * deviation * load(shares, first)
        variance = total(squares)
        scale = np.sqrt((variance + mean * mean) / (1 - zero_share) if zero_share else variance)
        is_usable = 1e-10 * mean * mean + 1e-24 < variance and scale < 1e15
        means[t], scales[t] = (mean, scale) if is_usable else (0.0, 1.0)
        for first in range(0, len(shares), WIDTH):
            if is_usable:
                store(design[t], first, (load(own, first) - mean) * (1 / scale))
            else:
                store(design[t], first, 0.0)
