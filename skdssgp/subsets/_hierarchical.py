"""RSS-DSS: random blocks, and dynamic subsets within each (the paper's section 4.2)."""

import math

import numpy as np
from numpy.typing import NDArray

from .._utils.validation import check_integer, check_number
from ._blocks import StratifiedBlocks, visit_limit
from ._protocol import SubsetStrategy, Visit, Visits

_BATCH = 8


def subset_limit(max_subsets: int, error: float) -> int:
    """Return how many subsets to draw from a block, given its error on the previous visit."""
    return max(math.ceil(max_subsets * error - 1e-9), 1)


class HierarchicalDSS(SubsetStrategy):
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

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        check_hierarchy(self)
        blocks = StratifiedBlocks(y, self.block_size, rng)
        errors = [1.0] * blocks.count
        n_left = visit_limit(self.max_blocks, len(y))
        chosen = int(rng.integers(blocks.count))
        while n_left:
            # A batch ends before a block repeats, since a visit needs that block's last error.
            batch: list[int] = []
            while chosen not in batch and len(batch) < min(_BATCH, n_left):
                batch.append(chosen)
                chosen = int(rng.random() * blocks.count)
            outcomes = yield [
                Visit(
                    blocks[block],
                    n_subsets=subset_limit(self.max_subsets, errors[block]),
                    subset_size=self.subset_size,
                    difficulty_weight=self.difficulty_weight,
                )
                for block in batch
            ]
            for block, outcome in zip(batch, outcomes, strict=True):
                errors[block] = outcome.error
            n_left -= len(batch)


def check_hierarchy(strategy: SubsetStrategy) -> None:
    """Check the parameters that both hierarchical strategies have."""
    check_integer("subset_size", strategy.subset_size, 1)
    check_integer("block_size", strategy.block_size, 2)
    check_number("difficulty_weight", strategy.difficulty_weight, 0, 1)
    check_integer("max_blocks", strategy.max_blocks, 1)
    check_integer("max_subsets", strategy.max_subsets, 1)
