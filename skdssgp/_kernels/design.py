"""The rows of a design matrix: standardising them, and moving them."""

import numpy as np

from .blas import swap
from .compiler import entry
from .lanes import WIDTH, load, store, total, where
from .layout import Array


@entry
def standardise(outputs: Array, shares: Array, design: Array, means: Array, scales: Array) -> None:
    """Fill a row of ``design`` with each row of outputs, less its mean and over its scale.

    The scale is the root mean square where the output is not zero, so that one ridge shrinks a rare
    gate and a common one alike. For an output that is never zero, it is the standard deviation.
    Both are under the ``shares``. An output that is constant or has overflowed becomes zero.
    """
    for t in range(len(outputs)):
        own = outputs[t]
        sums = squares = zeros = load(shares, 0) * 0.0
        for first in range(0, len(shares), WIDTH):
            output, share = load(own, first), load(shares, first)
            sums, zeros = sums + output * share, where(output == 0.0, zeros + share, zeros)
        mean, zero_share = total(sums), total(zeros)
        for first in range(0, len(shares), WIDTH):
            deviation = load(own, first) - mean
            squares = squares + deviation * deviation * load(shares, first)
        variance = total(squares)
        scale = np.sqrt((variance + mean * mean) / (1 - zero_share) if zero_share else variance)
        is_usable = 1e-10 * mean * mean + 1e-24 < variance and scale < 1e15
        means[t], scales[t] = (mean, scale) if is_usable else (0.0, 1.0)
        for first in range(0, len(shares), WIDTH):
            if is_usable:
                store(design[t], first, (load(own, first) - mean) * (1 / scale))
            else:
                store(design[t], first, 0.0)


@entry
def swap_rows(matrix: Array, places: Array) -> None:
    """Swap each row ``t`` with row ``places[t]``."""
    for t in range(len(places)):
        if places[t] != t:
            swap((matrix.shape[1], matrix[t], matrix[places[t]]))
