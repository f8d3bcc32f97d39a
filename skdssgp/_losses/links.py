"""From the scores of a classifier to its probabilities and predicted classes."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_softmax, softmax

from .._model.model import Link
from .._utils.memory import chunks
from .._utils.typing import Floats


def predicted_classes(scores: Floats) -> NDArray[np.integer]:
    """Return the index of the most probable class of each row."""
    return (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)


def probabilities(scores: Floats) -> Floats:
    """Return the class probabilities: the sigmoid of one score, or the softmax of several.

    Their argmax is the predicted class, even where a score wins by less than rounding.
    """
    result = np.empty((len(scores), 2 if scores.ndim == 1 else scores.shape[1]))
    for chunk in chunks(*result.shape):
        own, part = scores[chunk], result[chunk]
        if scores.ndim == 1:
            expit(own, out=part[:, 1])
            np.subtract(1, part[:, 1], out=part[:, 0])
            lost = np.flatnonzero((part[:, 1] == 0.5) & (own > 0))
        else:
            part[:] = softmax(own, axis=1)
            lost = np.flatnonzero(part.argmax(axis=1) != own.argmax(axis=1))
        if len(lost):
            part[lost, predicted_classes(own[lost])] += 2e-16
    return result


def log_probabilities(scores: Floats, link: Link) -> Floats:
    """Return the log-probability of each class, for scores whose last axis is the function."""
    if link is Link.LOGIT:
        positive = log_expit(scores)
        return np.concatenate([positive - scores, positive], axis=-1)
    return log_softmax(scores, axis=-1)
