"""The groups of rows that a sample keeps apart."""

from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..._utils.typing import Floats, Indices
from ..cells import Distinct, from_array
from ..series import series_cells
from ..targets import MISSING_LABELS, read_values
from ..weights import read_some_weights


class Strata(NamedTuple):
    """Some ``rows``, the stratum of each, and any weights, and ``sizes`` to draw them by.

    A classifier's strata are its classes. A regressor's are the signs of the target, since claims,
    counts and losses are mostly zero.
    """

    rows: Indices
    cells: Distinct
    weights: Floats | None
    sizes: Floats | None

    @classmethod
    def of(cls, y: Any, sample_weight: Any, is_regression: bool) -> Self:
        """Return the checked strata of a batch's rows, without those of weight zero."""
        y, rows, weights = (
            nw.from_native(y, series_only=True, pass_through=True),
            np.arange(len(y)),
            None,
        )
        if sample_weight is not None:
            weights = read_some_weights(sample_weight, len(y)).astype(np.float64, copy=False)
            if not weights.all():
                rows = np.flatnonzero(weights)
                y = y[rows]
                weights = weights[rows]
        if is_regression and len(y):
            y = (np.sign(read_values(y, None, len(y)).y) + 1).astype(np.uint8)
        cells: Any = series_cells(y, True) if isinstance(y, nw.Series) else from_array(y, True)
        if cells.codes.min(initial=0) < 0:
            raise ValueError(MISSING_LABELS)
        return cls(rows, cells, weights, weights)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Return the rows of several, one after another."""
        rows, cells, weights, sizes = zip(*parts, strict=True)
        values = list(dict.fromkeys(value for own in cells for value in own.values))
        place = {value: k for k, value in enumerate(values)}.__getitem__
        codes = np.concatenate([own.mapped(map(place, own.values)) for own in cells])
        figures = (None if own[0] is None else np.concatenate(own) for own in (weights, sizes))
        return cls(np.concatenate(rows), Distinct(codes.astype(np.intp), values), *figures)

    def take(self, places: Indices) -> Self:
        cells = Distinct(self.cells.codes[places], self.cells.values)
        figures = (None if own is None else own[places] for own in (self.weights, self.sizes))
        return type(self)(self.rows[places], cells, *figures)
