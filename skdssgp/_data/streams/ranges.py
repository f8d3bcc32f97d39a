"""Finding the ranges of a table's columns on all its rows, in the pass that samples it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._model.categories import NUMBER_TYPES
from ..._model.features import Naming
from .. import Source
from ..cells import Numbers
from .strata import Strata


class ColumnRange(NamedTuple):
    """The least and the greatest cell of a column, which are NaN if it has no numbers."""

    low: float = np.nan
    high: float = np.nan


def _range(batch: Source, place: int, strata: Strata) -> ColumnRange:
    rows = None if len(strata.rows) == batch.n_rows else strata.rows
    cells = Source(batch.data, ("",), Naming.NONE, (place,)).cells(0, rows)
    if isinstance(cells, Numbers):
        numbers = cells.values
    else:  # decimals come as objects
        numbers = np.array([v for v in cells.values if isinstance(v, NUMBER_TYPES)], float)
    return ColumnRange(
        np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)
    )


@dataclass(frozen=True)
class RangeTally:
    """For some of a fit's columns, by their index: their ``places`` and their ``ranges`` so far."""

    places: dict[int, int] = field(default_factory=dict)
    ranges: dict[int, ColumnRange] = field(default_factory=dict)

    def of_batch(self, batch: Source, strata: Strata) -> dict[int, ColumnRange]:
        """Return the ranges of the same columns in a batch."""
        return {k: _range(batch, place, strata) for k, place in self.places.items()}

    def add(self, ranges: dict[int, ColumnRange]) -> None:
        """Widen the ranges to cover those of a batch."""
        for k, (low, high) in ranges.items():
            old = self.ranges.get(k, ColumnRange())
            self.ranges[k] = ColumnRange(np.fmin(old.low, low), np.fmax(old.high, high))
