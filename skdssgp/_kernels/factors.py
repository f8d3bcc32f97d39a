"""Terms that are products of factors, each a gate, a hinge or the value of one variable.

A factor is one integer: from the lowest bit, its cut (8), its kind (3) and its variable. Row ``k``
of ``values`` is variable ``k``, and row ``k`` of ``cuts`` its thresholds in order.
"""

from typing import Any

import numpy as np

from .compiler import entry, inlined
from .lanes import WIDTH, absolute, largest, load, maximum, store, total, where
from .layout import Array

GATE_OVER, GATE_UNDER, HINGE_OVER, HINGE_UNDER, LINEAR = range(5)
KIND_SHIFT, VARIABLE_SHIFT = 8, 11
MAX_BINS = 1 << KIND_SHIFT
# The most instructions in a term, and so the most factors. A term of fewer ends in `NO_FACTOR`.
MAX_LENGTH, NO_FACTOR = 9, -1
# Rows that all the terms run on in turn, so that their values stay in the cache.
_BLOCK_ROWS = 1024
_ONES = np.ones(WIDTH, np.float32)


@inlined
def term_tile(values: Array, cuts: Array, factors: Array, first: int) -> Any:
    """Return a term's outputs on the tile of rows from ``first`` on."""
    r = load(_ONES, 0)
    for factor in factors:
        if factor == NO_FACTOR:
            break
        k = factor >> VARIABLE_SHIFT
        kind = (factor >> KIND_SHIFT) & 7
        x = load(values, (k, first))
        c = cuts[k, factor & (MAX_BINS - 1)]
        if kind == GATE_OVER:
            r = where(x > c, r, 0.0)
        elif kind == GATE_UNDER:
            r = where(x > c, 0.0, r)
        elif kind == LINEAR:
            r = r * x
        else:
            r = r * maximum(0.0, x - c if kind == HINGE_OVER else c - x)
    return r


@entry
def term_outputs(values: Array, cuts: Array, terms: Array, outputs: Array) -> None:
    """Fill a row of ``outputs`` for each row of ``terms``."""
    for t in range(len(terms)):
        for first in range(0, outputs.shape[1], WIDTH):
            store(outputs, (t, first), term_tile(values, cuts, terms[t], first))


@entry
def add_terms(values: Array, cuts: Array, terms: Array, weights: Array, sums: Array) -> None:
    """Add to each row of ``sums`` the terms' outputs, times a row of ``weights``."""
    n_rows = sums.shape[1]
    for block in range(0, n_rows, _BLOCK_ROWS):
        end = block + _BLOCK_ROWS if n_rows - block > _BLOCK_ROWS else n_rows
        for t in range(len(terms)):
            for first in range(block, end, WIDTH):
                output = term_tile(values, cuts, terms[t], first)
                for k in range(len(sums)):
                    store(sums, (k, first), load(sums, (k, first)) + output * weights[k, t])


@entry
def term_spreads(values: Array, cuts: Array, terms: Array, spreads: Array) -> None:
    """Find the standard deviation of each term's outputs."""
    n_rows = values.shape[1]
    for t in range(len(terms)):
        # About the first tile's mean, so that a large mean cannot swamp the variance.
        centre = total(term_tile(values, cuts, terms[t], 0)) / WIDTH
        sums = squares = load(_ONES, 0) * 0.0
        for first in range(0, n_rows, WIDTH):
            deviation = term_tile(values, cuts, terms[t], first) - centre
            sums = sums + deviation
            squares = squares + deviation * deviation
        mean = total(sums) / n_rows
        spreads[t] = np.sqrt(abs(total(squares) / n_rows - mean * mean))


@entry
def term_peaks(values: Array, cuts: Array, terms: Array, n_rows: int, peaks: Array) -> None:
    """Find each term's largest absolute output on the first rows."""
    for t in range(len(terms)):
        peak = absolute(term_tile(values, cuts, terms[t], 0))
        for first in range(WIDTH, n_rows, WIDTH):
            peak = maximum(absolute(term_tile(values, cuts, terms[t], first)), peak)
        peaks[t] = largest(peak)


@entry
def term_lengths(terms: Array, sizes: Array, needs_load: Array, lengths: Array) -> None:
    """Count each term's instructions, given those of each variable that is a program.

    A program's own value comes first and needs no instruction of its own. Any other first factor
    has one more before it if its kind ``needs_load``.
    """
    for t in range(len(terms)):
        length = extra = 0
        for factor in terms[t]:
            if factor != NO_FACTOR:
                size = sizes[factor >> VARIABLE_SHIFT]
                kind = (factor >> KIND_SHIFT) & 7
                extra = -1 if size and kind == LINEAR else extra if length else needs_load[kind]
                length += 1 + size
        lengths[t] = length + extra
