"""The score at which one of scikit-learn's threshold classifiers changes its prediction."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.validation import check_is_fitted

from ..._glm.losses.links import probabilities
from ..._utils.decimals import shortest_between
from ..._utils.typing import Floats
from ..._utils.validation import check_option

THRESHOLD_CLASSIFIERS = FixedThresholdClassifier, TunedThresholdClassifierCV
RESPONSE_METHODS = "auto", "decision_function", "predict_proba"
# The threshold is looked for among the scores up to this size.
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


def thresholded(wrapper: Any) -> Any:
    """Return the estimator whose scores a wrapper compares with its threshold."""
    if isinstance(wrapper, TunedThresholdClassifierCV):
        check_is_fitted(wrapper)
    return getattr(wrapper, "estimator_", wrapper.estimator)


def _probe(wrapper: Any, classes: NDArray[Any]) -> Any:
    """Return a copy of the wrapper that predicts from given scores."""
    check_option("response_method", wrapper.response_method, RESPONSE_METHODS)
    probe = copy.copy(wrapper)
    probe.estimator = probe.estimator_ = _GivenScores(classes)
    return probe


def positive_class(wrapper: Any, classes: NDArray[Any]) -> int:
    """Return the index of the class that a row gets if it reaches the wrapper's threshold.

    That is not public, so the wrapper is asked about NaN, which reaches no threshold.
    """
    (negative,) = _probe(wrapper, classes).predict(np.array([np.nan]))
    return 1 if negative == classes[0] else 0


def with_threshold(estimator: Any, threshold: Any, positive: int, response_method: str) -> Any:
    """Return a fitted ``FixedThresholdClassifier`` around a fitted estimator."""
    pos_label = estimator.classes_.tolist()[positive]
    wrapper = FixedThresholdClassifier(
        estimator, threshold=threshold, pos_label=pos_label, response_method=response_method
    )
    wrapper.estimator_ = estimator
    wrapper.n_features_in_ = estimator.n_features_in_
    if hasattr(estimator, "feature_names_in_"):
        wrapper.feature_names_in_ = estimator.feature_names_in_
    return wrapper


def score_threshold(wrapper: Any, classes: NDArray[Any]) -> float:
    """Return the score above which the wrapper predicts the second class."""
    probe = _probe(wrapper, classes)
    low = -_REACH
    high = _REACH
    at_low, at_high = probe.predict(np.array([low, high])) == classes[1]
    if at_low or not at_high:
        return -1e300 if at_low else 1e300
    # Each step narrows the interval by a factor of 1,024.
    for _ in range(8):
        scores = np.linspace(low, high, 1025)
        first = int(np.argmax(probe.predict(scores) == classes[1]))
        low, high = scores[first - 1 : first + 1].tolist()
    slack = _SLACK * max(abs(low), 1)
    # A tie gets the positive label.
    if positive_class(wrapper, classes) == 1:
        return shortest_between(low - 3 * slack, low - slack)
    return shortest_between(high + slack, high + 3 * slack)
