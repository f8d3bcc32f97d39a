"""Cutting the rows into blocks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Row numbers, in a type as narrow as the table allows.
Rows = NDArray[np.integer]


def class_rows(y: NDArray[np.bool_]) -> list[Rows]:
    """Return the negative rows and the positive ones, in the narrowest type that holds them."""
    everything: Any = np.arange(len(y), dtype=np.int32 if len(y) < 2**31 else np.int64)
    return [everything[~y], everything[y]]


def class_sizes(n_rows: int, minority_fraction: float) -> tuple[int, int]:
    """Return how many of some rows go to the rarer class and to the other. Each gets one."""
    n_rare = min(max(round(minority_fraction * n_rows), 1), n_rows - 1)
    return n_rare, n_rows - n_rare


def shuffled(rows: Rows, n_table_rows: int, rng: np.random.Generator) -> Rows:
    """Return the rows in random order. In a large table, short runs of neighbours stay together.

    Such a table may be on disk, where reading one row fetches a whole page. The rule depends on the
    size alone, so a memory map gives the same model as an array.
    """
    run = min(n_table_rows // 500_000, len(rows) // 10_000, 32)
    if run <= 1:
        return rng.permutation(rows)
    whole = len(rows) - len(rows) % run
    runs = rows[:whole].reshape(-1, run)[rng.permutation(whole // run)]
    return np.concatenate([runs.ravel(), rows[whole:]])


class EqualParts:
    """Rows cut into ``count`` parts whose sizes differ by at most one."""

    def __init__(self, rows: Rows, count: int) -> None:
        self.rows = rows
        self.count = count
        self.edges = np.arange(count + 1) * len(rows) // count

    def __getitem__(self, part: int) -> Rows:
        return self.rows[self.edges[part] : self.edges[part + 1]]


class StratifiedBlocks:
    """Shuffled blocks of at most about ``block_size`` rows, each with the table's class shares."""

    def __init__(self, y: NDArray[np.bool_], block_size: int, rng: np.random.Generator) -> None:
        classes = class_rows(y)
        self.count = min(math.ceil(len(y) / block_size), max(map(len, classes)))
        self.classes = [EqualParts(shuffled(rows, len(y), rng), self.count) for rows in classes]

    def __getitem__(self, block: int) -> Rows:
        return np.concatenate([parts[block] for parts in self.classes])


def visit_limit(max_blocks: int, n_rows: int) -> int:
    """Return the visits in a run. A small table gets fewer, since more would fit its noise."""
    return min(max_blocks, max(n_rows, 100))
