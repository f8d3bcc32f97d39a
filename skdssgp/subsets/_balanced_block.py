"""Balanced Block DSS: the paper's section 4.4, equations 1 to 8."""

import numpy as np
from numpy.typing import NDArray

from .._utils.validation import check_integer, check_number
from ._blocks import EqualParts, Rows, class_rows, shuffled, visit_limit
from ._hierarchical import check_hierarchy, subset_limit
from ._protocol import SubsetStrategy, Visit, Visits
from ._simple import batch_sizes

ALPHA = 0.1
BETA = 0.1
# Blocks that are chosen at once. Their ages count at once, and their outcomes after the last.
_BATCH = 5


class Partitions:
    """One class's partitions, with their ages, difficulties and errors."""

    def __init__(self, rows: Rows, size: int, difficulty_weight: float, tolerance: float) -> None:
        self.size, self.difficulty_weight, self.tolerance = size, difficulty_weight, tolerance
        self.shares = EqualParts(rows, max(round(len(rows) / size), 1))
        self.age = np.ones(self.shares.count)
        self.difficulty = np.ones(self.shares.count)
        self.error = [1.0] * self.shares.count
        self.visited = [False] * self.shares.count
        self.average_change = 1.0
        self.flat_gradients = 0

    def choose(self, rng: np.random.Generator) -> int:
        """Draw a partition by the paper's equation 1: by difficulty or by age, at random."""
        by_difficulty = rng.random() < self.difficulty_weight
        cumulative = np.add.accumulate(self.difficulty if by_difficulty else self.age)
        part = int(cumulative.searchsorted(rng.random() * cumulative[-1]))
        self.age += 1
        self.age[part] = 1
        return part

    def rows(self, part: int) -> Rows:
        """Return a partition's rows, repeated if they fill less than half of their place."""
        rows = self.shares[part]
        return np.resize(rows, self.size) if len(rows) < self.size // 2 else rows

    def record(self, part: int, difficulties: list[float], error: float) -> None:
        """Update a partition's difficulty and error after a visit (equations 2 to 4, 6 and 7)."""
        running = float(self.difficulty[part])  # equation 2
        for difficulty in difficulties:
            running = ALPHA * difficulty + (1 - ALPHA) * running  # equation 3
        self.difficulty[part] = max(running, 1e-9)  # equation 4, kept from reaching zero

        change = abs(error - self.error[part])  # equation 7
        average = BETA * change + (1 - BETA) * self.average_change  # equation 6
        # A first visit compares with an error that was never measured, so it shows no convergence.
        flat = self.visited[part] and abs(average - self.average_change) < self.tolerance
        self.flat_gradients = self.flat_gradients + 1 if flat else 0
        self.average_change, self.error[part], self.visited[part] = average, error, True

    @property
    def block_count(self) -> int:
        """The number of successive blocks on which the error has settled (equation 8)."""
        return max(self.flat_gradients - 1, 0)


class BalancedBlockDSS(SubsetStrategy):
    """Build each block from one partition of each class, chosen by difficulty and age.

    Subsets are drawn from the block as in :class:`HierarchicalDSS`. The run stops early when
    the errors of both classes have settled. The defaults are the paper's.

    Parameters
    ----------
    subset_size : int, default=50
        Rows in a subset.
    block_size : int, default=1000
        Rows in a block; at most those of the table.
    minority_fraction : float, default=0.375
        The share of a block that goes to the rarer class.
    difficulty_weight : float, default=0.7
        The weight of difficulty against age, for partitions and for rows.
    max_blocks : int, default=1000
        The most visits in a run. A small table gets at most one for each row, or 100 if that is
        more.
    max_subsets : int, default=100
        A visit gets this many subsets times the mean of its two partitions' last errors.
    tol : float, default=0.0025
        A class has settled when its average change in error moves by less than this. Zero turns
        early stopping off.
    n_iter_no_change : int, default=15
        Stop after this many successive blocks on which both classes have settled.
    """

    def __init__(
        self,
        *,
        subset_size: int = 50,
        block_size: int = 1000,
        minority_fraction: float = 0.375,
        difficulty_weight: float = 0.7,
        max_blocks: int = 1000,
        max_subsets: int = 100,
        tol: float = 0.0025,
        n_iter_no_change: int = 15,
    ) -> None:
        self.subset_size = subset_size
        self.block_size = block_size
        self.minority_fraction = minority_fraction
        self.difficulty_weight = difficulty_weight
        self.max_blocks = max_blocks
        self.max_subsets = max_subsets
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        check_hierarchy(self)
        check_number("minority_fraction", self.minority_fraction, 0, 1, strict=True)
        check_number("tol", self.tol, 0, 1)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        block_size = min(self.block_size, len(y))
        n_rare = min(max(round(self.minority_fraction * block_size), 1), block_size - 1)
        rare, common = (
            Partitions(shuffled(rows, len(y), rng), size, self.difficulty_weight, self.tol)
            for rows, size in zip(
                sorted(class_rows(y), key=len), (n_rare, block_size - n_rare), strict=True
            )
        )
        for n in batch_sizes(visit_limit(self.max_blocks, len(y)), _BATCH):
            chosen = [(rare.choose(rng), common.choose(rng)) for _ in range(n)]
            blocks = [(rare.rows(i), common.rows(j)) for i, j in chosen]
            outcomes = yield [
                Visit(
                    np.concatenate(block),
                    # Equation 5.
                    n_subsets=subset_limit(self.max_subsets, (rare.error[i] + common.error[j]) / 2),
                    subset_size=self.subset_size,
                    difficulty_weight=self.difficulty_weight,
                )
                for (i, j), block in zip(chosen, blocks, strict=True)
            ]
            for (i, j), (first, _), outcome in zip(chosen, blocks, outcomes, strict=True):
                is_rare = outcome.subset < len(first)
                for partitions, part, own, wrong in (
                    (rare, i, is_rare, outcome.wrong[: len(first)]),
                    (common, j, ~is_rare, outcome.wrong[len(first) :]),
                ):
                    error = np.count_nonzero(wrong) / len(wrong)
                    partitions.record(part, outcome.difficulty[own].tolist(), error)
                if min(rare.block_count, common.block_count) >= self.n_iter_no_change:
                    return
