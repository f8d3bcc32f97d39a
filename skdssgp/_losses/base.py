"""The interface of a loss."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from .._utils.typing import Floats, Floats32


class Loss(ABC):
    """A loss of targets ``y`` and raw scores, row by row and before the rows' weights."""

    @abstractmethod
    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        """Return the loss of each row."""

    @abstractmethod
    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        """Return the first and second derivatives of each row's loss in its score."""

    @abstractmethod
    def difficulty(self, y: NDArray[Any], scores: Floats) -> Floats32:
        """Return the size in proportion to which each row is drawn for a working set."""

    @abstractmethod
    def baseline(self, y: NDArray[Any], weights: Floats32 | None) -> float:
        """Return the constant score with the least weighted loss."""

    @abstractmethod
    def inverse_link(self, scores: Floats32) -> Floats32:
        """Return the expected target for each score."""

    @abstractmethod
    def clip(self, scores: Floats32) -> Floats32:
        """Return the scores, limited to where the loss is well behaved in float32."""
