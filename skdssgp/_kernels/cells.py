"""Sums of derivatives by cell, where a row may be shared between two neighbouring cells."""

import numpy as np

from .compiler import entry
from .layout import Array

GRADIENT, HESSIAN, COUPLING = range(3)


@entry
def sum_by_cell(
    cells: Array, shares: Array, gradients: Array, hessians: Array, sums: Array
) -> None:
    """Add to ``sums[cell]`` the gradient and Hessian of its value, and its coupling to the next.

    A row's score is its cell's value, moved by its share of the way towards the next cell's. So
    ``sums`` needs a spare last cell.
    """
    for row in range(len(cells)):
        cell, upper = np.uint64(cells[row]), np.float64(shares[row])
        above, lower = np.uint64(cells[row] + 1), 1 - upper
        gradient, hessian = gradients[row], hessians[row]
        sums[cell, GRADIENT] += gradient * lower
        sums[cell, HESSIAN] += hessian * lower * lower
        if upper:
            sums[cell, COUPLING] += hessian * lower * upper
            sums[above, GRADIENT] += gradient * upper
            sums[above, HESSIAN] += hessian * upper * upper
