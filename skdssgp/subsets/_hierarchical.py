"""RSS-DSS: random blocks, and dynamic subsets within each (the paper's section 4.2)."""

import numpy as np
from numpy.typing import NDArray

from .._kernels.layout import Schedule
from ._blocks import StratifiedBlocks
from ._scheduled import ScheduledStrategy


class HierarchicalDSS(ScheduledStrategy):
    """Visit stratified blocks at random, and draw hard or long unseen rows from each.

    This is RSS-DSS. A block gets fewer subsets as its error falls. The defaults are the paper's.

    Parameters
    ----------
    subset_size : int, default=50
        Rows in a subset.
    block_size : int, default=1000
        Rows in a block.
    difficulty_weight : float, default=0.7
        The chance that a row is drawn for its difficulty and not for its age.
    max_blocks : int, default=1000
        Visits in a run. A small table gets at most one for each row, or 100 if that is more.
    max_subsets : int, default=100
        Subsets on the first visit to a block. Later visits get this times the block's last error.
        Under the log loss, a first visit gets a fifth of them, and no visit gets fewer.
    """

    def __init__(
        self,
        *,
        subset_size: int = 50,
        block_size: int = 1000,
        difficulty_weight: float = 0.7,
        max_blocks: int = 1000,
        max_subsets: int = 100,
    ) -> None:
        self.subset_size = subset_size
        self.block_size = block_size
        self.difficulty_weight = difficulty_weight
        self.max_blocks = max_blocks
        self.max_subsets = max_subsets

    def _schedule(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Schedule:
        self._check_hierarchy()
        return self._schedule_of(StratifiedBlocks(y, self.block_size, rng).classes, rng)
