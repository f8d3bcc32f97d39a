"""A weighted sum of short programs, each evolved on what the others get wrong."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._boosting.params import BoostingParams
from .._boosting.trainer import train_boosted
from .._losses.links import predicted_classes, probabilities
from .._losses.log_loss import LogLoss
from .._model.operators import opcodes
from .._model.state import BoostingState
from .._parallel.progress import Progress
from .._prediction.predictor import Predictor
from .._prediction.staged import StagedPredictor
from .._storage.reading import read_boosting_state
from .._training.context import FitContext
from .._utils.typing import Floats
from .._utils.validation import check_integer
from .classifier import BaseGPClassifier
from .docstrings import with_shared_docstring

MAX_BUDGET = 10_000


@with_shared_docstring
class BoostedGPClassifier(TransformerMixin, BaseGPClassifier):
    """A weighted sum of short programs: the most accurate model here, and the easiest to read.

    Each round extends and evolves programs on the rows with the largest log-loss gradient, adds
    the best, refits all weights, and drops the terms that no longer pay. A run grows three to five
    such sums, each stopped on its own validation rows, and prunes their mean to the limit.

    Parameters
    ----------
    max_instructions : int, default=None
        A hard limit on the instructions in the whole model, at most 10,000. None allows 300 with
        two classes, and 300 for each class with more.
    max_rounds : int, default=100
        The most rounds of adding and dropping terms.
    subset_size : int, default=8192
        Rows, drawn by gradient, that a round searches on.
    population_size : int, default=64
        Programs in the population.
    function_set : sequence of str, optional
        What programs are made of: by default "add", "sub", "mul", "compare", "gate", "hinge" and
        "real". There are also "div", "min", "max" and "abs".
    n_runs : int, default=1
        Independent seeds. Their models are averaged, and then pruned to the limit.
    {common}

    Attributes
    ----------
    {attributes}
    front_ : dict of ndarray
        The ``n_instructions``, ``log_loss`` and ``error`` of nested models, from the smallest to
        the fitted one. They are measured on up to 8,192 rows of ``X_val``, or without that of the
        training data, where large models look better than they are.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skdssgp import BoostedGPClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BoostedGPClassifier(random_state=0).fit(X, y)
    >>> model.pruned(10).n_instructions_ <= 10
    True
    """

    _state: BoostingState
    _read_state = staticmethod(read_boosting_state)

    def __init__(
        self,
        *,
        max_instructions: int | None = None,
        max_rounds: int = 100,
        subset_size: int = 8192,
        population_size: int = 64,
        function_set: Sequence[str] = ("add", "sub", "mul", "compare", "gate", "hinge", "real"),
        n_runs: int = 1,
        class_weight: Any = None,
        categorical_features: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.max_instructions = max_instructions
        self.max_rounds = max_rounds
        self.subset_size = subset_size
        self.population_size = population_size
        self.function_set = function_set
        self.n_runs = n_runs
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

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
        """Evolve the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, memory map, sparse matrix, list of rows or of dicts, or pandas, polars or
            Arrow frame. Text, dates and missing values are allowed.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows. A row of weight zero has no effect.
        X_val : table of shape (n_validation, n_features), default=None
            Rows to stop on, in place of the shares of ``X`` that are left out of each sum.
        y_val : array-like of shape (n_validation,), default=None
            Their labels.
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
        opcodes(self.function_set)

    def _progress(self, n_outputs: int) -> Progress:
        n_jobs = n_outputs * (self.n_runs + 1)
        return Progress(bool(self.verbose), type(self).__name__, n_jobs, "log loss")

    def _train(self, context: FitContext) -> BoostingState:
        params = BoostingParams(
            LogLoss(),
            opcodes(self.function_set),
            self.population_size,
            self.subset_size,
            self.max_rounds,
            self.max_instructions,
            self.n_runs,
        )
        return train_boosted(context, params)

    def _set_fitted_state(self, state: Any) -> None:
        super()._set_fitted_state(state)
        self.front_ = {
            "n_instructions": np.array([s.n_instructions(state.model) for s in state.stages]),
            "log_loss": np.array([stage.log_loss for stage in state.stages]),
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
        BoostedGPClassifier
            A fitted copy; this estimator is unchanged.
        """
        check_is_fitted(self)
        check_integer("max_instructions", max_instructions, 1)
        smaller = copy.deepcopy(self).set_params(max_instructions=min(max_instructions, MAX_BUDGET))
        n_stages = np.count_nonzero(self.front_["n_instructions"] <= max_instructions)
        smaller._set_fitted_state(self._state.truncated(int(n_stages)))
        return smaller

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
        table = self._read(X)
        for stage in self._state.stages:
            yield Predictor(stage.apply_to(self._state.model)).scores(table)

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
        outputs = np.vstack(list(StagedPredictor(self._state.model, ()).outputs(table)))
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
        n_terms = sum(len(function.programs) for function in self._state.model.functions)
        return np.array([f"term_{k + 1}" for k in range(max(n_terms, 1))], object)
