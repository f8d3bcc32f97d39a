"""What the regressors share."""

from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._data.streams import LabelledRows, predict_in_batches
from .._data.targets import Targets, read_values
from .._model.model import DecisionFunction, Link, Model
from .._training.prediction.predictor import Predictor
from .._training.preprocessing.problem import TrainingSet
from .._utils.typing import Floats
from .base import BaseGPEstimator


class BaseGPRegressor(RegressorMixin, BaseGPEstimator):
    """Reads a real target, and predicts it."""

    def _link(self) -> Link:
        return Link.IDENTITY

    def _read_targets(
        self, rows: LabelledRows, classes: NDArray[Any] | None, subject: str
    ) -> Targets:
        return read_values(rows.y, rows.sample_weight, rows.source.n_rows)

    def _outputs(self, data: TrainingSet, classes: NDArray[Any]) -> tuple[Model, list[int]]:
        table = data.table
        constant = DecisionFunction(features=(), programs=(), weights=())
        model = Model(
            table.columns, table.naming, functions=(constant,), link=self._link(), classes=()
        )
        return model, [0]

    def _set_fitted_state(self, state: Any) -> None:
        super()._set_fitted_state(state)
        for name in "class_index", "detection_rate", "false_positive_rate":
            del self.runs_[name]

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the target.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``. Named ones may be in any order, and only those
            that the model reads are needed. A lazy table is streamed, and on a Dask DataFrame the
            result is lazy too.

        Returns
        -------
        ndarray of shape (n_samples,)
            The mean, median or quantile that the loss asks for.
        """
        return predict_in_batches(X, self._computation(Predictor.predictions))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the coefficient of determination of the predictions.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            As for :meth:`predict`.
        y : array-like of shape (n_samples,) or str
            The true values, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column.

        Returns
        -------
        float
            As from :func:`sklearn.metrics.r2_score`.
        """
        predict = self._computation(Predictor.predictions)
        return self._score(X, y, sample_weight, metric=r2_score, predict=predict)
