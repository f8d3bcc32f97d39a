"""What the boosted classifier and regressor share."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._boosting.params import BoostingParams
from .._boosting.trainer import train_boosted
from .._losses.base import Loss
from .._model.features import Column
from .._model.operators import opcodes
from .._model.state import BoostingState, WarmStartState, merged_warm_starts
from .._prediction.predictor import Predictor
from .._prediction.staged import term_values
from .._preprocessing.preprocessor import Preprocessor
from .._preprocessing.problem import OutputSpec
from .._storage.reading import read_boosting_state
from .._training.context import FitContext
from .._utils.typing import Floats
from .._utils.validation import check_integer
from .base import BaseGPEstimator

MAX_BUDGET = 10_000


DEFAULT_FUNCTIONS = ("add", "sub", "mul", "div", "log", "sqrt", "compare", "gate", "hinge", "real")


class BoostedEstimator(TransformerMixin, BaseGPEstimator):
    """The base of the estimators that `_boosting` trains."""

    max_instructions: int | None
    max_rounds: int
    subset_size: int
    function_set: Sequence[str]
    # The key of the loss in ``front_``.
    _front_loss: str
    _state: BoostingState
    _read_state = staticmethod(read_boosting_state)

    @abstractmethod
    def _loss(self, context: FitContext) -> Loss:
        """Return the loss to minimise."""

    @abstractmethod
    def _default_budget(self, loss: Loss) -> int:
        """Return the instructions that ``max_instructions=None`` allows."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, memory map, sparse matrix, list of rows or of dicts, or pandas, polars or
            Arrow frame. Text, dates and missing values are allowed.
        y : array-like of shape (n_samples,)
            The labels, or the values to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows. A row of weight zero has no effect.
        X_val : table of shape (n_validation, n_features), default=None
            Rows to stop on, in place of the shares of ``X`` that are left out of each sum.
        y_val : array-like of shape (n_validation,), default=None
            Their labels or values.
        sample_weight_val : array-like of shape (n_validation,), default=None
            Their weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError(
                "X_val and y_val must be given together, and sample_weight_val needs both."
            )
        validation = None if X_val is None else (X_val, y_val, sample_weight_val)
        return self._fit(X, y, sample_weight, validation)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_instructions is not None:
            check_integer("max_instructions", self.max_instructions, 1, MAX_BUDGET)
        check_integer("max_rounds", self.max_rounds, 1)
        check_integer("subset_size", self.subset_size, 2)
        if self.population_size != 0:
            check_integer("population_size", self.population_size, 4, 100_000)
        opcodes(self.function_set)

    def _warm_starts(self, columns: Sequence[Column], scale: bool) -> Sequence[WarmStartState]:
        return merged_warm_starts(super()._warm_starts(columns, scale))

    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        return [preprocessor.shared(indices, warm_starts)]

    def _staged_scores(self, X: ArrayLike) -> Iterator[Floats]:
        table = self._read(X)
        for stage in self._state.stages:
            yield Predictor(stage.apply_to(self._state.model)).scores(table)

    def _train(self, context: FitContext) -> BoostingState:
        loss = self._loss(context)
        params = BoostingParams(
            loss,
            opcodes(self.function_set),
            self.population_size,
            self.subset_size,
            self.max_rounds,
            int(self.max_instructions or self._default_budget(loss)),
            self.n_runs,
        )
        return train_boosted(context, params)

    def _set_fitted_state(self, state: Any) -> None:
        super()._set_fitted_state(state)
        self.front_ = {
            "n_instructions": np.array([s.n_instructions(state.model) for s in state.stages]),
            self._front_loss: np.array([stage.loss for stage in state.stages]),
            "error": np.array([stage.error for stage in state.stages]),
        }

    def pruned(self, max_instructions: int) -> Self:
        """Return the largest model on ``front_`` that fits a limit, without refitting.

        Fitting with that ``max_instructions`` usually does a little better, since it searches for
        the terms that suit the limit.

        Parameters
        ----------
        max_instructions : int
            The most instructions that the model may have.

        Returns
        -------
        estimator
            A fitted copy; this estimator is unchanged.
        """
        check_is_fitted(self)
        check_integer("max_instructions", max_instructions, 1)
        smaller = copy.deepcopy(self).set_params(max_instructions=min(max_instructions, MAX_BUDGET))
        n_stages = np.count_nonzero(self.front_["n_instructions"] <= max_instructions)
        smaller._set_fitted_state(self._state.truncated(int(n_stages)))
        return smaller

    def transform(self, X: ArrayLike) -> Floats:
        """Give the output of each program, before its weight, as a feature for another model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_samples, n_terms)
            The terms as they are numbered in :func:`skdssgp.export.to_text`. A model that
            has none gives one column of zeros.
        """
        table = self._read(X)
        outputs = term_values(self._state.model, table)
        return outputs.T if len(outputs) else np.zeros((table.n_rows, 1))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """Name the columns of :meth:`transform`: ``term_1``, ``term_2`` and so on.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the columns that were given to ``fit``.

        Returns
        -------
        ndarray of str
            The names.
        """
        check_is_fitted(self)
        if input_features is not None:
            given = np.asarray(input_features, object)
            if not np.array_equal(given, getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
        n_terms = sum(len(function.programs) for function in self._state.model.distinct_functions)
        return np.array([f"term_{k + 1}" for k in range(max(n_terms, 1))], object)
