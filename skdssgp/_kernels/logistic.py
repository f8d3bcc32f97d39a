"""The passes of logistic regression over its rows, which fill whole tiles."""

import numpy as np

from .compiler import entry, inner
from .lanes import (
    NARROW,
    WIDTH,
    absolute,
    load,
    load_narrow,
    maximum,
    multiply_add,
    store,
    total,
    where,
)
from .layout import Array, Regression
from .operations import logarithm, squash

# The rows of a design that are worked on at a time, so that they stay in the cache.
CHUNK = 2048


@entry
def standardise(outputs: Array, shares: Array, moments: Array) -> None:
    """Centre each row of outputs, and divide it by its standard deviation under the ``shares``.

    A row of ``moments`` gets the mean, that deviation, and the share on which it was not zero.
    """
    for t in range(len(outputs)):
        own = outputs[t]
        sums = squares = support = load(shares, 0) * 0.0
        for first in range(0, len(shares), WIDTH):
            output, share = load(own, first), load(shares, first)
            sums, support = sums + output * share, where(output == 0.0, support, support + share)
        mean = total(sums)
        for first in range(0, len(shares), WIDTH):
            deviation = load(own, first) - mean
            squares = squares + deviation * deviation * load(shares, first)
        spread = np.sqrt(total(squares))
        moments[t, 0], moments[t, 1], moments[t, 2] = mean, spread, total(support)
        for first in range(0, len(shares), WIDTH):
            store(own, first, (load(own, first) - mean) * (1 / spread))


@entry
def penalised_loss(rows: Regression, design: Array, coefficients: Array, ridges: Array) -> float:
    """Return the log loss of ``offsets + coefficients @ design``, plus the ridge penalty."""
    logits, n_rows, penalty = rows.slopes, len(rows.y), 0.0
    for k in range(len(design)):
        own, earlier = design[k], logits if k else rows.offsets
        penalty += ridges[k] * coefficients[k] * coefficients[k] / 2
        for at in range(0, n_rows, WIDTH):
            store(logits, at, multiply_add(load(own, at), coefficients[k], load(earlier, at)))
    sums = load(rows.weights, 0) * 0.0
    for at in range(0, n_rows, WIDTH):
        logit, weight, target = load(logits, at), load(rows.weights, at), load(rows.y, at)
        signed = squash(logit, 7)
        loss = maximum(0.0, logit) - logit * target - logarithm(absolute(signed) * 0.5 + 0.5)
        sums = multiply_add(loss, weight, sums)
        store(rows.slopes, at, (signed * 0.5 + 0.5 - target) * weight)
        store(rows.curvatures, at, maximum(1.0 - signed * signed, 1e-6) * weight * 0.25)
    return total(sums) + penalty


@inner
def add_products(rows: Regression, design: Array, i: int, first: int, matrix: Array) -> None:
    """Add a chunk's part of rows ``i`` and ``i - 1`` of the Hessian, as far as the diagonal.

    Two rows by three give six sums for five loads. Indices below zero are taken as zero.
    """
    n_rows, h = min(CHUNK, len(rows.y) - first), max(i - 1, 0)
    upper, lower, zero = rows.work[0], rows.work[1], load_narrow(rows.weights, 0) * 0.0
    for at in range(0, n_rows, WIDTH):
        curvature = load(rows.curvatures, first + at)
        store(lower, at, load(design[i], first + at) * curvature)
        store(upper, at, load(design[h], first + at) * curvature)
    for j in range(i, -1, -3):
        a, b, c = design[j], design[max(j - 1, 0)], design[max(j - 2, 0)]
        la = lb = lc = ua = ub = uc = zero
        for at in range(0, n_rows, NARROW):
            low, up, row = load_narrow(lower, at), load_narrow(upper, at), first + at
            x, y, z = load_narrow(a, row), load_narrow(b, row), load_narrow(c, row)
            la, ua = multiply_add(low, x, la), multiply_add(up, x, ua)
            lb, ub = multiply_add(low, y, lb), multiply_add(up, y, ub)
            lc, uc = multiply_add(low, z, lc), multiply_add(up, z, uc)
        sums = total(la), total(lb), total(lc), total(ua), total(ub), total(uc)
        for back in range(min(j + 1, 3)):
            matrix[i, j - back] += sums[back]
            matrix[h, j - back] += sums[back + 3] * (i - h)


@entry
def quadratic_model(
    rows: Regression, design: Array, coefficients: Array, ridges: Array, matrix: Array
) -> None:
    """Fill a matrix of zeros with the expansion of `penalised_loss` about its latest pass.

    That is the Hessian, bordered on the right by minus the gradient at zero coefficients.
    """
    n, n_rows = len(design), len(rows.y)
    for first in range(0, n_rows, CHUNK):
        for i in range(n - 1, -1, -2):
            add_products(rows, design, i, first, matrix)
        for i in range(n):
            own, sums = design[i], load(rows.weights, 0) * 0.0
            for at in range(first, min(first + CHUNK, n_rows), WIDTH):
                sums = multiply_add(load(own, at), load(rows.slopes, at), sums)
            matrix[i, n] -= total(sums)
    for i in range(n):
        matrix[i, i] *= 1 + 1e-5  # covers the rounding of the sums
        for j in range(n):
            matrix[i, j] = matrix[max(i, j), min(i, j)]
            matrix[i, n] += matrix[i, j] * coefficients[j]
        matrix[i, i] += ridges[i]
