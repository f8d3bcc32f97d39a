"""The interface of a loss. All that differs between losses is behind it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._kernels.lanes import WIDTH
from ..._kernels.losses import GRADIENTS, HESSIANS, LOSSES, SCORES, evaluate_loss
from ..._model.model import MAX_LOG, Link
from ..._utils.typing import Floats, Floats32


def noisiness(unexplained: float) -> float:
    """Return a figure that is near 0 until most of the loss is left, and 1 if all of it is."""
    return unexplained**4


class Loss(ABC):
    """A loss of targets and scores, which are float32 arrays by output and row, in whole tiles.

    A loss is zero for a perfect prediction. It may standardise the user's target, so that one
    penalty suits all tables.
    """

    link: Link
    # Which formula of `_kernels.losses` this is, and its quantile or power.
    kind: int
    parameter = 0.0
    n_outputs = 1
    # The class of each output, in a classifier.
    class_indices: Sequence[int] = (1,)
    # Differences below this share of the constant model's loss do not matter.
    resolution: float
    # Whether predictions stay in a fixed range however large a score is, as probabilities do.
    is_bounded: bool
    # The rounds without progress after which an ensemble member stops growing.
    patience = 2
    # The largest score that may be predicted, less any offset, in the user's units.
    max_score = MAX_LOG
    # The most log-likelihood that the ridge may take for one term while a model grows.
    max_ridge_cost = math.inf

    @abstractmethod
    def standardised(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats32, Floats32]:
        """Return the targets of some rows, and the part of their scores that is fixed."""

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        """Return the loss of each row, which is huge where its score overflowed."""
        return self._by_row(y, scores)[LOSSES, 0]

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        """Return the gradient of each row's loss, and its Hessian's diagonal or expected value."""
        by_row = self._by_row(y, scores)
        return by_row[GRADIENTS], by_row[HESSIANS]

    def evaluate(self, y: Floats32, scores: Floats32, weights: Floats32) -> tuple[float, Floats32]:
        """Return the weighted loss, and the ``by_row`` of `_kernels.losses`."""
        assert y.shape[1] == len(weights) and len(weights) % WIDTH == 0
        by_row = np.empty((4, *y.shape), np.float32)
        by_row[SCORES] = scores
        return evaluate_loss(self.kind, self.parameter, y, weights, by_row), by_row

    def _by_row(self, y: Floats32, scores: Floats32) -> Floats32:
        return self.evaluate(y, scores, np.ones(y.shape[1], np.float32))[1]

    @abstractmethod
    def inverse_link(self, scores: Floats32) -> Floats32:
        """Return the predicted targets."""

    @abstractmethod
    def intercepts(self, y: Floats32, scores: Floats32, weights: Floats32) -> Floats:
        """Return what to add to each output's scores so that the predictions are unbiased.

        Predicted means then add up to the targets, and a predicted quantile covers its share.
        """

    @abstractmethod
    def error(self, y: Floats32, scores: Floats32, weights: Floats32) -> float:
        """Return the error rate, or the root mean squared error in the user's units."""

    def trust(self, y: Floats32, offsets: Floats32) -> Floats32 | None:
        """Return what each row's weight counts for in a search; None if all count in full."""
        return None

    def within_certainty(self, scores: Floats32) -> Floats32:
        """Return a classifier's scores, clipped where a probability is as good as 0 or 1.

        Beyond that, the loss of a row with a wild cell measures only how wild the cell is.
        """
        return scores

    @abstractmethod
    def ridge(self, unexplained: float) -> float:
        """Return the prior precision of a weight, given the share of the loss that is left."""

    def price_factor(self, unexplained: float) -> float:
        """Return how many times the usual price any term must gain."""
        return 1.0

    def surcharge(self, unexplained: float) -> float:
        """Return how many times more a term must gain if it has several instructions."""
        return 1.0

    def dispersion(self, gradients: Floats32, hessians: Floats32, weights: Floats32) -> float:
        """Return the loss that one unit of log-likelihood is worth, given the noise left."""
        return 1.0

    def for_distillation(self) -> "Loss":
        """Return the loss under which to fit another model's predictions."""
        return self

    @abstractmethod
    def category_addends(
        self, y: NDArray[Any], offsets: Floats | None, weights: Floats32 | None
    ) -> list[NDArray[Any]]:
        """Return the figures of each row whose weighted sums `category_values` needs."""

    @abstractmethod
    def category_values(self, counts: Floats, sums: Floats, class_index: int) -> Floats:
        """Return each category's effect on the scale of the link, shrunk towards zero.

        ``counts`` is the weight by class and category; a regressor has one class. ``sums`` has a
        row for each of the `category_addends`.
        """

    @abstractmethod
    def unscaled(self, weights: Floats) -> Floats:
        """Return a model's intercepts and weights, in the user's units and rounded to be short."""

    def unscaled_loss(self, loss: float) -> float:
        """Return a mean loss in the user's units."""
        return loss
