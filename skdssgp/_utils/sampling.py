"""Drawing samples of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .memory import chunks
from .typing import Floats, Indices

# The rows of a large table from which a figure is estimated roughly.
SMALL_SAMPLE = 2**12
# The rows from which it is estimated to about one per cent.
MEDIUM_SAMPLE = 2**14


def subsample_indices(n_rows: int, size: int) -> Indices:
    """Return a fixed random sample of ``size`` distinct rows, or all rows, in order."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def row_keys(seed: tuple[int, ...], start: int, n_rows: int) -> Floats:
    """Return a random number under 1 for each row from ``start`` on, whichever batch it is in."""
    return np.random.Generator(np.random.PCG64(seed).advance(start)).random(n_rows)


def rows_by_rank(groups: NDArray[Any], group: int, ranks: Indices) -> Indices:
    """Return the rows with these ascending ranks within a group, found a chunk at a time."""
    rows = []
    n_passed = 0
    for chunk in chunks(len(groups), 1):
        members = np.flatnonzero(groups[chunk] == group)
        first, end = ranks.searchsorted([n_passed, n_passed + len(members)])
        rows.append(members[ranks[first:end] - n_passed] + chunk.start)
        n_passed += len(members)
    return np.concatenate(rows)
