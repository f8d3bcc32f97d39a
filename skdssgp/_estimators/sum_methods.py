"""The methods that a DSS classifier has only while its model is a sum of terms."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from sklearn.utils.metaestimators import available_if

from .additive_classifier import AdditiveClassifier


def _only_for_sums(method: Callable[..., Any]) -> Any:
    """Return a method that is missing, as far as ``hasattr`` can tell, from whole programs."""

    @wraps(method)
    def inherited(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return method(self, *arguments, **keywords)

    return available_if(lambda estimator: estimator._is_sum_of_terms())(inherited)


class SumMethods:
    """Hides those methods, since scikit-learn takes whatever has ``transform`` for a transformer.

    It is a class apart, as scikit-learn would wrap a transformer's own ``transform`` once more.
    """

    pruned = _only_for_sums(AdditiveClassifier.pruned)
    refitted = _only_for_sums(AdditiveClassifier.refitted)
    transform = _only_for_sums(AdditiveClassifier.transform)
    fit_transform = _only_for_sums(AdditiveClassifier.fit_transform)
    get_feature_names_out = _only_for_sums(AdditiveClassifier.get_feature_names_out)
    staged_decision_function = _only_for_sums(AdditiveClassifier.staged_decision_function)
    staged_predict_proba = _only_for_sums(AdditiveClassifier.staged_predict_proba)
    staged_predict = _only_for_sums(AdditiveClassifier.staged_predict)
