"""The likelihoods under which standard errors are taken, in float64.

The losses of a fit cannot stand in for them: those are in float32, on a standardised target, and
clip their derivatives.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import log_softmax, softmax

from .._utils.typing import Floats, Indices


class Family(ABC):
    """The distribution of some targets. Scores are by row and output."""

    # Whether the variance has a factor that must be estimated.
    has_dispersion = False

    @abstractmethod
    def losses(self, scores: Floats) -> Floats:
        """Return minus each row's log-likelihood, up to a constant."""

    @abstractmethod
    def gradients(self, scores: Floats) -> Floats:
        """Return the derivatives of `losses`, by row and output."""

    @abstractmethod
    def curvatures(self, scores: Floats, output: int) -> Floats:
        """Return the derivatives of one output's gradient, by row and output."""

    def information(self, scores: Floats, output: int) -> Floats:
        """Return the expected value of `curvatures`."""
        return self.curvatures(scores, output)


class Multinomial(Family):
    """Classes, of which the first has the score zero and each other has an output."""

    def __init__(self, y: Indices) -> None:
        self._y = y

    def losses(self, scores: Floats) -> Floats:
        log_probabilities = log_softmax(np.pad(scores, ((0, 0), (1, 0))), axis=1)
        return -log_probabilities[np.arange(len(scores)), self._y]

    def _risks(self, scores: Floats) -> Floats:
        return softmax(np.pad(scores, ((0, 0), (1, 0))), axis=1)[:, 1:]

    def gradients(self, scores: Floats) -> Floats:
        return self._risks(scores) - (self._y[:, None] == 1 + np.arange(scores.shape[1]))

    def curvatures(self, scores: Floats, output: int) -> Floats:
        risks = self._risks(scores)
        return risks[:, [output]] * ((np.arange(scores.shape[1]) == output) - risks)


class Gaussian(Family):
    """Values that scatter normally about their score."""

    has_dispersion = True

    def __init__(self, y: Floats) -> None:
        self._y = y[:, None]

    def losses(self, scores: Floats) -> Floats:
        return self.gradients(scores)[:, 0] ** 2 / 2

    def gradients(self, scores: Floats) -> Floats:
        return scores - self._y

    def curvatures(self, scores: Floats, output: int) -> Floats:
        return np.ones_like(scores)


class Tweedie(Family):
    """Values whose variance is their mean ``exp(score)`` to a power, which is 1 for Poisson's."""

    def __init__(self, y: Floats, power: float) -> None:
        self._y = y[:, None]
        self._power = power
        self.has_dispersion = power != 1

    def _parts(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the two parts of the gradient: that of the mean, and that of the target."""
        return np.exp((2 - self._power) * scores), self._y * np.exp((1 - self._power) * scores)

    def losses(self, scores: Floats) -> Floats:
        def integral(rate: float) -> Floats:
            return np.expm1(rate * scores) / rate if rate else scores

        return (integral(2 - self._power) - self._y * integral(1 - self._power))[:, 0]

    def gradients(self, scores: Floats) -> Floats:
        return np.subtract(*self._parts(scores))

    def curvatures(self, scores: Floats, output: int) -> Floats:
        expected, observed = self._parts(scores)
        return (2 - self._power) * expected + (self._power - 1) * observed

    def information(self, scores: Floats, output: int) -> Floats:
        return self._parts(scores)[0]
