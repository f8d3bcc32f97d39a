"""Sums of derivatives over rows: by cell of a grid, by rare level, and by term."""

import numpy as np

from .compiler import entry
from .intrinsics import one_if
from .lanes import NARROW, load_narrow, minimum, multiply_add, total
from .layout import Array, FlatCells, record

# The sums that `sum_by_cell` keeps for each cell.
GRADIENT, HESSIAN, COUPLING = range(3)
# A column's levels run from `first` to before `end`, and the last is for missing cells. The others
# are the codes of categories from -1 on, or the numbers under `low` and those over `high`.
LEVELS = record(first="i8", end="i8", is_categorical="i8", low="f8", high="f8")
# The rows whose cells are read column by column, so that a matrix in either order stays in cache.
_BLOCK_ROWS = 256


@entry
def sum_by_cell(
    cells: Array, shares: Array, gradients: Array, hessians: Array, sums: Array
) -> None:
    """Add to ``sums[cell]`` the gradient and Hessian of its value, and its coupling to the next.

    A row's score is its cell's value, moved by its share of the way towards the next cell's. So
    ``sums`` needs a spare last cell.
    """
    for row in range(len(cells)):
        cell = np.uint64(cells[row])
        upper = np.float64(shares[row])
        above = np.uint64(cells[row] + 1)
        lower = 1 - upper
        gradient = gradients[row]
        hessian = hessians[row]
        sums[cell, GRADIENT] += gradient * lower
        sums[cell, HESSIAN] += hessian * lower * lower
        if upper:
            sums[cell, COUPLING] += hessian * lower * upper
            sums[above, GRADIENT] += gradient * upper
            sums[above, HESSIAN] += hessian * upper * upper


@entry
def fit_curves(
    sums: Array, prior: Array, ridge: float, judged: Array, values: Array, pivots: Array
) -> float:
    """Fill ``values`` with each curve's minimum under its ``sums`` plus a ridge times the prior.

    The arrays are by curve and knot, and the Hessians tridiagonal, which Thomas's algorithm solves.
    Returns how much the values change the loss by the ``judged`` sums. ``pivots`` is scratch.
    """
    change = 0.0
    n_knots = len(prior)
    for c in range(len(values)):
        pivot = 1.0
        coupling = 0.0
        pull = 0.0
        for k in range(n_knots):
            ratio = coupling / pivot
            pivot = sums[c, k, HESSIAN] + ridge * prior[k, HESSIAN] - ratio * coupling
            pull = -sums[c, k, GRADIENT] - ratio * pull
            coupling = sums[c, k, COUPLING] + ridge * prior[k, COUPLING]
            values[c, k] = pull / pivot
            pivots[k] = coupling / pivot
        later = 0.0
        for k in range(n_knots - 1, -1, -1):
            value = values[c, k] - pivots[k] * later
            values[c, k] = value
            bend = judged[c, k, HESSIAN] * value / 2 + judged[c, k, COUPLING] * later
            change += (judged[c, k, GRADIENT] + bend) * value
            later = value
    return change


@entry
def find_rare_cells(
    cells: FlatCells, columns: Array, is_rare: Array, rows: Array, levels: Array
) -> int:
    """Fill in the row and the level of each rare cell, and count them. ``columns`` are `LEVELS`.

    The outputs need one spare place.
    """
    n_found = 0
    n_rows = len(cells.row_offsets)
    for block in range(0, n_rows, _BLOCK_ROWS):
        end = minimum(block + _BLOCK_ROWS, n_rows)
        for k in range(len(columns)):
            column = columns[k]
            offset = cells.column_offsets[k]
            low, high = column.low, column.high
            for row in range(np.uint64(block), np.uint64(end)):
                at = np.uint64(cells.row_offsets[row] + offset)
                cell = np.float64(cells.float32[at]) if len(cells.float32) else cells.float64[at]
                if not ((low <= cell) & (cell <= high)):
                    place = np.int64(cell) + 1 if column.is_categorical else one_if(cell > high)
                    level = column.first + place if cell == cell else column.end - 1
                    rows[n_found] = row
                    levels[n_found] = level
                    n_found += one_if(is_rare[np.uint64(level)])
    return n_found


@entry
def sum_by_term(outputs: Array, gradients: Array, hessians: Array, sums: Array) -> None:
    """Add the sums of ``g o``, ``h o`` and ``h o o`` to ``sums``, by output and term ``o``."""
    for t in range(len(outputs)):
        for k in range(len(gradients)):
            slope = mean = square = load_narrow(outputs, (t, 0)) * 0.0
            for at in range(0, outputs.shape[1], NARROW):
                output = load_narrow(outputs, (t, at))
                weighted = output * load_narrow(hessians, (k, at))
                slope = multiply_add(output, load_narrow(gradients, (k, at)), slope)
                mean += weighted
                square = multiply_add(weighted, output, square)
            sums[0, k, t] += total(slope)
            sums[1, k, t] += total(mean)
            sums[2, k, t] += total(square)
