"""Limited error fitness (the paper's section 2.2)."""

import numpy as np
from numpy.typing import NDArray

from .._utils.validation import check_integer, check_number
from ._protocol import SubsetStrategy, Visit, Visits
from ._simple import SUBSETS_PER_VISIT, batch_sizes


class LimitedErrorFitness(SubsetStrategy):
    """Run the rows in order, and give up on a program once it has made too many errors.

    The rows that it did not reach count as wrong, so poor programs cost little. When the best
    program stalls, the problem changes. If it reached the end, the limit tightens; if not, the
    limit loosens. Either way the first rows go to the back of the queue, except the earliest
    one that it missed. The count of errors replaces the estimator's ``fitness``.

    Parameters
    ----------
    block_size : int, default=1000
        How many rows at the front of the queue a program is run on.
    error_limit : int, default=50
        The errors allowed at first.
    adaptation : float, default=0.1
        The share by which the limit changes, and of the block that is replaced, on a stall.
    max_subsets : int, default=20000
        The length of a run, in steps of six tournaments.
    """

    def __init__(
        self,
        *,
        block_size: int = 1000,
        error_limit: int = 50,
        adaptation: float = 0.1,
        max_subsets: int = 20_000,
    ) -> None:
        self.block_size = block_size
        self.error_limit = error_limit
        self.adaptation = adaptation
        self.max_subsets = max_subsets

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        check_integer("block_size", self.block_size, 2)
        check_integer("error_limit", self.error_limit, 0)
        check_number("adaptation", self.adaptation, 0, 1, strict=True)
        check_integer("max_subsets", self.max_subsets, 1)
        queue = rng.permutation(len(y))
        size = min(self.block_size, len(y))
        front = 0
        limit = float(self.error_limit)
        best = np.inf
        for n_subsets in batch_sizes(self.max_subsets, SUBSETS_PER_VISIT):
            positions = (front + np.arange(size)) % len(y)
            n_allowed = round(limit)
            outcome = yield Visit(queue[positions], n_subsets=n_subsets, error_limit=n_allowed)
            missed = np.flatnonzero(outcome.wrong)
            finished = len(missed) <= n_allowed
            loss = len(missed) if finished else n_allowed + size - missed[n_allowed]
            if loss < best:
                best = loss
                continue
            best = np.inf
            factor = 1 - self.adaptation if finished else 1 + self.adaptation
            # One is added so that a limit of zero can grow.
            limit = max((limit + 1) * factor - 1, 0.0)
            front = (front + max(round(self.adaptation * size), 1)) % len(y)
            if len(missed):
                hard = positions[missed[0]]
                queue[front], queue[hard] = queue[hard], queue[front]
