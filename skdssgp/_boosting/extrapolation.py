"""The guard against terms that are small on the training rows and huge on rows near them.

A product of hinges on related columns may be barely touched by the rows, and so get a large weight.
Clipping does not bound it, since each of a new row's values may be within range.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._kernels.lanes import WIDTH
from .._utils.typing import Floats32, Mask
from .variables import Term, VariableSet

_N_ROWS = 1024
# How many times its largest value on real rows a term may reach on mixed rows, and with all its
# factors at their largest.
_MAX_GROWTH, _MAX_CORNER_GROWTH = 2, 10


class ExtrapolationGuard:
    """Tries terms on rows in which each variable's value is drawn on its own, or is extreme."""

    def __init__(self, variables: VariableSet, values: Floats32, rng: np.random.Generator) -> None:
        places = rng.integers(values.shape[1], size=(len(values), _N_ROWS))
        self._variables, self._mixed = variables, np.take_along_axis(values, places, axis=1)
        extremes = np.column_stack([values.min(axis=1), values.max(axis=1)])
        self._extremes = extremes.repeat(WIDTH // 2, axis=1)

    def are_safe(self, terms: Sequence[Term], outputs: Floats32) -> Mask:
        """Return for each term whether it stays near the size of its ``outputs`` on real rows."""
        least = np.abs(self._variables.outputs(self._mixed, terms)).max(axis=1) / _MAX_GROWTH
        factors = list({factor for term in terms for factor in term})
        at_extremes = self._variables.outputs(self._extremes, [(f,) for f in factors])
        reach = dict(zip(factors, np.abs(at_extremes).max(axis=1).tolist(), strict=True))
        corners = np.array([math.prod(map(reach.__getitem__, term)) for term in terms])
        least = np.maximum(least, corners / _MAX_CORNER_GROWTH)
        # The first rows clear most terms.
        safe = np.abs(outputs[:, :_N_ROWS]).max(axis=1) >= least
        safe[~safe] = np.abs(outputs[~safe]).max(axis=1) >= least[~safe]
        return safe
