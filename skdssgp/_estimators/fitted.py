"""What every estimator does once it is fitted: read tables, show itself, and be pickled."""

import copy
import html
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data import Source, Table, match_columns, open_source, read_table
from .._data.streams import Computation, labelled_predictions
from .._formula.text import write_text
from .._model.features import Naming
from .._model.model import Model
from .._model.state import FittedState
from .._training.prediction.predictor import Predictor
from .storage import FORMAT_VERSION, check_version
from .storage.migration import migrated
from .storage.values import StoredValue
from .storage.writing import write_state

# What `_set_fitted_state` may set. A pickle holds the fit as plain data in their place.
_DERIVED = {
    "_card",
    "_predictor",
    "_risk_table",
    "_state",
    "_term_table",
    "classes_",
    "constants_",
    "feature_importances_",
    "feature_names_in_",
    "form_",
    "formula_",
    "front_",
    "hardness_",
    "history_",
    "intercept_",
    "monotonic_cst_",
    "n_features_in_",
    "n_instructions_",
    "n_samples_seen_",
    "runs_",
}


class FittedEstimator(BaseEstimator, ABC):
    """Holds the fitted state, and derives the public attributes from it."""

    _state: Any

    @abstractmethod
    def _read_state(self, value: StoredValue) -> FittedState:
        """Return the checked state of this estimator's trainer, from its stored form."""

    def _restore(self, fit: StoredValue, version: int) -> None:
        """Take over a fit that was stored in this version of the format."""
        self._set_fitted_state(self._read_state(migrated(fit, version)))

    def _set_fitted_state(self, state: FittedState) -> None:
        """Replace the fitted state, and the attributes that derive from it."""
        model = state.model
        self._state = state
        self._predictor = Predictor(model)
        self.n_features_in_ = len(model.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.naming is Naming.NAMES:
            self.feature_names_in_ = np.array([column.name for column in model.columns], object)
        self.n_instructions_ = model.n_instructions
        self.n_samples_seen_ = state.n_rows
        self.feature_importances_ = np.array(state.importances)
        self.runs_, self.history_, self.hardness_ = copy.deepcopy(state.records)

    def _match_columns(self, source: Source, needed: Sequence[int] | None = None) -> Source:
        """Return the source with its columns in the model's order. By default, all are needed."""
        model = self._state.model
        return match_columns(source, model.columns, model.naming, type(self).__name__, needed)

    def _read(self, X: Any) -> Table:
        """Return ``X`` as a table that the fitted model can read."""
        check_is_fitted(self)
        used = self._predictor.used_columns
        source = self._match_columns(open_source(X), used)
        return read_table(source, self._state.model.columns, used)

    def _computation(self, function: Callable[[Predictor, Table], NDArray[Any]]) -> Computation:
        """Return a function of the predictor, which a later fit does not change."""
        check_is_fitted(self)
        return computation(self._predictor, function, type(self).__name__)

    def _score(self, X: Any, y: Any, sample_weight: Any, metric: Any, predict: Computation) -> Any:
        """Return a metric of the predictions, where ``y`` and the weights may be names."""
        if isinstance(y, str) or isinstance(sample_weight, str):
            y, predicted, sample_weight = labelled_predictions(X, y, sample_weight, predict)
        else:
            predicted = self.predict(X)
        return metric(y, predicted, sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _copy_with(self, state: FittedState) -> Self:
        """Return a copy of the estimator that has another fitted state."""
        result = copy.deepcopy(self)
        result._set_fitted_state(state)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "attributes": {
                name: value for name, value in vars(self).items() if name not in _DERIVED
            },
            "fit": write_state(self._state) if self.__sklearn_is_fitted__() else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = check_version(state.get("format_version"))
        # A parameter that is newer than the pickle gets its default.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                setattr(self, name, parameter.default)
        self.__dict__.update(state["attributes"])
        if state["fit"] is not None:
            self._restore(StoredValue(state["fit"], "fit"), version)

    def _formula_html(self) -> str:
        if not self.__sklearn_is_fitted__():
            return ""
        text = html.escape(write_text(self._state.model))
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


def computation(
    predictor: Predictor, function: Callable[[Predictor, Table], NDArray[Any]], estimator: str
) -> Computation:
    """Return a function of a predictor, to run on batches. Errors name the ``estimator``."""
    return Computation(
        predictor.model, predictor.used_columns, estimator, partial(function, predictor)
    )


def model_of(estimator: Any) -> Model:
    """Return the model of a fitted estimator, or raise a clear error for anything else."""
    if not isinstance(estimator, FittedEstimator):
        raise TypeError(
            f"Expected a fitted estimator of skdssgp; got {type(estimator).__name__}. From a "
            "search, pass best_estimator_. From a Pipeline, pass its last step, which reads the "
            "output of the steps before it."
        )
    check_is_fitted(estimator)
    return estimator._state.model
