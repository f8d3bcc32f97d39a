"""Terms that are products of factors, each a gate, a hinge or the value of one variable.

A factor is one integer: from the lowest bit, its cut (8), its kind (3) and its variable. Row ``k``
of ``values`` is variable ``k``, and row ``k`` of ``cuts`` its thresholds in order.
"""

import numpy as np

from .compiler import entry
from .lanes import WIDTH, load, maximum, store, where
from .layout import Array

GATE_OVER, GATE_UNDER, HINGE_OVER, HINGE_UNDER, LINEAR = range(5)
KIND_SHIFT, VARIABLE_SHIFT = 8, 11
MAX_BINS = 1 << KIND_SHIFT


@entry
def find_bins(
    values: Array, cuts: Array, n_cuts: Array, bins: Array, levels: Array, scratch: Array
) -> None:
    """Give each value the number of cuts that it exceeds, and each such bin its mean in ``levels``.

    ``scratch`` has room for a tile and then for a count of each bin.
    """
    for k in range(len(values)):
        own, counts = values[k], scratch[WIDTH:]
        for b in range(MAX_BINS):
            counts[b] = levels[k, b] = 0
        for first in range(0, len(own), WIDTH):
            x = load(own, first)
            exceeded = load(own, first) * 0.0
            for cut in range(n_cuts[k]):
                exceeded = where(x > cuts[k, cut], exceeded + 1.0, exceeded)
            store(scratch, 0, exceeded)
            for i in range(WIDTH):
                bins[k, np.uint64(first + i)] = place = np.uint8(scratch[i])
                counts[place] += 1
                levels[k, place] += own[np.uint64(first + i)]
        for b in range(n_cuts[k] + 1):
            levels[k, b] = levels[k, b] / counts[b] if counts[b] else cuts[k, b - (b > 0)]


@entry
def term_outputs(values: Array, cuts: Array, terms: Array, outputs: Array) -> None:
    """Fill a row of ``outputs`` for each row of ``terms``, whose factors end at the first -1."""
    for t in range(len(terms)):
        out = outputs[t]
        for first in range(0, len(out), WIDTH):
            store(out, first, 1.0)
        for j in range(terms.shape[1]):
            factor = terms[t, j]
            if factor < 0:
                break
            k, kind = factor >> VARIABLE_SHIFT, (factor >> KIND_SHIFT) & 7
            own, c = values[k], cuts[k, factor & (MAX_BINS - 1)]
            for first in range(0, len(out), WIDTH):
                x, r = load(own, first), load(out, first)
                if kind == GATE_OVER:
                    r = where(x > c, r, 0.0)
                elif kind == GATE_UNDER:
                    r = where(x > c, 0.0, r)
                elif kind == LINEAR:
                    r = r * x
                else:
                    r = r * maximum(0.0, x - c if kind == HINGE_OVER else c - x)
                store(out, first, r)
