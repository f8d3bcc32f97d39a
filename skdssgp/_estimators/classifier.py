"""What makes an estimator a classifier: labels, one-vs-rest outputs and probabilities."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.utils.validation import check_is_fitted

from .._data import Table
from .._data.streams import Computation, LabelledRows, predict_in_batches
from .._data.streams.difficulty import MAX_EXCESS, excess_loss
from .._data.targets import Targets, encode_labels, find_event, is_other_type, read_targets
from .._data.weights import class_totals
from .._glm.losses.links import predicted_classes, probabilities
from .._model.model import Link, Model
from .._model.state import FittedState
from .._training.context import baseline_model
from .._training.prediction.predictor import Predictor
from .._training.preprocessing.problem import TrainingSet
from .._utils.sampling import subsample_indices
from .._utils.typing import ClassIndices, Floats
from .._utils.warnings import warn
from .base import BaseGPEstimator
from .fitted import FittedEstimator, computation

# To check a fitted model, this many rows are scored, and as many of the rarest class.
_CHECKED_ROWS = 2048


def _probabilities(predictor: Predictor, table: Table) -> Floats:
    return probabilities(predictor.scores(table))


def _labels(classes: NDArray[Any], predictor: Predictor, table: Table) -> NDArray[Any]:
    return classes[predicted_classes(predictor.scores(table))]


def _accuracy(classes: NDArray[Any], y: Any, predicted: Any, sample_weight: Any) -> float:
    labels = np.ravel(y)
    if is_other_type(labels, classes):
        y = classes[encode_labels(labels, classes)]
    return accuracy_score(y, predicted, sample_weight=sample_weight)


class FittedClassifier(ClassifierMixin, FittedEstimator):
    """The predictions of a fitted classifier."""

    def _set_fitted_state(self, state: FittedState) -> None:
        super()._set_fitted_state(state)
        self.classes_ = state.classes
        if state.model.link is Link.LOGIT and state.model.event == 0:
            # The records take the second class as positive, and ``runs_`` takes the event.
            runs = state.records.runs
            self.runs_["class_index"] = np.zeros_like(runs["class_index"])
            self.runs_["detection_rate"] = 1 - runs["false_positive_rate"]
            self.runs_["false_positive_rate"] = 1 - runs["detection_rate"]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Score each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``. Named ones may be in any order, and only those
            that the model reads are needed. A lazy table is streamed, and on a Dask DataFrame the
            result is lazy too.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the logit of the probability of ``classes_[1]``. With more, scores
            whose softmax is the probabilities.
        """
        return predict_in_batches(X, self._computation(Predictor.scores), self.classes_)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``. Named ones may be in any order, and only those
            that the model reads are needed. A lazy table is streamed, and on a Dask DataFrame the
            result is lazy too.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return predict_in_batches(X, self._computation(_probabilities), self.classes_)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most probable class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``. Named ones may be in any order, and only those
            that the model reads are needed. A lazy table is streamed, and on a Dask DataFrame the
            result is lazy too.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        return predict_in_batches(X, self._labelling())

    def _labelling(self) -> Computation:
        check_is_fitted(self)
        return self._computation(partial(_labels, self.classes_))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the accuracy of the predictions.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            As for :meth:`predict`.
        y : array-like of shape (n_samples,) or str
            The true labels, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column.

        Returns
        -------
        float
            As from :func:`sklearn.metrics.accuracy_score`.
        """
        predict = self._labelling()
        accuracy = partial(_accuracy, self.classes_)
        return self._score(X, y, sample_weight, metric=accuracy, predict=predict)


class BaseGPClassifier(FittedClassifier, BaseGPEstimator):
    """The parts of a fit that deal with classes."""

    pos_label: Any
    class_weight: Any

    def _read_targets(
        self, rows: LabelledRows, classes: NDArray[Any] | None, subject: str
    ) -> Targets:
        targets = read_targets(
            rows.y,
            rows.sample_weight,
            rows.source.n_rows,
            class_weight=self.class_weight,
            classes=classes,
        )
        targets.require_every_class(subject)
        return targets

    def _outputs(self, data: TrainingSet, classes: NDArray[Any]) -> tuple[Model, list[int]]:
        present = class_totals(data.y, data.weights, len(classes)) > 0
        totals = class_totals(data.y, data.sample_weight, len(classes))
        event = find_event(self.pos_label, classes, totals)
        model = replace(baseline_model(data.table, classes, present), event=event)
        return model, [k for k in model.class_indices if present[k] and present.sum() > 1]

    def _pilot(self, state: FittedState, data: TrainingSet) -> Computation | None:
        expansion = data.table.expansion
        if expansion is None:
            return None
        pilot = computation(Predictor(state.model), _probabilities, type(self).__name__)
        rows = np.arange(len(data.y))
        likelihoods = pilot.function(data.table)[rows, data.y]
        weights = data.whole_problem().weights_of(rows)
        excess = excess_loss(likelihoods, weights, expansion, state.model.n_instructions)
        return pilot if excess > MAX_EXCESS else None

    def _check_fitted_model(self, table: Table, y: ClassIndices) -> None:
        # A sound model of rare events may well predict none, but it ranks them above the rest.
        totals = class_totals(y, None, len(self.classes_))
        rarest = int(np.where(totals, totals, np.inf).argmin())
        rare_rows = np.flatnonzero(y == rarest)
        rare_rows = rare_rows[subsample_indices(len(rare_rows), _CHECKED_ROWS)]
        rows = np.append(subsample_indices(table.n_rows, _CHECKED_ROWS), rare_rows)
        chances = probabilities(self._predictor.scores(table.take(rows)))
        predicted = chances.argmax(axis=1)
        is_rarest = y[rows] == rarest
        if np.ptp(predicted) or is_rarest.all():
            return
        is_constant = not np.ptp(chances, axis=0).any()
        if is_constant or roc_auc_score(is_rarest, chances[:, rarest]) <= 0.5:
            only = self._state.model.classes[predicted[0]]
            warn(
                f"The fitted model predicts only one class, {only!r}, and ranks the rows no better "
                "than chance. Check that the columns can tell the classes apart."
            )
