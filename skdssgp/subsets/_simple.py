"""Strategies that take no notice of how the programs are doing."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from .._utils.validation import check_integer, check_number
from ._blocks import Rows, class_rows, class_sizes
from ._priorities import Priorities, with_class_shares
from ._protocol import RowPool, SubsetStrategy, Visit, Visits

# Under the log loss a population is replaced only between visits, so a visit should be short.
SUBSETS_PER_VISIT = 20
# A visit to the whole table ends with a pass over all its rows, so it has more subsets.
SUBSETS_PER_PASS = 100
# The visits that are yielded as one list, since that runs in one call to compiled code.
_VISITS_PER_BATCH = 8


def batch_sizes(total: int, size: int) -> Iterator[int]:
    """Yield sizes of at most ``size`` that add up to ``total``."""
    return (min(size, total - done) for done in range(0, total, size))


def _independent_subsets(draw: Callable[[int], Rows], subset_size: int, n_subsets: int) -> Visits:
    """Yield visits to independent subsets; ``draw(n)`` gives the rows of ``n`` of them."""
    check_integer("subset_size", subset_size, 1)
    check_integer("max_subsets", n_subsets, 1)
    for in_batch in batch_sizes(n_subsets, _VISITS_PER_BATCH * SUBSETS_PER_VISIT):
        yield [
            Visit(draw(n), n_subsets=n, subset_size=subset_size, sampling="sequence")
            for n in batch_sizes(in_batch, SUBSETS_PER_VISIT)
        ]


class FullData(SubsetStrategy):
    """No selection: every tournament is run on all rows. This is the baseline.

    It holds the whole table in memory, at 8 bytes a cell.

    Parameters
    ----------
    max_subsets : int, default=1000
        The length of a run, in steps of six tournaments.
    """

    def __init__(self, *, max_subsets: int = 1000) -> None:
        self.max_subsets = max_subsets

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        check_integer("max_subsets", self.max_subsets, 1)
        # Shuffled, because the "wmw" fitness pairs each row with its neighbours.
        rows: Rows | None = rng.permutation(len(y))
        for n in batch_sizes(self.max_subsets, SUBSETS_PER_PASS):
            yield Visit(rows, n_subsets=n)
            rows = None


class RandomSubset(SubsetStrategy):
    """Random subset selection: each subset, and each working set, is a uniform draw.

    Parameters
    ----------
    subset_size : int, default=128
        Rows in a subset.
    max_subsets : int, default=10000
        Subsets in a run.
    """

    def __init__(self, *, subset_size: int = 128, max_subsets: int = 10_000) -> None:
        self.subset_size = subset_size
        self.max_subsets = max_subsets

    def priorities(self, pool: RowPool) -> Priorities:
        return pool.weight

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        def draw(n: int) -> Rows:
            return rng.integers(len(y), size=n * self.subset_size)

        return _independent_subsets(draw, self.subset_size, self.max_subsets)


class ClassBalancedSubset(SubsetStrategy):
    """Uniform draws within each class, with a fixed share of every subset for the rarer one.

    With ``fitness="wmw"`` this is Doucette and Heywood's method for maximising AUC.

    Parameters
    ----------
    subset_size : int, default=128
        Rows in a subset.
    minority_fraction : float, default=0.5
        The share of a subset, and of a working set, that goes to the rarer class.
    max_subsets : int, default=10000
        Subsets in a run.
    """

    def __init__(
        self, *, subset_size: int = 128, minority_fraction: float = 0.5, max_subsets: int = 10_000
    ) -> None:
        self.subset_size = subset_size
        self.minority_fraction = minority_fraction
        self.max_subsets = max_subsets

    def priorities(self, pool: RowPool) -> Priorities:
        return with_class_shares(pool.weight, pool, self.minority_fraction)

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        check_integer("subset_size", self.subset_size, 2)
        check_number("minority_fraction", self.minority_fraction, 0, 1, strict=True)
        rare, common = sorted(class_rows(y), key=len)
        n_rare, n_common = class_sizes(self.subset_size, self.minority_fraction)

        def draw(n: int) -> Rows:
            subsets = np.hstack([rng.choice(rare, (n, n_rare)), rng.choice(common, (n, n_common))])
            return subsets.ravel()

        return _independent_subsets(draw, self.subset_size, self.max_subsets)
