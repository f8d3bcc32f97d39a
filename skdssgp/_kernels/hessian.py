"""The Hessian of a linear model's weights for each output, as `stepwise` wants it: swept.

Among the model's own terms a swept matrix has minus the inverse of their Hessian. Between them and
a candidate it has the candidate's regression on them, and among candidates what that leaves.
"""

from typing import NamedTuple

import numpy as np

from .blas import LOWER, PLAIN, TRANSPOSED, gemm, potrf, potri
from .compiler import entry, inlined, inner
from .lanes import NARROW, load_narrow, multiply_add, store
from .layout import Array

# The rows whose products are summed at a time; few enough to stay in the first cache.
BLOCK_ROWS = 256
# The terms that are multiplied with `NARROW` others at a time, which fills the registers of AVX2.
N_AT_ONCE = 6
# Added to the Hessian's diagonal, as a share of it, to cover the rounding of float32 sums.
DAMPING = 4e-6


class Scratch(NamedTuple):
    """Room for a block of rows: a zeroed ``panel`` of `NARROW` terms, and all terms ``packed``.

    ``sums`` are zeros by term and new term, with spare ones up to whole `N_AT_ONCE` and `NARROW`.
    """

    panel: Array
    packed: Array
    sums: Array


@inlined
def add_to(sums: Array, row: int, column: int, addend: Array) -> None:
    store(sums, (row, column), load_narrow(sums, (row, column)) + addend)


@inner
def add_products(
    design: Array, start: int, n_rows: int, panel: Array, n_terms: int, sums: Array, column: int
) -> None:
    """Add some rows of the first terms, times the ``panel``, to ``sums`` from a column on."""
    last = n_terms - 1
    for t in range(0, n_terms, N_AT_ONCE):
        t1, t2, t3 = min(t + 1, last), min(t + 2, last), min(t + 3, last)
        t4, t5 = min(t + 4, last), min(t + 5, last)
        s0 = s1 = s2 = s3 = s4 = s5 = load_narrow(panel, 0) * 0.0
        for i in range(n_rows):
            x, row = load_narrow(panel, i * NARROW), np.uint64(start + i)
            s0, s1 = multiply_add(x, design[t, row], s0), multiply_add(x, design[t1, row], s1)
            s2, s3 = multiply_add(x, design[t2, row], s2), multiply_add(x, design[t3, row], s3)
            s4, s5 = multiply_add(x, design[t4, row], s4), multiply_add(x, design[t5, row], s5)
        add_to(sums, t, column, s0)
        add_to(sums, t + 1, column, s1)
        add_to(sums, t + 2, column, s2)
        add_to(sums, t + 3, column, s3)
        add_to(sums, t + 4, column, s4)
        add_to(sums, t + 5, column, s5)


@inner
def sum_products(design: Array, rows: Array, hessians: Array, n_old: int, scratch: Scratch) -> None:
    """Add to ``sums[t, j]`` the Hessian of terms ``t`` and ``n_old + j``, up to the diagonal."""
    panel, packed, sums = scratch
    for first in range(0, len(rows), BLOCK_ROWS):
        block, source, start = rows[first : first + BLOCK_ROWS], design, first
        if len(rows) < design.shape[1]:
            # Scattered rows would be fetched from memory again for each panel.
            source, start = packed, 0
            for t in range(len(design)):
                for i in range(len(block)):
                    packed[t, i] = design[t, np.uint64(block[i])]
        for new in range(n_old, len(design), NARROW):
            end = min(new + NARROW, len(design))
            for t in range(new, end):
                for i in range(len(block)):
                    value = source[t, np.uint64(start + i)] * hessians[np.uint64(first + i)]
                    panel[np.uint64(i * NARROW + t - new)] = value
            add_products(source, start, len(block), panel, end, sums, new - n_old)


@entry
def append_terms(
    design: Array,
    rows: Array,
    hessians: Array,
    ridges: Array,
    n_old: int,
    swept: Array,
    unswept: Array,
    scratch: Scratch,
) -> bool:
    """Extend ``swept`` from the first ``n_old`` terms to all. With no old ones, sweep them all.

    Each output has its own ``rows``, all or fewer, and their ``hessians``. ``unswept[t, j]`` gains
    the Hessian of terms ``t`` and ``n_old + j``, summed over the outputs.
    Returns whether the matrices were positive definite.
    """
    n_terms, n_new, sums = len(design), len(design) - n_old, scratch.sums
    for k in range(len(swept)):
        matrix = swept[k]
        sum_products(design, rows[k], hessians[k], n_old, scratch)
        for j in range(n_old, n_terms):
            for t in range(j + 1):
                matrix[j, t] = matrix[t, j] = product = sums[t, j - n_old]
                unswept[t, j - n_old] += product
                sums[t, j - n_old] = 0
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
