"""Balanced Block DSS: the paper's section 4.4, equations 1 to 8."""

import numpy as np
from numpy.typing import NDArray

from .._kernels.layout import Schedule
from .._utils.validation import check_integer, check_number
from ._blocks import EqualParts, class_rows, class_sizes, shuffled
from ._priorities import Priorities, by_difficulty_and_age, with_class_shares
from ._protocol import RowPool
from ._scheduled import ScheduledStrategy


class BalancedBlockDSS(ScheduledStrategy):
    """Draw subsets from blocks of rows in which the rarer class has a fixed share.

    Each class is cut into partitions. A block has one partition of each class, chosen for its
    difficulty or for how long it has not been seen. Subsets are drawn from the block as in
    :class:`HierarchicalDSS`. The search stops early when the errors of both classes have settled.

    Parameters
    ----------
    subset_size : int, default=None
        Rows in a subset. None means 1/32 of the :ref:`working set <working_set>`, from 128 to
        2,048, under the log loss, and 50 under the other fitnesses.
    block_size : int, default=None
        Rows in a block, if the table has that many. None means 16,384 under the log loss, and 1,000
        under the other fitnesses.
    minority_fraction : float, default=0.375
        The share of a block, and of a working set, that goes to the rarer class.
    difficulty_weight : float, default=0.7
        The weight of difficulty against age, for partitions and for rows.
    max_blocks : int, default=1000
        The most blocks in a run. A small table gets at most one for each row, or 100 if that is
        more.
    max_subsets : int, default=100
        A block gets this many subsets times the mean of its two partitions' last errors. Under the
        log loss, a new block gets an eighth of them, and no block gets fewer.
    tol : float, default=0.0025
        A class has settled when its average change in error moves by less than this. Zero turns
        early stopping off.
    n_iter_no_change : int, default=15
        Stop after this many successive blocks on which both classes have settled.
    """

    def __init__(
        self,
        *,
        subset_size: int | None = None,
        block_size: int | None = None,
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

    def priorities(self, pool: RowPool) -> Priorities:
        mixed = by_difficulty_and_age(pool, self.difficulty_weight)
        return with_class_shares(mixed, pool, self.minority_fraction)

    def _schedule(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Schedule:
        self._check_hierarchy()
        check_number("minority_fraction", self.minority_fraction, 0, 1, strict=True)
        check_number("tol", self.tol, 0, 1)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        block_size = min(self._block_size(), len(y))
        sizes = class_sizes(block_size, self.minority_fraction)
        classes = [
            EqualParts(shuffled(rows, len(y), rng), max(round(len(rows) / size), 1))
            for rows, size in zip(sorted(class_rows(y), key=len), sizes, strict=True)
        ]
        return self._schedule_of(
            classes, rng, sizes=sizes, tol=self.tol, patience=self.n_iter_no_change
        )
