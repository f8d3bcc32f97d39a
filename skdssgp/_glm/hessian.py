"""The Hessian of a linear model's weights, kept while the rows' own Hessians change little."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils.sampling import sample_proportionally
from .._utils.typing import Floats, Floats32, Indices

# Rows in one step of the sum; few enough to stay in the cache.
_BLOCK = 1024
# The share by which the rows' Hessians may drift before it is computed anew.
MAX_DRIFT = 0.4


class Hessian(NamedTuple):
    """``matrices[k]`` is ``design @ diag(row_hessians[k]) @ design.T``, as of some earlier step.

    New terms then cost only their own rows of it. With many classes, each uses a sample of the
    rows, since most rows say next to nothing about it. ``samples`` has those and their weights.
    """

    matrices: Floats
    row_hessians: Floats32
    samples: Sequence[tuple[Any, Floats32]]

    @classmethod
    def of(
        cls, design: Floats32, gradients: Floats32, hessians: Floats32, rng: np.random.Generator
    ) -> Self:
        size, samples = max(3 * design.shape[1] // len(hessians), _BLOCK), []
        matrices = np.zeros((len(hessians), len(design), len(design)))
        for matrix, g, h in zip(matrices, gradients, hessians, strict=True):
            rows: Any = slice(None)
            if size < len(h):
                rows, chances = sample_proportionally(h + np.abs(g), size, rng)
                h = h[rows] / chances.astype(np.float32)
            samples.append((rows, h))
            sampled, roots = _columns(design, rows), np.sqrt(h)
            for first in range(0, len(roots), _BLOCK):
                weighted = sampled[:, first : first + _BLOCK] * roots[first : first + _BLOCK]
                matrix += weighted @ weighted.T
        return cls(matrices, hessians, samples)

    def is_stale(self, hessians: Floats32) -> bool:
        """Return whether some output's row Hessians are too far from those that it was made of."""
        drifts = np.abs(hessians - self.row_hessians).sum(axis=1)
        return bool(drifts.sum() > MAX_DRIFT * hessians.sum())

    def extended(self, design: Floats32) -> Self:
        """Return the Hessian with the terms that have been appended to the design matrix."""
        n, matrices = self.matrices.shape[1], np.empty((len(self.samples), *[len(design)] * 2))
        matrices[:, :n, :n] = self.matrices
        for matrix, (rows, h) in zip(matrices, self.samples, strict=True):
            sampled = _columns(design, rows)
            matrix[:, n:] = sampled @ (sampled[n:] * h).T
            matrix[n:, :n] = matrix[:n, n:].T
        return self._replace(matrices=matrices)

    def restricted(self, terms: Indices) -> Self:
        """Return the Hessian of some of the terms."""
        return self._replace(matrices=self.matrices.take(terms, axis=1).take(terms, axis=2))


def _columns(design: Floats32, rows: Any) -> Floats32:
    return design if isinstance(rows, slice) else design.take(rows, axis=1)
