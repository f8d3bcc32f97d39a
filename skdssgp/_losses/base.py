"""The interface of a loss."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from .._model.model import Link
from .._utils.decimals import rounded
from .._utils.typing import Floats, Floats32


class Loss(ABC):
    """A loss of targets and scores, which are float32 arrays by output and row.

    A loss is zero for a perfect prediction. It may standardise the user's target, so that one set
    of penalties suits all tables.
    """

    link: Link
    n_outputs = 1

    @abstractmethod
    def targets(self, y: NDArray[Any]) -> Floats32:
        """Return the targets for some of the labels or values of the training set."""

    @abstractmethod
    def baseline(self, y: Floats32, weights: Floats) -> Floats:
        """Return the constant scores with the least weighted loss."""

    @abstractmethod
    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        """Return the loss of each row."""

    @abstractmethod
    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        """Return the gradient of each row's loss, and its Hessian's diagonal or expected value."""

    @abstractmethod
    def inverse_link(self, scores: Floats32) -> Floats32:
        """Return the expected targets."""

    @abstractmethod
    def error(self, y: Floats32, scores: Floats32, weights: Floats) -> float:
        """Return the error rate, or the root mean squared error in the user's units."""

    def curvature(
        self, y: Floats32, gradients: Floats32, hessians: Floats32, step: Floats32
    ) -> Floats32:
        """Return the second derivative of each row's loss along a step in the scores."""
        return hessians[0] * step[0] * step[0]

    def clip(self, scores: Floats32) -> Floats32:
        """Return scores that are limited, so that one wild row cannot decide a validation loss."""
        return scores

    def dispersion(self, y: Floats32, scores: Floats32, weights: Floats32) -> float:
        """Return the loss that one unit of log-likelihood is worth, given the noise left."""
        return 1.0

    def for_distillation(self) -> "Loss":
        """Return the loss under which to fit another model's `inverse_link`."""
        return self

    def unscaled(self, weights: Floats) -> Floats:
        """Return a sum's intercepts and weights, in the user's units and rounded to be short."""
        # Five digits of a logit are more than the data can tell.
        return rounded(weights, 5)

    def unscaled_loss(self, loss: float) -> float:
        """Return a mean loss in the user's units."""
        return loss
