"""The passes of logistic regression over its rows, which fill whole tiles."""

import numpy as np

from .compiler import entry
from .lanes import WIDTH, absolute, load, maximum, multiply_add, square_root, store, total, where
from .layout import Array
from .operations import logarithm, squash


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
def log_loss_pass(
    design: Array,
    coefficients: Array,
    offsets: Array,
    y: Array,
    weights: Array,
    gradient: Array,
    scratch: Array,
) -> float:
    """Return the weighted log loss of ``offsets + coefficients @ design``, and fill its gradient.

    Row 0 of ``scratch`` is left with the root of each row's weighted Hessian.
    """
    roots, work, n_rows = scratch[0], scratch[1], len(y)
    for k in range(len(design)):
        own, earlier = design[k], work if k else offsets
        for at in range(0, n_rows, WIDTH):
            store(work, at, multiply_add(load(own, at), coefficients[k], load(earlier, at)))
    sums = load(weights, 0) * 0.0
    for at in range(0, n_rows, WIDTH):
        logit, weight, target = load(work, at), load(weights, at), load(y, at)
        signed = squash(logit, 7)
        loss = maximum(0.0, logit) - logit * target - logarithm(absolute(signed) * 0.5 + 0.5)
        sums = multiply_add(loss, weight, sums)
        store(work, at, (signed * 0.5 + 0.5 - target) * weight)
        store(roots, at, square_root(maximum(1.0 - signed * signed, 1e-6) * weight) * 0.5)
    loss_sum = total(sums)
    for k in range(len(design)):
        own, sums = design[k], load(weights, 0) * 0.0
        for at in range(0, n_rows, WIDTH):
            sums = multiply_add(load(own, at), load(work, at), sums)
        gradient[k] = total(sums)
    return loss_sum
