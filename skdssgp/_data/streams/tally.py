"""Counting a table's strata, and from that each row's chance of being drawn."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..._utils.decimals import significant
from ..._utils.typing import Floats
from ..targets import MAX_CLASSES
from .strata import Strata


@dataclass(frozen=True)
class Tally:
    """The number of rows in each stratum, and the sums of their weights and sizes."""

    rows: Counter[Any] = field(default_factory=Counter)
    weights: Counter[Any] = field(default_factory=Counter)
    sizes: Counter[Any] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if len(self.rows) > MAX_CLASSES:
            raise ValueError(
                f"y has more than the limit of {MAX_CLASSES} classes. Is it a regression target?"
            )

    @classmethod
    def of(cls, strata: Strata) -> Self:
        """Return the tally of some rows. Without weights or sizes, each row counts as 1."""
        codes, labels = strata.cells

        def totals(values: Floats | None) -> Counter[Any]:
            sums = np.bincount(codes, values, len(labels)).tolist()
            # The plus sign drops the strata that have no rows.
            return +Counter(dict(zip(labels, sums, strict=True)))

        rows = totals(None)
        return cls(
            rows=rows,
            weights=rows if strata.weights is None else totals(strata.weights),
            sizes=rows if strata.sizes is None else totals(strata.sizes),
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.rows + other.rows, self.weights + other.weights, self.sizes + other.sizes)

    def __or__(self, other: "Tally") -> "Tally":
        """Return the greater of each figure."""
        return Tally(self.rows | other.rows, self.weights | other.weights, self.sizes | other.sizes)

    def quota(self, size: int) -> float:
        """Return the most rows that a stratum gets in a sample. Smaller strata are kept whole."""
        for n_smaller, count in enumerate(sorted(self.rows.values())):
            share = size / (len(self.rows) - n_smaller)
            if count > share:
                return share
            size -= count
        return math.inf

    def chances(self, strata: Strata, size: int) -> Floats:
        """Return each row's chance of being in a sample of ``size``. It falls as a tally grows.

        Half of a stratum's quota is shared equally, and half by the rows' sizes.
        """
        quota = self.quota(size)
        by_stratum = (min(quota / max(self.rows[label], 1), 1) for label in strata.cells.values)
        chances = strata.cells.mapped(by_stratum)
        if strata.sizes is None or quota == math.inf:
            return chances
        by_size = quota * (strata.sizes / _by_row(self.sizes, strata))
        return np.where(chances < 1, np.minimum((chances + by_size) / 2, 1), 1.0)

    def expanded(self, sample: Strata, size: int) -> tuple[Floats, Floats]:
        """Return the rows, and the weight, that each row of a sample stands for."""
        expansion = 1 / self.chances(sample, size)
        weights = expansion if sample.weights is None else expansion * sample.weights
        return _scaled_to(self.rows, expansion, sample), _scaled_to(self.weights, weights, sample)


def reproducible(total: float) -> float:
    """Return a sum without its last digits, which depend on where the batches were cut."""
    return significant(total, 10)


def _by_row(totals: Counter[Any], strata: Strata) -> Floats:
    """Return the total of each row's stratum."""
    return strata.cells.mapped(reproducible(totals[label]) for label in strata.cells.values)


def _scaled_to(totals: Counter[Any], values: Floats, sample: Strata) -> Floats:
    """Return values that add up to each stratum's known total, whatever the luck of its draw."""
    codes = sample.cells.codes
    return values * _by_row(totals, sample) / np.bincount(codes, values)[codes]
