"""The products of the design matrix: with weights, and with a number for each row.

For a few outputs, only a sparse term's own rows are read. Many share the cost of writing the terms
out in full, a block of rows at a time, which BLAS then multiplies.
"""

from typing import NamedTuple

import numpy as np

from .blas import PLAIN, TRANSPOSED, gemm
from .compiler import entry, inner
from .design import LEVELS, Matrix, entries, is_dense
from .lanes import WIDTH, load, minimum, multiply_add, store, total
from .layout import Array

# The rows that are written out at a time.
BLOCK_ROWS = 256
# The most outputs that are quicker one by one.
FEW_OUTPUTS = 12


class Scratch(NamedTuple):
    """Room for a ``block`` by term and row, and for ``factors`` by output and term, in float32.

    ``cursors`` count each sparse term's entries in the blocks so far.
    """

    block: Array
    factors: Array
    cursors: Array


# A few outputs need none.
NO_SCRATCH = Scratch(
    block=np.empty((0, 0), np.float32),
    factors=np.empty((0, 0), np.float32),
    cursors=np.empty(0, np.int64),
)


@inner
def write_out(matrix: Matrix, first_term: int, first: int, end: int, scratch: Scratch) -> None:
    """Fill the block with some rows of the terms. The blocks must come in order."""
    for t in range(first_term, len(scratch.cursors)):
        rows, values = entries(matrix, t)
        outputs = scratch.block[t]
        if is_dense(matrix, t):
            for at in range(first, end, WIDTH):
                store(outputs, at - first, load(values, at))
            continue
        for at in range(0, end - first, WIDTH):
            store(outputs, at, matrix.table[LEVELS, t])
        i = scratch.cursors[t] if first else 0
        while i < len(rows) and rows[np.uint64(i)] < end:
            outputs[np.uint64(rows[np.uint64(i)] - first)] += values[np.uint64(i)]
            i += 1
        scratch.cursors[t] = i


@inner
def weighted_sum(matrix: Matrix, weights: Array, sums: Array) -> None:
    """Fill ``sums`` with the terms times their weights."""
    level = 0.0
    for t in range(len(weights)):
        level += weights[t] * matrix.table[LEVELS, t]
    for first in range(0, len(sums), WIDTH):
        store(sums, first, level)
    for t in range(len(weights)):
        rows, values = entries(matrix, t)
        weight = np.float32(weights[t])
        if is_dense(matrix, t):
            for first in range(0, len(sums), WIDTH):
                store(sums, first, multiply_add(load(values, first), weight, load(sums, first)))
        else:
            for i in range(len(rows)):
                sums[rows[i]] += values[i] * weight


@inner
def weighted_sums(matrix: Matrix, weights: Array, sums: Array, scratch: Scratch) -> None:
    """Fill each row of ``sums`` with the terms times a row of ``weights``."""
    n_outputs, n_terms = weights.shape
    n_rows = sums.shape[1]
    if n_outputs <= FEW_OUTPUTS:
        for k in range(n_outputs):
            weighted_sum(matrix, weights[k], sums[k])
        return
    block, factors, _ = scratch
    for k in range(n_outputs):
        for t in range(n_terms):
            factors[k, t] = weights[k, t]
    for first in range(0, n_rows, BLOCK_ROWS):
        n = minimum(n_rows - first, BLOCK_ROWS)
        write_out(matrix, 0, first, first + n, scratch)
        gemm((PLAIN, PLAIN, n, n_outputs, n_terms, 1.0, block, factors, 0.0, sums[:, first:]))


@inner
def inner_product(matrix: Matrix, t: int, by_row: Array) -> float:
    """Return the product of a term, less its level, and a number for each row."""
    rows, values = entries(matrix, t)
    if is_dense(matrix, t):
        products = load(values, 0) * 0.0
        for first in range(0, len(by_row), WIDTH):
            products = multiply_add(load(values, first), load(by_row, first), products)
        return total(products)
    product = 0.0
    # In pairs, so that half as many additions wait for each other.
    for pair in range(len(rows) // 2):
        i = np.uint64(2 * pair)
        j = np.uint64(2 * pair + 1)
        product += values[i] * by_row[rows[i]] + values[j] * by_row[rows[j]]
    return product


@inner
def inner_products(
    matrix: Matrix, first_term: int, by_row: Array, products: Array, scratch: Scratch
) -> None:
    """Fill ``products[k, t]`` with that of ``by_row[k]`` and each term from a first one on."""
    n_outputs, n_terms = products.shape
    n_rows = by_row.shape[1]
    if n_outputs <= FEW_OUTPUTS:
        for k in range(n_outputs):
            whole = inner_product(matrix, 0, by_row[k])
            for t in range(first_term, n_terms):
                of_level = whole * matrix.table[LEVELS, t]
                products[k, t] = inner_product(matrix, t, by_row[k]) + of_level
        return
    block = scratch.block[first_term:]
    factors = scratch.factors
    n_new = n_terms - first_term
    for first in range(0, n_rows, BLOCK_ROWS):
        n = minimum(n_rows - first, BLOCK_ROWS)
        keep = 1.0 if first else 0.0
        write_out(matrix, first_term, first, first + n, scratch)
        gemm((TRANSPOSED, PLAIN, n_new, n_outputs, n, 1.0, block, by_row[:, first:], keep, factors))
    for k in range(n_outputs):
        for t in range(first_term, n_terms):
            products[k, t] = factors[k, t - first_term]


@entry
def multiply_terms(
    matrix: Matrix, first_term: int, by_row: Array, products: Array, scratch: Scratch
) -> None:
    """Run `inner_products`, for a caller in Python."""
    inner_products(matrix, first_term, by_row, products, scratch)
