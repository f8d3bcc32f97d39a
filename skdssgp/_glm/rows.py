"""The rows that a model is fitted or judged on, as one record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._kernels.lanes import WIDTH
from .._utils.floats import TINY
from .._utils.typing import Floats, Floats32, Indices
from .losses.base import Loss
from .sampling import sample_proportionally


@dataclass(frozen=True, eq=False)
class Rows:
    """A sample of a table's rows, with weights that make it stand for the table.

    ``indices`` are their places in the table, and ``counts`` how many of the user's rows each
    stands for. The targets ``y`` and ``offsets`` are by output and row. Rows of one group may share
    their noise, which multiplies the variance of a sum over them by the ``design_effect``.
    """

    loss: Loss
    indices: Indices
    y: Floats32
    offsets: Floats32
    weights: Floats32
    counts: Floats32
    design_effect: float = 1.0

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum(dtype=float))

    @cached_property
    def baseline(self) -> Floats:
        """The intercepts of the model that has no terms."""
        return self.loss.intercepts(self.y, self.offsets, self.weights)

    def shifted(self, intercepts: Floats) -> Floats32:
        """Return the scores of a model that has only these intercepts."""
        return self.offsets + intercepts.astype(np.float32)[:, None]

    def losses(self, scores: Floats32) -> Floats32:
        """Return the loss of each row, which is huge where its score overflowed."""
        return self.loss(self.y, scores)

    def mean_loss(self, scores: Floats32) -> float:
        """Return the weighted mean of the rows' losses."""
        return self.loss.evaluate(self.y, scores, self.weights)[0] / self.total_weight

    def total(self, values: Floats32) -> float:
        """Return the weighted sum of a value for each row."""
        return float(np.multiply(values, self.weights, dtype=float).sum())

    def standard_error(self, values: Floats32) -> float:
        """Return the standard error of their `total`."""
        deviations = self.weights * (values.astype(float) - self.total(values) / self.total_weight)
        return math.sqrt(self.design_effect * (deviations @ deviations))

    def dispersion(self, scores: Floats32) -> float:
        """Return the weighted loss that one unit of log-likelihood is worth, at these scores.

        That is the variance of the summed gradient over its Hessian, if the mean weight of one of
        the user's rows is 1. Noise raises it, and so do unequal weights and groups.
        """
        gradients, hessians = self.loss.gradient_hessian(self.y, scores)
        squares = np.square(gradients, dtype=float).sum(axis=0) * self.weights + TINY
        per_row = self.weights / (self.counts + TINY) * (self.counts.sum() / self.total_weight)
        inflation = self.design_effect * float(squares @ per_row / squares.sum())
        return inflation * self.loss.dispersion(gradients, hessians, self.weights)

    def with_weights(self, weights: Floats32) -> Self:
        """Return the same rows with other weights. Those of no weight no longer count."""
        return replace(self, weights=weights, counts=self.counts * (weights > 0))

    def tempered(self) -> Self:
        """Return the rows with the wild ones weighted down by `Loss.trust`, for a search."""
        trust = self.loss.trust(self.y, self.offsets)
        if trust is None:
            return self
        return replace(self, weights=self.weights * trust, counts=self.counts * trust)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all the parts, one part after another."""
        names = "indices", "y", "offsets", "weights", "counts"
        arrays: Any = {name: np.hstack([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], **arrays)

    def sample(self, sizes: Floats32, n: int, rng: np.random.Generator) -> tuple[Indices, Self]:
        """Draw about ``n`` rows in proportion to ``sizes``; return their places and the rows."""
        places, chances = sample_proportionally(sizes, n, rng)
        # The kernels need whole tiles, so the last row is repeated with no weight.
        n_spare = -len(places) % WIDTH
        places = np.pad(places, (0, n_spare), "edge")
        factors = np.pad(1 / chances, (0, n_spare))
        return places, replace(
            self,
            indices=self.indices[places],
            y=self.y.take(places, axis=1),
            offsets=self.offsets.take(places, axis=1),
            weights=(self.weights[places] * factors).astype(np.float32),
            counts=(self.counts[places] * factors).astype(np.float32),
        )

    def distilling(self, scores: Floats32, truth_share: float) -> Self:
        """Return the rows with a model's predictions as targets, but for a share of the truth."""
        predicted = self.loss.inverse_link(scores)
        loss = self.loss.for_distillation()
        if loss is self.loss:
            return replace(self, y=predicted + np.float32(truth_share) * (self.y - predicted))
        # True targets would pull a quantile to the mean. The weights keep the units of the loss.
        curvature = self.loss.gradient_hessian(self.y, scores)[1].mean()
        return replace(self, loss=loss, y=predicted, weights=self.weights * curvature)
