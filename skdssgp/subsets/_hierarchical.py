"""RSS-DSS: random blocks, and dynamic subsets within each (the paper's section 4.2)."""

import numpy as np
from numpy.typing import NDArray

from .._kernels.layout import Schedule
from ._blocks import StratifiedBlocks
from ._priorities import Priorities, by_difficulty_and_age
from ._protocol import RowPool
from ._scheduled import ScheduledStrategy


class HierarchicalDSS(ScheduledStrategy):
    """Choose blocks of rows at random, and draw subsets of hard or long unseen rows from each.

    This is RSS-DSS (Curry, Lichodzijewski and Heywood, 2007). Each block has the class shares of
    the table, and gets fewer subsets as its error falls.

    Parameters
    ----------
    subset_size : int, default=None
        Rows in a subset. None means 1/32 of the :ref:`working set <working_set>`, from 128 to
        2,048, under the log loss, and 50 under the other fitnesses.
    block_size : int, default=None
        Rows in a block, if the table has that many. None means 16,384 under the log loss, and 1,000
        under the other fitnesses.
    difficulty_weight : float, default=0.7
        The chance that a row of a subset, or of a working set, is drawn for its difficulty and
        not for its age, which is how long it has not been drawn.
    max_blocks : int, default=1000
        Blocks in a run. A small table gets at most one for each row, or 100 if that is more.
    max_subsets : int, default=100
        Subsets on the first visit to a block. Later visits get this times the block's last error.
        Under the log loss, a first visit gets an eighth of them, and no visit gets fewer.
    """

    def __init__(
        self,
        *,
        subset_size: int | None = None,
        block_size: int | None = None,
        difficulty_weight: float = 0.7,
        max_blocks: int = 1000,
        max_subsets: int = 100,
    ) -> None:
        self.subset_size = subset_size
        self.block_size = block_size
        self.difficulty_weight = difficulty_weight
        self.max_blocks = max_blocks
        self.max_subsets = max_subsets

    def priorities(self, pool: RowPool) -> Priorities:
        return by_difficulty_and_age(pool, self.difficulty_weight)

    def _schedule(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Schedule:
        self._check_hierarchy()
        return self._schedule_of(StratifiedBlocks(y, self._block_size(), rng).classes, rng)
