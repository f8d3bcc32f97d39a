"""Terms that are products of factors, each a gate, a hinge or the value of one variable.

A factor is one integer: from the lowest bit, its cut (8), its kind (3) and its variable. Row ``k``
of ``values`` is variable ``k``, and row ``k`` of ``cuts`` its thresholds in order.
"""

from typing import Any

import numpy as np

from .compiler import entry, inlined
from .lanes import WIDTH, absolute, largest, load, maximum, minimum, store, total, where
from .layout import Array

GATE_OVER, GATE_UNDER, HINGE_OVER, HINGE_UNDER, LINEAR = range(5)
KIND_SHIFT = 8
VARIABLE_SHIFT = 11
MAX_BINS = 1 << KIND_SHIFT
# The most instructions in a term, and so the most factors.
MAX_LENGTH = 9
# A term of fewer factors is filled up with this.
NO_FACTOR = -1
# Rows that all the terms run on in turn, so that their values stay in the cache.
_BLOCK_ROWS = 1024
_ONES = np.ones(WIDTH, np.float32)


@inlined
def kind_of(factor: int) -> int:
    return (factor >> KIND_SHIFT) & 7


@inlined
def term_tile(values: Array, cuts: Array, factors: Array, first: int) -> Any:
    """Return a term's outputs on the tile of rows from ``first`` on."""
    product = load(_ONES, 0)
    for factor in factors:
        if factor == NO_FACTOR:
            break
        k = factor >> VARIABLE_SHIFT
        kind = kind_of(factor)
        x = load(values, (k, first))
        cut = cuts[k, factor & (MAX_BINS - 1)]
        if kind == GATE_OVER:
            product = where(x > cut, product, 0.0)
        elif kind == GATE_UNDER:
            product = where(x > cut, 0.0, product)
        elif kind == LINEAR:
            product *= x
        else:
            product *= maximum(0.0, x - cut if kind == HINGE_OVER else cut - x)
    return product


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
        end = minimum(block + _BLOCK_ROWS, n_rows)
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
            sums += deviation
            squares += deviation * deviation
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
                kind = kind_of(factor)
                if size and kind == LINEAR:
                    extra = -1
                elif not length:
                    extra = needs_load[kind]
                length += 1 + size
        lengths[t] = length + extra
