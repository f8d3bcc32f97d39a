"""The Hessian of a linear model's weights for each output, as `stepwise` wants it: swept.

Among the model's own terms a swept matrix has minus the inverse of their Hessian. Between them and
a candidate it has the candidate's regression on them, and among candidates what that leaves.
"""

import numpy as np

from .blas import LOWER, PLAIN, TRANSPOSED, gemm, potrf, potri
from .compiler import entry
from .design import LEVELS
from .lanes import maximum
from .layout import Array

# Added to the Hessian's diagonal, as a share of it, to cover the rounding of float32 sums.
DAMPING = 4e-6


@entry
def append_terms(
    products: Array, table: Array, ridges: Array, n_old: int, swept: Array, unswept: Array
) -> bool:
    """Extend ``swept`` from the first ``n_old`` terms to all. With no old ones, sweep them all.

    The ``products`` are those of `sum_products`, for a design with this ``table``.
    ``unswept[t, j]`` gains the Hessian of terms ``t`` and ``n_old + j``, summed over the outputs.
    Returns whether the matrices were positive definite.
    """
    n_terms = len(ridges)
    n_new = n_terms - n_old
    for k in range(len(swept)):
        matrix = swept[k]
        for t in range(n_terms):
            for j in range(maximum(t - n_old, 0), n_new):
                product = products[k, t, j] + table[LEVELS, t] * products[k, 0, j]
                matrix[n_old + j, t] = matrix[t, n_old + j] = product
                unswept[t, j] += product
        for j in range(n_old, n_terms):
            matrix[j, j] += ridges[j] + DAMPING * matrix[j, j] + 1e-9
        if n_old:
            below = matrix[n_old:]
            beside = matrix[:, n_old:]
            corner = matrix[n_old:, n_old:]
            gemm((TRANSPOSED, PLAIN, n_new, n_old, n_old, -1.0, below, matrix, 0.0, beside))
            gemm((PLAIN, PLAIN, n_new, n_new, n_old, -1.0, beside, below, 1.0, corner))
        elif potrf((LOWER, n_terms, matrix)) or potri((LOWER, n_terms, matrix)):
            return False
        # Both branches have filled only one triangle, and LAPACK's inverse lacks its minus sign.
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
