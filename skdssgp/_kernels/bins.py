"""Sorting values into bins, by comparing each with many edges at once."""

import numpy as np

from .compiler import entry
from .lanes import NARROW, count, load_narrow
from .layout import Array

# The edges of each variable in `sum_in_bins`, which compares them in two vectors.
N_EDGES = 2 * NARROW


@entry
def find_bins(
    values: Array, cuts: Array, coarse: Array, bins: Array, counts: Array, sums: Array
) -> None:
    """Give each value the number of cuts that it exceeds, and add it to that bin's count and sum.

    A row of ``cuts`` ends in infinities, and ``coarse`` has the last of each `NARROW` of them.
    """
    for k in range(len(values)):
        for i in range(values.shape[1]):
            x = values[k, i]
            first = NARROW * count(x > load_narrow(coarse, (k, 0)))
            place = np.uint64(first + count(x > load_narrow(cuts, (k, first))))
            bins[k, i] = place
            counts[k, place] += 1
            sums[k, place] += x


@entry
def sum_in_bins(values: Array, edges: Array, addends: Array, sums: Array) -> None:
    """Add ``addends[i]`` to ``sums[k, b]``, where ``values[k, i]`` exceeds ``b`` of its edges."""
    for k in range(len(values)):
        low = load_narrow(edges, (k, 0))
        high = load_narrow(edges, (k, NARROW))
        for i in range(values.shape[1]):
            place = np.uint64(count(values[k, i] > low) + count(values[k, i] > high))
            for j in range(addends.shape[1]):
                sums[k, place, j] += addends[i, j]
