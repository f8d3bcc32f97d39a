"""The log loss of two classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from .._utils.typing import Floats, Floats32
from .base import Loss

# Past this logit, float32 can hardly tell a probability from 0 or 1.
_MAX_LOGIT = 15


class LogLoss(Loss):
    """``log(1 + exp(s)) - y * s``, for a logit ``s`` and a target ``y`` from 0 to 1."""

    def __call__(self, y: Floats32, scores: Floats32) -> Floats32:
        return np.log1p(np.exp(-np.abs(scores))) + (np.maximum(scores, 0) - scores * y)

    def gradient_hessian(self, y: Floats32, scores: Floats32) -> tuple[Floats32, Floats32]:
        p = 1 / (1 + np.exp(-self.clip(scores)))
        return p - y, p * (1 - p)

    def difficulty(self, y: NDArray[Any], scores: Floats) -> Floats32:
        # The root of the gradient's size keeps some easy rows, which hold most of the Hessian.
        return np.sqrt(expit(np.where(y, -scores, scores).astype(np.float32)))

    def baseline(self, y: NDArray[Any], weights: Floats32 | None) -> float:
        weights = np.broadcast_to(np.float32(1), len(y)) if weights is None else weights
        positive, negative = (weights.sum(where=y == k, dtype=np.float64) for k in (True, False))
        return float(np.log(positive / negative))

    def inverse_link(self, scores: Floats32) -> Floats32:
        return expit(scores)

    def clip(self, scores: Floats32) -> Floats32:
        return scores.clip(-_MAX_LOGIT, _MAX_LOGIT)
