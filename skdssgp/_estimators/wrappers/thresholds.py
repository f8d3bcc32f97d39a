"""The score at which one of scikit-learn's threshold classifiers changes its prediction."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from ..._glm.losses.links import probabilities
from ..._utils.decimals import shortest_between
from ..._utils.typing import Floats

_REACH = 1e9
# A tuned threshold may be a row's very score, which an export can miss by rounding.
_SLACK = 1e-11


class _GivenScores(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its score."""

    def __init__(self, classes: NDArray[Any]) -> None:
        self.classes = self.classes_ = classes

    def fit(self, X: Any, y: Any) -> "_GivenScores":
        return self

    def decision_function(self, X: Floats) -> Floats:
        return X

    def predict_proba(self, X: Floats) -> Floats:
        return probabilities(X)


def score_threshold(wrapper: Any, classes: NDArray[Any]) -> float:
    """Return the score above which the wrapper predicts the second class.

    The wrapper itself is asked, since which label it takes as positive is not public.
    """
    probe = copy.copy(wrapper)
    probe.estimator = probe.estimator_ = _GivenScores(classes)
    low, high = -_REACH, _REACH
    # NaN passes no threshold, so it gets the negative label. A tie gets the other.
    at_low, at_high, at_nan = probe.predict(np.array([low, high, np.nan])) == classes[1]
    if at_low or not at_high:
        return -1e300 if at_low else 1e300
    for _ in range(8):
        scores = np.linspace(low, high, 1025)
        first = int(np.argmax(probe.predict(scores) == classes[1]))
        low, high = scores[first - 1 : first + 1].tolist()
    slack = _SLACK * max(abs(low), 1)
    ends = (high + slack, high + 3 * slack) if at_nan else (low - 3 * slack, low - slack)
    return shortest_between(*ends)
