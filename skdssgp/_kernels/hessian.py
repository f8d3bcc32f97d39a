"""The Hessian of a linear model's weights for each output, as `stepwise` wants it: swept.

Among the model's own terms a swept matrix has minus the inverse of their Hessian. Between them and
a candidate it has the candidate's regression on them, and among candidates what that leaves.
"""

from typing import NamedTuple

import numpy as np

from .blas import LOWER, PLAIN, TRANSPOSED, gemm, potrf, potri
from .compiler import entry, inner, vectorised
from .design import BATCH, LEVELS, Matrix, entries, is_dense
from .lanes import HALF, WIDTH, load_half, multiply_add, store
from .layout import Array

# The rows whose products are summed at a time; few enough to stay in the cache.
BLOCK_ROWS = 512
# The new terms that each term is multiplied with at a time, which fill the registers of AVX2.
PANEL = 3 * HALF
# The place of a row that has no Hessian.
UNUSED = BLOCK_ROWS
# The room for a term in a block. Entries fill it up, and a power of two would crowd the cache.
BLOCK_ROOM = BLOCK_ROWS + 2 * BATCH
# Added to the Hessian's diagonal, as a share of it, to cover the rounding of float32 sums.
DAMPING = 4e-6


class Block(NamedTuple):
    """Some ``rows`` that have ``hessians``. Each row of the design has one of the ``places`` here.

    The ``dense`` terms are by term and place. So are the ``weighted`` ones, which are the new terms
    times the Hessians, and the ``panel`` has those by place and term. A sparse term's entries are
    ``found`` at some places, with some ``factors``.
    """

    rows: Array
    hessians: Array
    places: Array
    dense: Array
    weighted: Array
    panel: Array
    found: Array
    factors: Array


class Sums(NamedTuple):
    """The ``products`` of each term and the panel so far.

    Each term has its row of those in ``slots``, where the dense ones come first. ``cursors`` count
    each sparse term's entries in the blocks so far.
    """

    products: Array
    slots: Array
    cursors: Array


@inner
def begin_block(hessians: Array, first: int, block: Block) -> tuple[int, int]:
    """Take rows from a first one on. Return their number and their end."""
    end, n_rows = first, 0
    while end < len(hessians) and n_rows < BLOCK_ROWS:
        place, hessian = np.uint64(n_rows), hessians[np.uint64(end)]
        block.rows[place], block.hessians[place] = end, hessian
        block.places[np.uint64(end)] = n_rows if hessian else UNUSED
        n_rows += hessian != 0
        end += 1
    return n_rows, end


@vectorised
def gather(values: Array, rows: Array, out: Array) -> None:
    """Put the values on some ascending rows in ``out``."""
    first = np.int64(rows[0])
    is_stretch = rows[len(rows) - 1] - first < len(rows)
    n_at_once = len(rows) - len(rows) % HALF if is_stretch else 0
    for i in range(0, n_at_once, HALF):
        store(out, i, load_half(values, first + i))
    for i in range(np.uint64(n_at_once), np.uint64(len(rows))):
        out[i] = values[rows[i]]


@vectorised
def transpose(weighted: Array, n_rows: int, panel: Array) -> None:
    """Copy the weighted terms into the panel, by a few rows that stay in the first cache."""
    for first in range(0, n_rows, HALF):
        for j in range(len(weighted)):
            for i in range(HALF):
                panel[np.uint64(first + i), j] = weighted[j, np.uint64(first + i)]


@inner
def find_entries(matrix: Matrix, t: int, end: int, cursor: int, block: Block) -> tuple[int, int]:
    """Find a sparse term's entries in the block. Return their number, and the next cursor."""
    (rows, values), n_found = entries(matrix, t), 0
    while cursor < len(rows) and rows[np.uint64(cursor)] < end:
        block.found[np.uint64(n_found)] = place = block.places[rows[np.uint64(cursor)]]
        block.factors[np.uint64(n_found)] = values[np.uint64(cursor)]
        n_found += place != UNUSED
        cursor += 1
    return n_found, cursor


@inner
def add_found(block: Block, n_found: int, width: int, products: Array) -> None:
    """Add to a term's ``products`` the rows of the panel that were found, times their factors."""
    first = load_half(products, 0)
    second = load_half(products, HALF)
    third = load_half(products, 2 * HALF)
    for i in range(n_found):
        at, factor = block.found[i] * PANEL, block.factors[i]
        first = multiply_add(load_half(block.panel, at), factor, first)
        if width > HALF:
            second = multiply_add(load_half(block.panel, at + HALF), factor, second)
        if width > 2 * HALF:
            third = multiply_add(load_half(block.panel, at + 2 * HALF), factor, third)
    store(products, 0, first)
    store(products, HALF, second)
    store(products, 2 * HALF, third)


@inner
def sum_products(
    matrix: Matrix, hessians: Array, new: int, n_terms: int, block: Block, sums: Sums
) -> None:
    """Sum the Hessian of each of the first terms, less its level, and those from ``new`` on."""
    (products, slots, cursors), width, n_dense = sums, n_terms - new, 0
    for t in range(n_terms):
        slots[t] = n_dense if is_dense(matrix, t) else n_terms - 1 - (t - n_dense)
        n_dense += is_dense(matrix, t)
        cursors[t] = 0
        for j in range(0, PANEL, HALF):
            store(products, (t, j), load_half(matrix.values, 0) * 0.0)
    end = 0
    while end < len(hessians):
        n_rows, end = begin_block(hessians, end, block)
        if not n_rows:
            break
        for t in range(n_terms):
            if is_dense(matrix, t):
                gather(entries(matrix, t)[1], block.rows[:n_rows], block.dense[slots[t]])
        for t in range(new, n_terms):
            own = source = block.weighted[t - new]
            if is_dense(matrix, t):
                source = block.dense[slots[t]]
            else:
                for i in range(0, n_rows, WIDTH):
                    store(own, i, matrix.table[LEVELS, t])
                for i in range(find_entries(matrix, t, end, cursors[t], block)[0]):
                    own[block.found[i]] += block.factors[i]
            for i in range(0, n_rows, HALF):
                store(own, i, load_half(source, i) * load_half(block.hessians, i))
        weighted = block.weighted[:width]
        gemm((TRANSPOSED, PLAIN, width, n_dense, n_rows, 1.0, weighted, block.dense, 1.0, products))
        transpose(weighted, n_rows if n_dense < n_terms else 0, block.panel)
        for t in range(n_terms):
            if not is_dense(matrix, t):
                n_found, cursors[t] = find_entries(matrix, t, end, cursors[t], block)
                add_found(block, n_found, width, products[slots[t]])


@entry
def append_terms(
    design: Matrix,
    hessians: Array,
    ridges: Array,
    n_old: int,
    swept: Array,
    unswept: Array,
    block: Block,
    sums: Sums,
) -> bool:
    """Extend ``swept`` from the first ``n_old`` terms to all. With no old ones, sweep them all.

    Each output has its own ``hessians``, and rows where they are zero cost little.
    ``unswept[t, j]`` gains the Hessian of terms ``t`` and ``n_old + j``, summed over the outputs.
    Returns whether the matrices were positive definite.
    """
    n_terms, n_new = len(ridges), len(ridges) - n_old
    for k in range(len(swept)):
        matrix = swept[k]
        for new in range(n_old, n_terms, PANEL):
            end = min(new + PANEL, n_terms)
            sum_products(design, hessians[k], new, end, block, sums)
            for j in range(new, end):
                for t in range(j + 1):
                    of_level = design.table[LEVELS, t] * sums.products[0, j - new]
                    product = sums.products[sums.slots[t], j - new] + of_level
                    matrix[j, t] = matrix[t, j] = product
                    unswept[t, j - n_old] += product
                matrix[j, j] += ridges[j] + DAMPING * matrix[j, j] + 1e-9
        if n_old:
            below, beside, corner = matrix[n_old:], matrix[:, n_old:], matrix[n_old:, n_old:]
            gemm((TRANSPOSED, PLAIN, n_new, n_old, n_old, -1.0, below, matrix, 0.0, beside))
            gemm((PLAIN, PLAIN, n_new, n_new, n_old, -1.0, beside, below, 1.0, corner))
        elif potrf((LOWER, n_terms, matrix)) or potri((LOWER, n_terms, matrix)):
            return False
        sign = 1.0 if n_old else -1.0
        for j in range(n_old, n_terms):
            for t in range(n_old if n_old else j + 1):
                matrix[j, t] = matrix[t, j] = sign * matrix[t, j]
    return True


@entry
def exclude_copies(unswept: Array, diagonal: Array, costs: Array) -> None:
    """Give a new term an infinite cost if its outputs are those of one that costs no more.

    Such a copy would gain only by dodging the ridge, and may differ on new rows. The end of the
    ``diagonal`` is filled from ``unswept``.
    """
    n_old = len(unswept) - unswept.shape[1]
    for j in range(n_old, len(unswept)):
        diagonal[j] = unswept[j, j - n_old]
        for t in range(j):
            product = unswept[t, j - n_old]
            if product * product > (1 - DAMPING) * diagonal[t] * diagonal[j]:
                if costs[t] <= costs[j]:
                    costs[j] = np.inf
                elif t >= n_old:
                    costs[t] = np.inf
