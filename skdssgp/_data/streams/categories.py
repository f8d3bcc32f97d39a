"""Counting the categories of a table on all its rows, in the pass that samples it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._model.features import MIN_SHARED_ROWS, Column
from ..._utils.typing import Floats
from ..cells import Distinct
from ..columns import MAX_CATEGORIES
from ..encoding import category_codes
from .strata import Strata
from .tally import reproducible

# A column with more distinct cells is an identifier, and is no longer counted.
_MAX_VALUES = 5 * MAX_CATEGORIES


class ColumnTally(NamedTuple):
    """A column's number of ``rows`` by value, and their ``weights`` by value and stratum.

    In the keys of ``weights``, None stands for a missing cell.
    """

    rows: Counter[Any]
    weights: Counter[tuple[Any, Any]]


def tally_column(cells: Distinct, strata: Strata) -> ColumnTally | None:
    """Return the tally of a batch's cells in one column, or None if they cannot be counted."""
    # Arrow gives intervals as dicts, which cannot be keys.
    is_hashable = not cells.values or isinstance(cells.values[0], Hashable)
    if len(cells.values) > _MAX_VALUES or not is_hashable:
        return None
    values = [None, *cells.values]
    labels = strata.cells.values
    totals = np.bincount((cells.codes + 1) * len(labels) + strata.cells.codes, strata.weights)
    found = np.flatnonzero(totals)
    keys = ((values[k // len(labels)], labels[k % len(labels)]) for k in found.tolist())
    return ColumnTally(
        rows=Counter(dict(zip(cells.values, cells.counts().tolist(), strict=True))),
        weights=Counter(dict(zip(keys, totals[found].tolist(), strict=True))),
    )


class CategoryTally:
    """The tallies so far of the ``columns`` that may hold categories, by their index."""

    def __init__(self, columns: Iterable[int] = ()) -> None:
        self.columns = {k: ColumnTally(Counter(), Counter()) for k in columns}

    def add(self, batch: dict[int, ColumnTally | None]) -> None:
        """Add the tallies of a batch, and give up the columns that have too many values."""
        for k, tally in list(self.columns.items()):
            if more := batch[k]:
                tally.rows.update(more.rows)
                tally.weights.update(more.weights)
            if not more or len(tally.rows) > _MAX_VALUES:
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
        class_of = {label: index for index, label in enumerate(classes.tolist())}
        shares = {}
        for k, tally in self.columns.items():
            categories = columns[k].categories
            if class_of and categories is not None:
                values, labels = zip(*tally.weights, strict=True)
                slots = np.fmin(category_codes(columns[k], values), len(categories)).astype(int) + 1
                class_indices = [class_of[label] for label in labels]
                weights = [reproducible(weight) for weight in tally.weights.values()]
                totals = np.zeros((len(classes), len(categories) + 2))
                np.add.at(totals, (class_indices, slots), weights)
                shares[k] = totals / totals.sum(axis=1, keepdims=True)
        return shares
