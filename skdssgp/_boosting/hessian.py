"""The Hessian of a linear model's weights, kept while the rows' own Hessians change little."""

from typing import Any

import numpy as np

from .._utils.sampling import sample_proportionally
from .._utils.typing import Floats32, Indices

# Rows in one step of the sum; few enough to stay in the cache.
_BLOCK = 1024
# The share by which the rows' Hessians may drift before it is computed anew.
_MAX_DRIFT = 0.4


class Hessian:
    """``matrices[k]`` is ``design @ diag(h[k]) @ design.T``, for row Hessians ``h`` of some time.

    New terms then cost only their own rows of it. With many classes each has its own sample of the
    rows, since most rows say next to nothing about it.
    """

    def __init__(
        self, design: Floats32, gradients: Floats32, hessians: Floats32, rng: np.random.Generator
    ) -> None:
        self._hessians, self._samples = hessians, list[tuple[Any, Floats32]]()
        size = max(3 * design.shape[1] // len(hessians), 1024)
        for g, h in zip(gradients, hessians, strict=True):
            rows: Any = slice(None)
            if size < len(h):
                rows, chances = sample_proportionally(h + np.abs(g), size, rng)
                h = h[rows] / chances.astype(np.float32)
            self._samples.append((rows, h))
        self.matrices = np.zeros((len(hessians), len(design), len(design)))
        for matrix, (rows, h) in zip(self.matrices, self._samples, strict=True):
            sampled, roots = _columns(design, rows), np.sqrt(h)
            for first in range(0, len(roots), _BLOCK):
                weighted = sampled[:, first : first + _BLOCK] * roots[first : first + _BLOCK]
                matrix += weighted @ weighted.T

    def is_stale(self, hessians: Floats32) -> bool:
        """Return whether the rows' Hessians have moved too far from those that it was made of."""
        return bool(np.abs(hessians - self._hessians).sum() > _MAX_DRIFT * hessians.sum())

    def extend(self, design: Floats32) -> None:
        """Add the terms that have been appended to the design matrix."""
        old, n = self.matrices, self.matrices.shape[1]
        self.matrices = np.empty((len(old), len(design), len(design)))
        self.matrices[:, :n, :n] = old
        for matrix, (rows, h) in zip(self.matrices, self._samples, strict=True):
            sampled = _columns(design, rows)
            matrix[:, n:] = sampled @ (sampled[n:] * h).T
            matrix[n:, :n] = matrix[:n, n:].T

    def keep(self, terms: Indices) -> None:
        """Drop all other terms."""
        self.matrices = self.matrices.take(terms, axis=1).take(terms, axis=2)


def _columns(design: Floats32, rows: Any) -> Floats32:
    return design if isinstance(rows, slice) else design.take(rows, axis=1)
