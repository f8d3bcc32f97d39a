"""Counting a table's strata, and from that each row's chance of being drawn."""

import math
import operator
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
        codes, values = strata.cells
        rows = np.bincount(codes, minlength=len(values))
        sums = (
            rows if own is None else np.bincount(codes, own, len(values))
            for own in (None, strata.weights, strata.sizes)
        )
        return cls(*(+Counter(dict(zip(values, own.tolist(), strict=True))) for own in sums))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(operator.add, vars(self).values(), vars(other).values()))

    def __or__(self, other: Self) -> Self:
        """Return the greater of each figure."""
        return type(self)(*map(operator.or_, vars(self).values(), vars(other).values()))

    def quota(self, size: int) -> float:
        """Return the most rows of any one stratum in a sample of ``size``; rare ones are whole."""
        for n_smaller, count in enumerate(sorted(self.rows.values())):
            if count > (share := size / (len(self.rows) - n_smaller)):
                return share
            size -= count
        return math.inf

    def chances(self, strata: Strata, size: int) -> Floats:
        """Return each row's chance of being in a sample of ``size``. It falls as a tally grows.

        Half of a stratum's quota is shared equally, and half by the rows' sizes.
        """
        quota = self.quota(size)
        chances = strata.cells.mapped(
            min(quota / max(self.rows[v], 1), 1) for v in strata.cells.values
        )
        if strata.sizes is None or quota == math.inf:
            return chances
        by_size = quota * (strata.sizes / _by_row(self.sizes, strata))
        return np.where(chances < 1, np.minimum((chances + by_size) / 2, 1), 1.0)

    def expanded(self, sample: Strata, size: int) -> tuple[Floats, Floats]:
        """Return the rows, and the weight, that each row of a sample stands for."""
        codes = sample.cells.codes
        expansion = 1 / self.chances(sample, size)
        weights = expansion if sample.weights is None else expansion * sample.weights
        # Scaled to what each stratum is known to have, which removes the luck of its draw.
        expansion, weights = (
            own * _by_row(totals, sample) / np.bincount(codes, own)[codes]
            for own, totals in ((expansion, self.rows), (weights, self.weights))
        )
        return expansion, weights


def _by_row(totals: Counter[Any], strata: Strata) -> Floats:
    # Rounded, since the last digits of a sum depend on where the batches were cut.
    return strata.cells.mapped(significant(totals[value], 10) for value in strata.cells.values)
