"""A bounded, uniform sample of all the rows that `partial_fit` has seen."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.memory import rows_in_budget
from .._utils.typing import ClassIndices, Floats, Indices
from .cells import Numbers
from .sources import Source, dense

# The sample has fewer rows than this if the table is wide, but never fewer than the minimum.
MAX_ROWS = 50_000
_MIN_ROWS = 200


@dataclass(frozen=True, eq=False)
class Reservoir:
    """A reservoir sample with extra room for rare classes.

    Each row draws a random key, and the lowest keys stay: of all rows, and of each class.
    ``totals`` is the weight of each class in the whole stream.
    """

    cells: NDArray[Any]
    labels: ClassIndices
    weights: Floats
    keys: Floats
    totals: Floats

    @classmethod
    def empty(cls, n_columns: int, n_classes: int) -> "Reservoir":
        """Return the sample of no rows."""
        return cls(
            cells=np.empty((0, n_columns)),
            labels=np.empty(0, np.uint8),
            weights=np.empty(0),
            keys=np.empty(0),
            totals=np.zeros(n_classes),
        )

    def after(
        self,
        read_rows: Callable[[Indices], NDArray[Any]],
        labels: ClassIndices,
        weights: NDArray[np.floating],
        rng: np.random.Generator,
    ) -> "Reservoir":
        """Return the sample after one more chunk. ``read_rows`` copies rows of that chunk."""
        n_classes = len(self.totals)
        n_old = len(self.keys)
        rows = np.flatnonzero(weights)
        totals = self.totals + np.bincount(labels, weights, n_classes)
        keys = np.append(self.keys, rng.random(len(rows)))
        labels = np.append(self.labels, labels[rows])
        weights = np.append(self.weights, weights[rows])

        size = min(MAX_ROWS, max(rows_in_budget(self.cells.shape[1], share=1 / 8), _MIN_ROWS))
        # The room that is reserved for the classes is a fifth of the size in all.
        class_size = max(size // (5 * n_classes), 1)
        order = keys.argsort()
        by_class = [order[labels[order] == label][:class_size] for label in range(n_classes)]
        kept = np.unique(np.concatenate([order[:size], *by_class]))

        cells = self.cells
        new_rows = rows[kept[kept >= n_old] - n_old]
        if len(new_rows):
            cells = np.concatenate([cells[kept[kept < n_old]], read_rows(new_rows)])
        return Reservoir(
            cells=cells, labels=labels[kept], weights=weights[kept], keys=keys[kept], totals=totals
        )

    def representative_weights(self) -> Floats:
        """Return weights that give each class its share of the whole stream."""
        held = np.bincount(self.labels, self.weights, len(self.totals))
        return self.weights * self.totals[self.labels] / held[self.labels]


def copy_rows(source: Source, categorical: Collection[int], rows: Indices) -> NDArray[Any]:
    """Return a copy of some rows: floats if that loses nothing, and else objects."""
    if source.is_numeric_matrix and not categorical:
        return dense(source.data[rows]).astype(np.float64)
    columns = []
    for k in range(len(source.names)):
        cells = source.cells(k, rows, exact=k in categorical)
        if isinstance(cells, Numbers) and cells.kind.is_temporal:
            cells = source.distinct(k, rows)
        if isinstance(cells, Numbers):
            columns.append(cells.values)
        else:
            columns.append(np.fromiter([*cells.values, None], object)[cells.codes])
    return np.column_stack(columns)
