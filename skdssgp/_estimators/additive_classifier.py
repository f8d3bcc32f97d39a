"""The base of the classifiers whose model is a weighted sum of terms."""

from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from .._glm.losses.base import Loss
from .._glm.losses.links import predicted_classes, probabilities
from .._glm.losses.log_loss import LogLoss, SoftmaxLoss
from .._training.prediction.predictor import Predictor
from .._training.preprocessing.problem import TrainingSet
from .._utils.typing import Floats
from .additive import AdditiveEstimator
from .classifier import BaseGPClassifier


class AdditiveClassifier(BaseGPClassifier, AdditiveEstimator):
    """A sum of terms under the log loss."""

    _front_loss = "log_loss"

    def _loss_name(self) -> str:
        return "log loss"

    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        return SoftmaxLoss(indices) if len(indices) > 1 else LogLoss()

    def staged_decision_function(self, X: ArrayLike) -> Iterator[Floats]:
        """Yield the scores of each model on ``front_``, from the smallest to the fitted one.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``.

        Yields
        ------
        ndarray
            As from :meth:`decision_function`.
        """
        yield from self._staged(X, Predictor.scores)

    def staged_predict_proba(self, X: ArrayLike) -> Iterator[Floats]:
        """Yield the probabilities of each model on ``front_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``.

        Yields
        ------
        ndarray
            As from :meth:`predict_proba`.
        """
        yield from map(probabilities, self.staged_decision_function(X))

    def staged_predict(self, X: ArrayLike) -> Iterator[NDArray[Any]]:
        """Yield the predictions of each model on ``front_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``.

        Yields
        ------
        ndarray
            As from :meth:`predict`.
        """
        for scores in self.staged_decision_function(X):
            yield self.classes_[predicted_classes(scores)]
