"""What a classifier does once it is fitted: predict, show itself, and be pickled."""

import html
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data import Source, Table, check_columns, open_source, read_table
from .._formula.text import write_text
from .._model.model import Model
from .._model.state import Fitted
from .._prediction.predictor import Floats, Predictor, predicted_classes, probabilities
from .._storage import FORMAT_VERSION, Value, check_version, read_fit, write_fit

# What `_adopt` sets. A pickle holds the fit as plain data in their place.
_DERIVED = {
    *("_fitted", "_predictor", "classes_", "n_features_in_", "feature_names_in_"),
    *("n_instructions_", "feature_importances_", "runs_", "history_", "hardness_", "front_"),
}


class FittedClassifier(ClassifierMixin, BaseEstimator):
    _is_boosted = False

    def _adopt(self, fitted: Fitted) -> None:
        model = fitted.model
        self._fitted, self._predictor = fitted, Predictor(model)
        self.classes_, self.n_features_in_ = fitted.classes, len(model.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([column.name for column in model.columns], object)
        self.n_instructions_ = model.n_instructions
        self.feature_importances_ = np.array(fitted.importances)
        self.runs_, self.history_, self.hardness_ = (
            {name: values.copy() for name, values in table.items()}
            for table in (fitted.runs, fitted.history, fitted.hardness)
        )

    def _check_columns(self, source: Source) -> None:
        names = [column.name for column in self._fitted.model.columns]
        check_columns(source, names, self._fitted.model.named, type(self).__name__)

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        source = open_source(X)
        self._check_columns(source)
        return read_table(source, self._fitted.model.columns, self._predictor.used_columns)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Score each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the logit of the probability of ``classes_[1]``. With more, scores
            whose softmax is the probabilities.
        """
        table = self._read(X)
        return self._predictor.scores(table)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return probabilities(self.decision_function(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most probable class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        predicted = predicted_classes(self.decision_function(X))
        return self.classes_[predicted]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "attributes": {k: v for k, v in vars(self).items() if k not in _DERIVED},
            "fit": write_fit(self._fitted) if self.__sklearn_is_fitted__() else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.get("format_version"))
        self.__dict__.update(state["attributes"])
        if state["fit"] is not None:
            self._adopt(read_fit(Value(state["fit"], "fit"), self._is_boosted))

    def _formula_html(self) -> str:
        if not self.__sklearn_is_fitted__():
            return ""
        text = html.escape(write_text(self._fitted.model))
        # The classes keep MathJax from reading a user's dollar signs as mathematics.
        style = 'class="tex2jax_ignore mathjax_ignore" style="max-height: 32em; overflow: auto"'
        return f"<pre {style}>{text}</pre>"

    @property
    def _repr_html_(self) -> Any:
        diagram = super()._repr_html_
        return lambda: diagram() + self._formula_html()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] += self._formula_html()
        return bundle


def model_of(estimator: Any) -> Model:
    """The model in a fitted classifier, for the functions that take one."""
    if not isinstance(estimator, FittedClassifier):
        raise TypeError(
            f"Expected a fitted classifier of skdssgp; got {type(estimator).__name__}. From a "
            "search, pass best_estimator_. From a Pipeline, pass its last step, which reads the "
            "output of the steps before it."
        )
    check_is_fitted(estimator)
    return estimator._fitted.model
