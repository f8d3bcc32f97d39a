"""Flat dynamic subset selection (Gathercole and Ross, 1994)."""

import numpy as np
from numpy.typing import NDArray

from .._utils.floats import TINY
from .._utils.validation import check_integer, check_number
from ._blocks import Rows
from ._priorities import Priorities
from ._protocol import RowPool, SubsetStrategy, Visit, Visits
from ._simple import SUBSETS_PER_PASS, batch_sizes


class DynamicSubset(SubsetStrategy):
    """Draw each subset from all rows, by ``difficulty ** a + age ** b``.

    A row's difficulty counts its misclassifications, and its age the subsets since it was last
    drawn. Every draw weighs every row, and the rows are held in memory at 8 bytes a cell;
    :class:`HierarchicalDSS` exists to avoid both. A working set is drawn by the same formula,
    with difficulty and age as multiples of their means.

    Parameters
    ----------
    subset_size : int, default=128
        Rows in a subset.
    difficulty_exponent : float, default=1.0
        The exponent ``a``, from 0 to 5.
    age_exponent : float, default=3.5
        The exponent ``b``, from 0 to 5.
    max_subsets : int, default=10000
        Subsets in a run.
    """

    def __init__(
        self,
        *,
        subset_size: int = 128,
        difficulty_exponent: float = 1.0,
        age_exponent: float = 3.5,
        max_subsets: int = 10_000,
    ) -> None:
        self.subset_size = subset_size
        self.difficulty_exponent = difficulty_exponent
        self.age_exponent = age_exponent
        self.max_subsets = max_subsets

    def _check_exponents(self) -> None:
        check_number("difficulty_exponent", self.difficulty_exponent, 0, 5)
        check_number("age_exponent", self.age_exponent, 0, 5)

    def priorities(self, pool: RowPool) -> Priorities:
        self._check_exponents()
        difficulty = pool.difficulty / (pool.weight.astype(float) + TINY)
        age = pool.age / pool.age.mean(dtype=float)
        return pool.weight * (difficulty**self.difficulty_exponent + age**self.age_exponent)

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        check_integer("subset_size", self.subset_size, 1)
        self._check_exponents()
        check_integer("max_subsets", self.max_subsets, 1)
        rows: Rows | None = rng.permutation(len(y))
        for n_subsets in batch_sizes(self.max_subsets, SUBSETS_PER_PASS):
            yield Visit(
                rows,
                n_subsets=n_subsets,
                subset_size=self.subset_size,
                sampling="power",
                exponents=(self.difficulty_exponent, self.age_exponent),
            )
            rows = None
