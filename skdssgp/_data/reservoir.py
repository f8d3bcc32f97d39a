"""A bounded, uniform sample of all the rows that `partial_fit` has seen."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.memory import rows_in_budget
from .._utils.typing import ClassIndices, Floats, Indices
from . import Source
from .cells import Numbers

MAX_ROWS = 50_000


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
        nothing = np.empty(0)
        return cls(
            np.empty((0, n_columns)), np.empty(0, np.uint8), nothing, nothing, np.zeros(n_classes)
        )

    def after(
        self,
        read_rows: Callable[[Indices], NDArray[Any]],
        labels: ClassIndices,
        weights: NDArray[np.floating],
        rng: np.random.Generator,
    ) -> "Reservoir":
        """Return the sample once one more chunk has been seen, whose rows ``read_rows`` copies."""
        rows = np.flatnonzero(weights)
        totals = self.totals + np.bincount(labels, weights, len(self.totals))
        keys = np.append(self.keys, rng.random(len(rows)))
        labels = np.append(self.labels, labels[rows])
        weights = np.append(self.weights, weights[rows])
        size = min(MAX_ROWS, max(rows_in_budget(self.cells.shape[1], 1 / 8), 200))
        order = keys.argsort()
        by_class = (
            order[labels[order] == c][: max(size // (5 * len(totals)), 1)]
            for c in range(len(totals))
        )
        kept = np.unique(np.concatenate([order[:size], *by_class]))
        old = kept[kept < len(self.keys)]
        new = kept[kept >= len(self.keys)] - len(self.keys)
        cells = np.concatenate([self.cells[old], read_rows(rows[new])]) if len(new) else self.cells
        return Reservoir(cells, labels[kept], weights[kept], keys[kept], totals)

    def representative_weights(self) -> Floats:
        """Return weights that give each class its share of the whole stream."""
        held = np.bincount(self.labels, self.weights, len(self.totals))
        return self.weights * self.totals[self.labels] / held[self.labels]


def copy_rows(source: Source, categorical: Collection[int], rows: Indices) -> NDArray[Any]:
    """Return a copy of some rows: floats if that loses nothing, and else objects."""
    if source.is_numeric_matrix and not categorical:
        return source.dense(rows).astype(np.float64)
    columns = []
    for k in range(len(source.names)):
        cells = source.cells(k, rows, exact=k in categorical)
        if isinstance(cells, Numbers) and cells.kind.is_temporal:
            cells = source.cells(k, rows, exact=True)
        if isinstance(cells, Numbers):
            columns.append(cells.values)
        else:
            columns.append(np.fromiter([*cells.values, None], object)[cells.codes])
    return np.column_stack(columns)
