"""From scores to probabilities, predicted classes and predicted values."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from ..._model.model import MAX_LOG, Link
from ..._utils.memory import chunks
from ..._utils.typing import Floats


def predicted_classes(scores: Floats) -> NDArray[np.integer]:
    """Return the index of the most probable class of each row."""
    return (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)


def probabilities(scores: Floats) -> Floats:
    """Return the class probabilities: the sigmoid of one score, or the softmax of several.

    Their argmax is the predicted class, even where a score wins by less than rounding.
    """
    result = np.empty((len(scores), 2 if scores.ndim == 1 else scores.shape[1]))
    for chunk in chunks(*result.shape):
        chunk_scores = scores[chunk]
        part = result[chunk]
        if scores.ndim == 1:
            expit(chunk_scores, out=part[:, 1])
            np.subtract(1, part[:, 1], out=part[:, 0])
            tied = np.flatnonzero((part[:, 1] == 0.5) & (chunk_scores > 0))
        else:
            part[:] = softmax(chunk_scores, axis=1)
            tied = np.flatnonzero(part.argmax(axis=1) != chunk_scores.argmax(axis=1))
        if len(tied):
            # One unit in the last place breaks the tie.
            part[tied, predicted_classes(chunk_scores[tied])] += 2e-16
    return result


def predictions(scores: Floats, link: Link) -> Floats:
    """Return a regressor's predictions."""
    return np.exp(scores.clip(-MAX_LOG, MAX_LOG)) if link is Link.LOG else scores
