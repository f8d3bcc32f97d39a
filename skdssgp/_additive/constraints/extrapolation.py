"""The guard against terms that are small on the training rows and huge on rows near them.

A product of hinges on related columns may be barely touched by the rows, and so get a large weight.
Clipping does not bound it, since each of a new row's values may be within range.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..._kernels.factors import term_peaks
from ..._kernels.lanes import WIDTH
from ..._utils.typing import Floats32, Mask
from ..terms import Term, as_array
from ..variables import VariableSet

# The mixed rows, in which each variable's value is drawn on its own.
_N_ROWS = 1024
# How many times its largest value on real rows a term may reach on those.
_MAX_GROWTH = 2
# The same with all its factors at their largest.
_MAX_CORNER_GROWTH = 10


class ExtrapolationGuard:
    """Tries terms on rows in which each variable's value is drawn on its own, or is extreme."""

    def __init__(self, variables: VariableSet, values: Floats32, rng: np.random.Generator) -> None:
        places = rng.integers(values.shape[1], size=(len(values), _N_ROWS))
        self._cuts = variables.cuts
        self._values = values
        self._mixed = np.take_along_axis(values, places, axis=1)
        extremes = np.column_stack([values.min(axis=1), values.max(axis=1)])
        self._extremes = extremes.repeat(WIDTH // 2, axis=1)

    def are_safe(self, terms: Sequence[Term]) -> Mask:
        """Return for each term whether it stays near the size of its outputs on real rows."""
        factors = as_array(terms)
        reach = self._peaks(self._extremes, factors.reshape(-1, 1), WIDTH).reshape(factors.shape)
        corners = reach.prod(axis=1, dtype=float) / _MAX_CORNER_GROWTH
        least = np.maximum(self._peaks(self._mixed, factors, _N_ROWS) / _MAX_GROWTH, corners)
        # The first rows clear most terms.
        n_rows = self._values.shape[1]
        safe = self._peaks(self._values, factors, min(_N_ROWS, n_rows)) >= least
        if n_rows > _N_ROWS:
            safe[~safe] = self._peaks(self._values, factors[~safe], n_rows) >= least[~safe]
        return safe

    def _peaks(self, values: Floats32, factors: NDArray[np.int32], n_rows: int) -> Floats32:
        peaks = np.empty(len(factors), np.float32)
        term_peaks(values, self._cuts, factors, n_rows, peaks)
        return peaks
