"""Counting the categories of a table on all its rows, in the pass that samples it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._model.features import MIN_SHARED_ROWS, Column, Naming
from ..._utils.decimals import significant
from ..._utils.typing import Floats
from .. import Source
from ..columns import MAX_CATEGORIES
from ..encoding import category_codes
from .strata import Strata

# A column with more distinct cells is an identifier, and is no longer counted.
_MAX_VALUES = 5 * MAX_CATEGORIES


@dataclass
class ColumnTally:
    """The ``rows`` by value in the column at a ``place``, and their weights by value and stratum.

    None stands for a missing cell.
    """

    place: int
    rows: Counter[Any] = field(default_factory=Counter)
    weights: Counter[tuple[Any, Any]] = field(default_factory=Counter)

    def of_batch(self, batch: Source, strata: Strata) -> "ColumnTally | None":
        """Return the tally of the same column in a batch, unless it cannot be counted."""
        rows = None if len(strata.rows) == batch.n_rows else strata.rows
        cells: Any = Source(batch.data, ("",), Naming.NONE, (self.place,)).cells(
            0, rows, exact=True
        )
        # Arrow gives intervals as dicts.
        if len(cells.values) > _MAX_VALUES or not all(
            isinstance(v, Hashable) for v in cells.values[:1]
        ):
            return None
        values = [None, *cells.values]
        labels = strata.cells.values
        totals = np.bincount((cells.codes + 1) * len(labels) + strata.cells.codes, strata.weights)
        found = np.flatnonzero(totals)
        keys = ((values[k // len(labels)], labels[k % len(labels)]) for k in found.tolist())
        return ColumnTally(
            self.place,
            Counter(dict(zip(cells.values, cells.counts().tolist(), strict=True))),
            Counter(dict(zip(keys, totals[found].tolist(), strict=True))),
        )


@dataclass(frozen=True)
class CategoryTally:
    """The tallies of some of a fit's columns, by their index."""

    columns: dict[int, ColumnTally] = field(default_factory=dict)

    def of_batch(self, batch: Source, strata: Strata) -> "CategoryTally":
        """Return the tally of the same columns in a batch."""
        # Listed first, since Dask's threads may run this while `add` removes a column.
        found = ((k, tally.of_batch(batch, strata)) for k, tally in [*self.columns.items()])
        return CategoryTally({k: tally for k, tally in found if tally})

    def add(self, other: "CategoryTally") -> None:
        """Add a batch's tally, and give up the columns that have too many values."""
        for k, tally in [*self.columns.items()]:
            if k in other.columns:
                tally.rows.update(other.columns[k].rows)
                tally.weights.update(other.columns[k].weights)
            if k not in other.columns or len(tally.rows) > _MAX_VALUES:
                del self.columns[k]

    def frequent(self) -> dict[int, list[Any]]:
        """Return for each column the values that have enough rows to be kept."""
        return {
            k: [value for value, n_rows in tally.rows.items() if n_rows >= MIN_SHARED_ROWS]
            for k, tally in self.columns.items()
        }

    def shares(self, columns: Sequence[Column], classes: NDArray[Any]) -> dict[int, Floats]:
        """Return for each column the share of each class's weight by slot. A regressor has none.

        The slots are unseen cells, each category, and missing cells.
        """
        places = {label: place for place, label in enumerate(classes.tolist())}
        result = {}
        for k, tally in self.columns.items():
            if places and (categories := columns[k].categories) is not None:
                values, labels = zip(*tally.weights, strict=True)
                slots = np.fmin(category_codes(columns[k], values), len(categories)).astype(int) + 1
                totals = np.zeros((len(places), len(categories) + 2))
                # Rounded, since the last digits of a sum depend on where the batches were cut.
                weights = [significant(weight, 10) for weight in tally.weights.values()]
                np.add.at(totals, ([*map(places.__getitem__, labels)], slots), weights)
                result[k] = totals / totals.sum(axis=1, keepdims=True)
        return result
