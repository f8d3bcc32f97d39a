"""The methods that a DSS classifier has only while its model is a sum of terms."""

from sklearn.utils.metaestimators import available_if

from .additive_classifier import AdditiveClassifier

_only_for_sums = available_if(lambda estimator: estimator._is_sum_of_terms())


class SumMethods:
    """Hides those methods, since scikit-learn takes whatever has ``transform`` for a transformer.

    This class is separate because scikit-learn wraps any ``transform`` that a transformer defines.
    """

    pruned = _only_for_sums(AdditiveClassifier.pruned)
    refitted = _only_for_sums(AdditiveClassifier.refitted)
    transform = _only_for_sums(AdditiveClassifier.transform)
    fit_transform = _only_for_sums(AdditiveClassifier.fit_transform)
    get_feature_names_out = _only_for_sums(AdditiveClassifier.get_feature_names_out)
    staged_decision_function = _only_for_sums(AdditiveClassifier.staged_decision_function)
    staged_predict_proba = _only_for_sums(AdditiveClassifier.staged_predict_proba)
    staged_predict = _only_for_sums(AdditiveClassifier.staged_predict)
