"""The log loss, of two classes and of more."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.model import Link
from .._utils.typing import Floats, Floats32
from .base import Loss

# Past this logit, float32 can hardly tell a probability from 0 or 1.
_MAX_LOGIT = 15


class LogLoss(Loss):
    """``log(1 + exp(s)) - y * s``, for a logit ``s`` and a target ``y`` from 0 to 1."""

    link = Link.LOGIT

    def targets(self, y: NDArray[Any]) -> Floats32:
        return y.astype(np.float32)[None]

    def baseline(self, y: Floats32, weights: Floats) -> Floats:
        return np.log((y @ weights + 1e-30) / ((1 - y) @ weights + 1e-30))

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        s = scores[0]
        return np.log1p(np.exp(-np.abs(s))) + (np.maximum(s, 0) - s * y[0])

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        p = self.inverse_link(scores)
        return p - y, p * (1 - p)

    def inverse_link(self, scores: Floats32) -> Floats32:
        return 1 / (1 + np.exp(-self.clip(scores)))

    def error(self, y: Floats32, scores: Floats32, weights: Floats) -> float:
        return float(np.average((scores[0] > 0) != y[0], weights=weights))

    def clip(self, scores: Floats32) -> Floats32:
        return np.minimum(np.maximum(scores, -_MAX_LOGIT), _MAX_LOGIT)


class SoftmaxLoss(Loss):
    """``log(sum(exp(s))) - sum(y * s)``, with an output for each of ``class_indices``."""

    link = Link.SOFTMAX

    def __init__(self, class_indices: Sequence[int]) -> None:
        self._classes, self.n_outputs = np.array(class_indices)[:, None], len(class_indices)

    def targets(self, y: NDArray[Any]) -> Floats32:
        return (y == self._classes).astype(np.float32)

    def baseline(self, y: Floats32, weights: Floats) -> Floats:
        logs = np.log(y @ weights + 1e-30)
        return logs - logs.mean()

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        s = scores - scores.max(axis=0)
        # The floor avoids denormal numbers, which are slow.
        return np.log(np.exp(np.maximum(s, -50)).sum(axis=0)) - np.einsum("kn,kn->n", y, s)

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        p = self.inverse_link(scores)
        return p - y, p * (1 - p)

    def inverse_link(self, scores: Floats32) -> Floats32:
        odds = np.exp(self.clip(scores))
        return odds / odds.sum(axis=0)

    def error(self, y: Floats32, scores: Floats32, weights: Floats) -> float:
        return float(np.average(scores.argmax(axis=0) != y.argmax(axis=0), weights=weights))

    def curvature(
        self, y: Floats32, gradients: Floats32, hessians: Floats32, step: Floats32
    ) -> Floats32:
        # The variance of the step under the probabilities.
        weighted = (gradients + y) * step
        return np.einsum("kn,kn->n", weighted, step) - weighted.sum(axis=0) ** 2

    def clip(self, scores: Floats32) -> Floats32:
        return np.maximum(scores - scores.max(axis=0), -_MAX_LOGIT - 3)
