"""Topology-based subset selection (the paper's section 2.3)."""

import numpy as np
from numpy.typing import NDArray

from .._kernels.topology import choose_weakly_linked, update_links
from .._utils.typing import Indices
from .._utils.validation import check_integer, check_number
from ._blocks import StratifiedBlocks, visit_limit
from ._protocol import SubsetStrategy, Visit, Visits


def weakly_linked(links: NDArray[np.float32], size: int, rng: np.random.Generator) -> Indices:
    """Return ``size`` rows, each in turn the one least linked to those already chosen."""
    chosen = np.empty(size, np.int64)
    tie_breakers = rng.random(len(links), np.float32) * np.float32(1e-3)
    choose_weakly_linked(links, tie_breakers, chosen)
    return chosen


class TopologySubset(SubsetStrategy):
    """Train on rows that the same programs do not solve together.

    The link between two rows of a subset grows by the chance that one program solves both, and
    all links decay. Each subset is made of weakly linked rows. The links are quadratic in the
    rows, so they are kept inside one block at a time.

    Parameters
    ----------
    subset_size : int, default=64
        Rows in a subset.
    block_size : int, default=256
        Rows in a block, at most 5000.
    decay : float, default=0.7
        The share of a link that is left after each subset.
    max_blocks : int, default=500
        Blocks in a run. A small table gets at most one for each row, or 100 if that is more.
    max_subsets : int, default=10
        Subsets drawn from each block.
    """

    def __init__(
        self,
        *,
        subset_size: int = 64,
        block_size: int = 256,
        decay: float = 0.7,
        max_blocks: int = 500,
        max_subsets: int = 10,
    ) -> None:
        self.subset_size = subset_size
        self.block_size = block_size
        self.decay = decay
        self.max_blocks = max_blocks
        self.max_subsets = max_subsets

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        check_integer("subset_size", self.subset_size, 1)
        check_integer("block_size", self.block_size, 2, 5000)
        check_number("decay", self.decay, 0, 1)
        check_integer("max_blocks", self.max_blocks, 1)
        check_integer("max_subsets", self.max_subsets, 1)
        blocks = StratifiedBlocks(y, self.block_size, rng)
        for block in rng.integers(blocks.count, size=visit_limit(self.max_blocks, len(y))):
            rows = blocks[block]
            links = np.zeros((len(rows), len(rows)), np.float32)
            for _ in range(self.max_subsets):
                chosen = weakly_linked(links, min(self.subset_size, len(rows)), rng)
                outcome = yield Visit(rows[chosen])
                solved = (1 - outcome.difficulty).astype(np.float32)
                update_links(links, float(self.decay), chosen, solved)
