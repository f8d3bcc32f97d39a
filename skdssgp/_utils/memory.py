"""The memory budget: how many cells a temporary copy of rows may hold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The budget, which is 128 MB in float64. Callers ask for a share or a multiple of it.
MAX_CELLS = 2**24
# The share of the budget that stays in the processor's cache from one step to the next.
IN_CACHE = 1 / 64


def rows_in_budget(n_columns: int, share: float) -> int:
    """Return how many rows of ``n_columns`` cells fit in a ``share`` of the budget."""
    return int(share * MAX_CELLS) // max(n_columns, 1)


def chunks(n_rows: int, n_columns: int, share: float = 1 / 8) -> Iterator[slice]:
    """Yield consecutive slices of rows, short enough to copy at once and for Ctrl-C to be seen."""
    # A multiple of 1024 is a whole number of the kernels' tiles. With a length that is a large
    # power of two, the columns of a copy would push each other out of the cache.
    size = 1024 * min(max(rows_in_budget(n_columns, share) // 1024, 1), 31)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def aligned_empty(size: int, dtype: type[np.floating]) -> NDArray[Any]:
    """Return an array that starts on a cache line, where vector loads are twice as quick."""
    spare = np.empty(size + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size]


def aligned_zeros(size: int, dtype: type[np.floating]) -> NDArray[Any]:
    """Return zeros that start on a cache line."""
    zeros = aligned_empty(size, dtype)
    zeros.fill(0)
    return zeros
