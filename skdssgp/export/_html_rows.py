"""The rows of a report."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._data import Table
from .._utils.typing import Floats
from ..monitor._scan import Scan


class ReportRows(NamedTuple):
    """A table and its weights. ``y`` has the values or classes, with 1 for the event of two.

    It is empty in a report without labels.
    """

    table: Table
    y: Floats
    weights: Floats

    @classmethod
    def of(cls, scan: Scan) -> Self:
        rows = scan.rows
        (model,) = scan.models
        is_mirrored = len(model.classes) == 2 and model.event == 0
        return cls(rows.tables[0], 1 - rows.y if is_mirrored else rows.y, rows.weights)

    def mean(self, values: Any, among: Any = True) -> float:
        """Return the weighted mean of some values, over all the rows or those of a mask."""
        weights = self.weights * among
        return float(np.average(values, weights=weights)) if weights.any() else np.nan
