"""The design matrix, in which a term takes room and time only on the rows where it acts.

Most terms are products of gates and hinges, and have one value on all but a few rows.
"""

from typing import NamedTuple

import numpy as np

from .compiler import entry, inlined, inner, vectorised
from .factors import term_tile
from .intrinsics import lowest_bit
from .lanes import (
    BATCH,
    HALF,
    WIDTH,
    as_bits,
    count,
    load,
    load_batch,
    load_half,
    multiply_add,
    store,
    total,
    where,
)
from .layout import Array

# The rows of `Matrix.table`. The first three are `TermTraits`.
SIZES, RIDGE_FACTORS, SIGNS, MEANS, SCALES, LEVELS, STARTS, COUNTS = range(8)
# A term that acts on more of the rows is dense, since vector instructions then gain more.
_MAX_SPARSE_SHARE = 0.25


class Matrix(NamedTuple):
    """The standardised outputs of some terms, each of which has a column in the ``table``.

    A term is its level on every row, plus some ``values`` on as many ascending ``rows``. Those are
    a count of items from its start, filled up with zeros to a multiple of `BATCH`. A dense term has
    a value for every row, and lists none. The intercept is one, at start 0.
    """

    table: Array
    rows: Array
    values: Array


@inlined
def is_dense(matrix: Matrix, t: int) -> bool:
    """Return whether a term has a value for every row, as the intercept has."""
    return matrix.table[COUNTS, t] == matrix.table[COUNTS, 0]


@inlined
def entries(matrix: Matrix, t: int) -> tuple[Array, Array]:
    """Return a term's rows and values."""
    start = np.int64(matrix.table[STARTS, t])
    n = np.int64(matrix.table[COUNTS, t])
    return matrix.rows[start : start + n], matrix.values[start : start + n]


@inner
def commonest(outputs: Array) -> float:
    """Return the value that most of some spaced rows have, if any, by Boyer and Moore's vote."""
    value = outputs[0]
    lead = 0
    for k in range(WIDTH):
        output = outputs[k * (len(outputs) // WIDTH)]
        value = output if lead == 0 else value
        lead += 1 if output == value else -1
    return value


@vectorised
def list_other_rows(outputs: Array, usual: float, rows: Array) -> None:
    """Start ``rows`` with those whose output is not the usual one. It needs `BATCH` to spare."""
    n_listed = 0
    for first in range(0, len(outputs), WIDTH):
        is_usual = load(outputs, first) == usual
        bits = ~as_bits(is_usual)
        at = n_listed
        n_listed += WIDTH - count(is_usual)
        # Listing a few too many costs less than a branch for each.
        while at < n_listed:
            for _ in range(BATCH):
                rows[np.uint64(at)] = first + lowest_bit(bits)
                bits &= bits - 1
                at += 1


@inner
def store_term(outputs: Array, shares: Array, matrix: Matrix, t: int, start: int) -> int:
    """Make term ``t`` of some outputs, less their mean and over their scale. Return its count.

    The scale is the root mean square where the output is not zero, so that one ridge shrinks a rare
    gate and a common one alike. For an output that is never zero, it is the standard deviation.
    Both are under the ``shares``. An output that is constant or has overflowed becomes zero.
    """
    table = matrix.table
    n_rows = len(outputs)
    usual = commonest(outputs)
    n_stored = n_rows
    sums = squares = zeros = load_half(shares, 0) * 0.0
    for first in range(0, n_rows, HALF):
        output = load_half(outputs, first)
        share = load_half(shares, first)
        weighted = (output - usual) * share
        sums += weighted
        squares = multiply_add(weighted, output - usual, squares)
        zeros = where(output == 0.0, zeros + share, zeros)
        n_stored -= count(output == usual)
    excess = total(sums)
    zero_share = total(zeros)
    mean = usual + excess
    variance = total(squares) - excess * excess
    square = (variance + mean * mean) / (1 - zero_share) if zero_share else variance
    scale = np.sqrt(square)
    is_usable = 1e-10 * mean * mean + 1e-24 < variance and scale < 1e15
    if not is_usable:
        mean = 0.0
        excess = 0.0
        scale = 1.0
        n_stored = 0
    rows = matrix.rows[start:]
    values = matrix.values[start:]
    if n_stored > _MAX_SPARSE_SHARE * n_rows:
        excess = 0.0
        n_stored = n_rows
        for first in range(0, n_rows, WIDTH):
            store(values, first, (load(outputs, first) - mean) * (1 / scale))
    elif n_stored:
        list_other_rows(outputs, usual, rows)
        factor = np.float32(1 / scale)
        for i in range(n_stored):
            values[i] = (outputs[rows[i]] - usual) * factor
        while n_stored % BATCH:
            rows[n_stored] = n_rows - 1
            values[n_stored] = 0
            n_stored += 1
    table[MEANS, t] = mean
    table[SCALES, t] = scale
    table[LEVELS, t] = -excess / scale
    table[STARTS, t] = start
    table[COUNTS, t] = n_stored
    return n_stored


@entry
def store_products(
    values: Array, cuts: Array, terms: Array, shares: Array, matrix: Matrix, t: int, start: int
) -> int:
    """Store the outputs of `factors` as the terms from ``t`` on, while there is room from a start.

    Returns how many are stored.
    """
    # The end of the matrix's own room holds one term's raw outputs.
    outputs = matrix.values[len(matrix.values) - len(shares) :]
    for k in range(len(terms)):
        if start + 2 * len(shares) > len(matrix.values):
            return k
        for first in range(0, len(shares), WIDTH):
            store(outputs, first, term_tile(values, cuts, terms[k], first))
        start += store_term(outputs, shares, matrix, t + k, start)
    return len(terms)


@entry
def move_terms(old: Matrix, order: Array, new: Matrix) -> None:
    """Move some terms to the start of a matrix with the same table. Their starts must ascend."""
    start = 0
    for t in order:
        rows, values = entries(old, t)
        new.table[STARTS, t] = start
        for i in range(0, len(values), BATCH):
            store(new.values, start + i, load_batch(values, i))
        if not is_dense(old, t):
            for i in range(0, len(rows), BATCH):
                store(new.rows, start + i, load_batch(rows, i))
        start += len(values)
