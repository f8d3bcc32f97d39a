"""The strata of a table: the groups of rows that are sampled separately."""

from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.typing import Floats, Indices
from ..cells import Distinct
from ..series import distinct_cells
from ..targets import MISSING_LABELS, read_values
from ..weights import read_batch_weights


class Strata(NamedTuple):
    """Some ``rows`` with the stratum of each, as ``cells``, and any ``weights``.

    A classifier's strata are its classes. A regressor's are the signs of the target, since claims,
    counts and losses are mostly zero. Within a stratum, rows of larger ``sizes`` are more likely
    to be drawn.
    """

    rows: Indices
    cells: Distinct
    weights: Floats | None
    sizes: Floats | None

    @classmethod
    def of(cls, y: Any, sample_weight: Any, is_regression: bool) -> Self:
        """Return the checked strata of a batch's rows, without those of weight zero."""
        rows = np.arange(len(y))
        y = nw.from_native(y, series_only=True, pass_through=True)
        weights = None
        if sample_weight is not None:
            weights = read_batch_weights(sample_weight, len(y)).astype(np.float64, copy=False)
            if not weights.all():
                rows = np.flatnonzero(weights)
                y = y[rows]
                weights = weights[rows]
        if is_regression and len(y):
            values = read_values(y, sample_weight=None, n_rows=len(y)).y
            y = (np.sign(values) + 1).astype(np.uint8)
        cells = distinct_cells(y)
        if cells.codes.min(initial=0) < 0:
            raise ValueError(MISSING_LABELS)
        return cls(rows, cells, weights, sizes=weights)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Return the rows of several parts, one after another."""
        rows, cells, weights, sizes = zip(*parts, strict=True)
        labels = list(dict.fromkeys(label for part in cells for label in part.values))
        code_of = {label: code for code, label in enumerate(labels)}
        codes = [part.mapped(code_of[label] for label in part.values) for part in cells]
        return cls(
            rows=np.concatenate(rows),
            cells=Distinct(np.concatenate(codes).astype(np.intp), labels),
            weights=None if weights[0] is None else np.concatenate(weights),
            sizes=None if sizes[0] is None else np.concatenate(sizes),
        )

    def take(self, places: Indices) -> Self:
        """Return the rows at some places."""
        return self._replace(
            rows=self.rows[places],
            cells=Distinct(self.cells.codes[places], self.cells.values),
            weights=None if self.weights is None else self.weights[places],
            sizes=None if self.sizes is None else self.sizes[places],
        )
