"""The rows of a report."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._data import Table
from .._utils.typing import Floats
from ..monitor._scan import Scan


class ReportRows(NamedTuple):
    """A table, its weights, and a classifier's scores or a regressor's predictions on it.

    ``y`` has the values or classes, with 1 for the event of two. It is empty without labels.
    """

    table: Table
    y: Floats
    weights: Floats
    results: Floats

    @classmethod
    def of(cls, scan: Scan) -> Self:
        rows = scan.rows
        (model,) = scan.models
        is_mirrored = len(model.classes) == 2 and model.event == 0
        y = 1 - rows.y if is_mirrored else rows.y
        return cls(rows.tables[0], y, rows.weights, rows.results[0])

    def mean(self, values: Any) -> float:
        """Return the weighted mean of a value for each row."""
        return np.average(values, weights=self.weights)
