"""The products of a design's terms with its new ones, summed over rows under their Hessians.

The new terms are written out for a block of rows, with the terms side by side in a panel. Each
entry of any term then adds a multiple of one row of the panel, so zeros cost nothing.
"""

from typing import NamedTuple

import numpy as np

from .compiler import entry, inner
from .design import LEVELS, Matrix, entries, is_dense
from .intrinsics import one_if
from .lanes import HALF, NARROW, load_half, load_narrow, minimum, multiply_add, store
from .layout import Array

# The rows whose products are summed at a time; few enough to stay in the cache.
BLOCK_ROWS = 512
# The new terms that each term is multiplied with at a time, which fill the registers of AVX2.
PANEL = 3 * HALF
# The place of a row that has no Hessian. Every array by place has room for it.
UNUSED = BLOCK_ROWS
# The dense terms that share each read of the panel.
N_TOGETHER = 6


class Block(NamedTuple):
    """Some ``rows`` that have ``hessians``. Each row of the design has one of the ``places`` here.

    The ``panel`` has the new terms times the Hessians by place and term, and ``levels`` their
    levels. A sparse term's entries are ``found`` at some places, with some ``factors``. ``cursors``
    count each sparse term's entries before the block, and ``dense`` lists the other terms.
    """

    rows: Array
    hessians: Array
    places: Array
    panel: Array
    levels: Array
    found: Array
    factors: Array
    cursors: Array
    dense: Array


@inner
def begin_block(hessians: Array, first: int, stop: int, block: Block) -> tuple[int, int]:
    """Take rows from a first one on, and before ``stop``. Return their number and their end."""
    end = first
    n_rows = 0
    while end < stop and n_rows < BLOCK_ROWS:
        place = np.uint64(n_rows)
        hessian = hessians[np.uint64(end)]
        block.rows[place] = end
        block.hessians[place] = hessian
        block.places[np.uint64(end)] = n_rows if hessian else UNUSED
        n_rows += one_if(hessian != 0)
        end += 1
    return n_rows, end


@inner
def count_before(rows: Array, first: int) -> int:
    """Return how many of some ascending rows are before a first one."""
    low = 0
    high = len(rows) if first else 0
    while low < high:
        middle = (low + high) // 2
        if rows[middle] < first:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def fill_panel(
    matrix: Matrix, new: int, width: int, dense: Array, n_rows: int, end: int, block: Block
) -> None:
    """Write out so many terms from ``new`` on, of which those listed are ``dense``."""
    panel = block.panel
    hessians = block.hessians
    # A few rows of the panel stay in the first cache while the dense terms take their turns.
    for first in range(0, n_rows, HALF):
        stretch = range(np.uint64(first), np.uint64(minimum(first + HALF, n_rows)))
        for i in stretch:
            for j in range(0, width, HALF):
                store(panel, np.int64(i) * PANEL + j, load_half(block.levels, j) * hessians[i])
        for t in dense:
            values = entries(matrix, t)[1]
            for i in stretch:
                panel[i, np.uint64(t - new)] = values[block.rows[i]] * hessians[i]
    for t in range(new, new + width):
        rows, values = entries(matrix, t)
        cursor = block.cursors[t]
        while cursor < len(rows) and rows[np.uint64(cursor)] < end:
            place = block.places[rows[np.uint64(cursor)]]
            panel[place, np.uint64(t - new)] += values[np.uint64(cursor)] * hessians[place]
            cursor += 1


@inner
def add_dense(matrix: Matrix, terms: Array, n_rows: int, block: Block, products: Array) -> None:
    """Add the products of `N_TOGETHER` dense terms. A term may be listed several times.

    The terms are spelt out, so that their six sums stay in the processor's registers.
    """
    a = terms[0]
    b = terms[1]
    c = terms[2]
    d = terms[3]
    e = terms[4]
    f = terms[5]
    of_a = entries(matrix, a)[1]
    of_b = entries(matrix, b)[1]
    of_c = entries(matrix, c)[1]
    of_d = entries(matrix, d)[1]
    of_e = entries(matrix, e)[1]
    of_f = entries(matrix, f)[1]
    for j in range(0, products.shape[1], NARROW):
        sum_a = load_narrow(products, (a, j))
        sum_b = load_narrow(products, (b, j))
        sum_c = load_narrow(products, (c, j))
        sum_d = load_narrow(products, (d, j))
        sum_e = load_narrow(products, (e, j))
        sum_f = load_narrow(products, (f, j))
        for i in range(n_rows):
            row = block.rows[i]
            weighted = load_narrow(block.panel, i * PANEL + j)
            sum_a = multiply_add(weighted, of_a[row], sum_a)
            sum_b = multiply_add(weighted, of_b[row], sum_b)
            sum_c = multiply_add(weighted, of_c[row], sum_c)
            sum_d = multiply_add(weighted, of_d[row], sum_d)
            sum_e = multiply_add(weighted, of_e[row], sum_e)
            sum_f = multiply_add(weighted, of_f[row], sum_f)
        store(products, (a, j), sum_a)
        store(products, (b, j), sum_b)
        store(products, (c, j), sum_c)
        store(products, (d, j), sum_d)
        store(products, (e, j), sum_e)
        store(products, (f, j), sum_f)


@inner
def add_sparse(matrix: Matrix, t: int, end: int, block: Block, products: Array) -> None:
    """Add the products of a sparse term, and move its cursor past the block."""
    rows, values = entries(matrix, t)
    cursor = block.cursors[t]
    n_found = 0
    while cursor < len(rows) and rows[np.uint64(cursor)] < end:
        place = block.places[rows[np.uint64(cursor)]]
        block.found[np.uint64(n_found)] = place
        block.factors[np.uint64(n_found)] = values[np.uint64(cursor)]
        n_found += one_if(place != UNUSED)
        cursor += 1
    block.cursors[t] = cursor
    width = len(products)
    first = second = third = load_half(block.levels, 0) * 0.0
    for i in range(n_found):
        at = block.found[i] * PANEL
        factor = block.factors[i]
        first = multiply_add(load_half(block.panel, at), factor, first)
        if width > HALF:
            second = multiply_add(load_half(block.panel, at + HALF), factor, second)
        if width > 2 * HALF:
            third = multiply_add(load_half(block.panel, at + 2 * HALF), factor, third)
    store(products, 0, load_half(products, 0) + first)
    if width > HALF:
        store(products, HALF, load_half(products, HALF) + second)
    if width > 2 * HALF:
        store(products, 2 * HALF, load_half(products, 2 * HALF) + third)


@entry
def sum_products(
    matrix: Matrix, hessians: Array, start: int, stop: int, n_old: int, block: Block, out: Array
) -> None:
    """Add to ``out[k, t, j]`` the Hessian of term ``t``, less its level, and term ``n_old + j``.

    That is for output ``k`` on the rows from ``start`` to ``stop``, and for ``t`` up to the other
    term. The last axis of ``out`` is filled up to a multiple of `HALF`.
    """
    n_terms = out.shape[1]
    dense = block.dense
    for new in range(n_old, n_terms, PANEL):
        width = minimum(PANEL, n_terms - new)
        n_dense = n_old_dense = 0
        for j in range(PANEL):
            block.levels[j] = matrix.table[LEVELS, new + j] if j < width else 0.0
        for t in range(new + width):
            dense[n_dense] = t
            n_dense += one_if(is_dense(matrix, t))
            n_old_dense = n_dense if t < new else n_old_dense
        # The last dense term is repeated, to fill the last group of `add_dense`.
        for i in range(N_TOGETHER):
            dense[n_dense + i] = dense[n_dense - 1]
        for k in range(len(out)):
            products = out[k, :, new - n_old : new - n_old + width]
            end = start
            for t in range(new + width):
                rows = entries(matrix, t)[0]
                block.cursors[t] = len(rows) if is_dense(matrix, t) else count_before(rows, start)
            while end < stop:
                n_rows, end = begin_block(hessians[k], end, stop, block)
                fill_panel(matrix, new, width, dense[n_old_dense:n_dense], n_rows, end, block)
                for i in range(0, n_dense, N_TOGETHER):
                    add_dense(matrix, dense[i:], n_rows, block, products)
                for t in range(new + width):
                    if not is_dense(matrix, t):
                        add_sparse(matrix, t, end, block, products[t])
