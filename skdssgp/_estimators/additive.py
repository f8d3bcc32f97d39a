"""The base of the estimators whose model is a weighted sum of terms."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin, is_regressor
from sklearn.utils.validation import check_is_fitted

from .._additive.constraints.conditioning import decorrelated
from .._additive.constraints.given import GivenTerm, check_term, given_terms
from .._additive.constraints.shapes import with_automatic_shapes
from .._additive.params import TrainerParams
from .._additive.proposers.protocol import ProposerSettings
from .._additive.refitting import refitted_sum
from .._additive.trainer import train_sum
from .._data import Table
from .._data.streams import predict_in_batches
from .._formula.codes import special_code
from .._formula.terms.parsing import ParsedTerm
from .._formula.terms.table import term_table
from .._model.constraints import Constraints, orders_of
from .._model.forgetting import without_unread_cells
from .._model.model import Link, Model, checked_event
from .._model.size import NAMES_PER_INSTRUCTION, term_size
from .._model.state import FittedState, SumState
from .._training.context import FitContext, Scorer
from .._training.parallel.blas import one_blas_thread
from .._training.prediction.offset import Offset
from .._training.prediction.predictor import Predictor
from .._training.prediction.staged import term_values
from .._training.preprocessing.preprocessor import Preprocessor
from .._training.preprocessing.problem import OutputSpec
from .._utils.typing import Floats
from .._utils.validation import check_integer
from ..subsets import SubsetStrategy
from .base import BaseGPEstimator
from .constraints import parse_terms, read_interactions, read_shapes, shapes_by_name
from .new_rows import as_refitted, read_refit
from .offsets import compile_offset, parse_offset
from .storage.reading import read_sum_state
from .storage.values import StoredValue

# The most instructions that any model may have.
MAX_BUDGET = 10_000


def check_strategy(strategy: Any) -> None:
    """Raise unless the parameter ``strategy`` is None or a strategy."""
    if strategy is not None and not isinstance(strategy, SubsetStrategy):
        raise ValueError(
            f"strategy must be None or an instance of a SubsetStrategy; got {strategy!r}."
        )


def _check_room(name: str, limit: int | None, n_given: int) -> None:
    if limit is not None and n_given > limit:
        raise ValueError(f"{name} is {limit}, but the given terms, which are kept, need {n_given}.")


def _is_about_first_class(model: Model, parameter: str) -> bool:
    """Return whether the event, to which a parameter refers, gets likelier as the score falls."""
    return model.link is Link.LOGIT and checked_event(model.event, model.classes, parameter) == 0


def _terms(predictor: Predictor, table: Table) -> Floats:
    predictor.offsets(table)  # This refuses rows whose offset is undefined.
    outputs = term_values(predictor.model, table)
    return outputs.T if len(outputs) else np.zeros((table.n_rows, 1))


class AdditiveEstimator(TransformerMixin, BaseGPEstimator):
    """The base of the estimators that `_additive` trains."""

    max_instructions: int | None
    max_terms: int | None
    min_support: int
    monotonic_cst: Any
    interaction_cst: Any
    terms: Sequence[str] | None
    offset: str | None
    # The key of the loss in ``front_``.
    _front_loss: str
    # Whether the search also reads the numeric columns uncentred, for ratios and logarithms.
    _reads_uncentred: ClassVar = True
    _state: Any

    def _read_state(self, value: StoredValue) -> FittedState:
        return read_sum_state(value, is_regressor(self))

    @abstractmethod
    def _default_budget(self, n_outputs: int) -> int:
        """Return the instructions that ``max_instructions=None`` allows the search."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, memory map, sparse matrix, list of rows or of dicts, or pandas, polars or
            Arrow frame; or a lazy table of polars, pyarrow, DuckDB or Dask (:doc:`/large_data`).
            Text, dates and missing values are allowed.
        y : array-like of shape (n_samples,) or str
            The labels or the values to predict, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column. A row of weight zero has no effect.
        groups : array-like of shape (n_samples,) or str, default=None
            A label for each row's group, such as its patient or customer, or the name of their
            column. Every split inside the fit keeps a group together (:ref:`groups`).
        X_val : table of shape (n_validation, n_features), default=None
            Validation rows, which decide when the search stops and how large the model is. By
            default they are held out of ``X``.
        y_val : array-like of shape (n_validation,) or str, default=None
            Their labels or values, or the name of their column.
        sample_weight_val : array-like of shape (n_validation,) or str, default=None
            Their weights, or the name of their column.

        Returns
        -------
        self
            The fitted estimator.
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError(
                "X_val and y_val must be given together, and sample_weight_val needs both."
            )
        validation = None if X_val is None else (X_val, y_val, sample_weight_val, None)
        return self._fit((X, y, sample_weight, groups), validation)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_instructions is not None:
            check_integer("max_instructions", self.max_instructions, 1, MAX_BUDGET)
        if self.max_terms is not None:
            check_integer("max_terms", self.max_terms, 1)
        check_integer("min_support", self.min_support, 1)
        parse_terms(self.terms)
        parse_offset(self.offset)

    def _is_sum_of_terms(self) -> bool:
        """Return whether the model is a sum of terms or, before a fit, whether it will be."""
        return True

    def _offset(self, table: Table, baseline: Model) -> Offset | None:
        term = parse_offset(self.offset)
        if not term:
            return None
        if baseline.link is Link.SOFTMAX:
            raise ValueError("offset is not supported for multiclass classification.")
        offset = compile_offset(term, table)
        if _is_about_first_class(baseline, "offset"):
            return compile_offset(ParsedTerm(f"-({term.text})", term.origin), table)
        return offset

    def _formulas(self) -> list[ParsedTerm]:
        terms = parse_terms(self.terms)
        offset = parse_offset(self.offset)
        return [*terms, offset] if offset else terms

    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        budget = self.max_instructions or self._default_budget(len(indices))
        output = preprocessor.shared(
            indices,
            warm_starts,
            max_named=NAMES_PER_INSTRUCTION * budget,
            min_rows=self.min_support,
            with_uncentred=self._reads_uncentred,
        )
        return [output]

    def _staged(
        self, X: ArrayLike, function: Callable[[Predictor, Table], Floats]
    ) -> Iterator[Floats]:
        table = self._read(X)
        for stage in self._state.stages:
            yield function(Predictor(stage.apply_to(self._state.model)), table)

    def _constraints(
        self, context: FitContext, output: OutputSpec, given: Sequence[GivenTerm]
    ) -> Constraints:
        """Return the user's constraints, with a shape chosen for each column that is "auto"."""
        table = context.data.table
        features = output.model_features
        directions, turns, automatic = read_shapes(self.monotonic_cst, table)
        codes = {term.program: special_code(term.program, features) for term in given}
        constraints = read_interactions(self.interaction_cst, table)._replace(
            max_terms=None if self.max_terms is None else int(self.max_terms),
            min_support=int(self.min_support),
            special_codes=tuple(code for code in codes.values() if code),
            orders=orders_of(table.columns),
        )
        if not (directions or turns or automatic):
            return constraints
        if len(context.classes) > 2:
            raise ValueError("monotonic_cst is not supported for multiclass classification.")
        constraints = constraints.with_shapes(directions, turns)
        if _is_about_first_class(context.baseline, "monotonic_cst"):
            constraints = constraints.mirrored()
        if not automatic or not context.class_indices:
            return constraints
        ordinary = [program for program, code in codes.items() if not code]
        return with_automatic_shapes(
            constraints, automatic, context, given=ordinary, features=features
        )

    def _train_sum(
        self,
        context: FitContext,
        search: ProposerSettings,
        scorer: Scorer | None = None,
        **settings: Any,
    ) -> SumState:
        """Run the trainer, under the user's constraints and these other `TrainerParams`."""
        loss = context.loss
        output, given = given_terms(context, parse_terms(self.terms), settings["ops"])
        constraints = self._constraints(context, output, given)
        for term in given:
            check_term(term.parsed, term.program, output.model_features, constraints)
        sizes = [term.size for term in given]
        limit = self.max_instructions
        if offset := context.offset:
            parsed = ParsedTerm(str(self.offset), "offset")
            check_term(parsed, offset.program, offset.features, constraints, weight=1)
            sizes.append(term_size(offset.program, offset.features))
        _check_room("max_instructions", limit, sum(sizes))
        _check_room("max_terms", self.max_terms, len(sizes))
        size_limit = int(limit or MAX_BUDGET) - sum(sizes)
        params = TrainerParams(
            loss=loss,
            budget=self._default_budget(loss.n_outputs) if limit is None else size_limit,
            size_limit=size_limit,
            constraints=constraints,
            n_given=len(sizes),
            clip=self.clip,
            n_runs=self.n_runs,
            **settings,
        )
        given = decorrelated(given, output.model_features, constraints)
        return train_sum(context, search, params, output, given=given, scorer=scorer)

    def _set_fitted_state(self, state: Any) -> None:
        super()._set_fitted_state(state)
        if not isinstance(state, SumState):
            for name in "intercept_", "monotonic_cst_", "_term_table", "front_":
                self.__dict__.pop(name, None)
            return
        intercepts = np.array([function.intercept for function in state.model.functions])
        self.intercept_ = intercepts if len(intercepts) > 1 else float(intercepts[0])
        self.monotonic_cst_ = shapes_by_name(state.model)
        # Printing the terms takes time that most fits should not pay.
        self._term_table = cache(partial(term_table, state.model))
        self.front_ = {
            "n_instructions": np.array(
                [stage.n_instructions(state.model) for stage in state.stages]
            ),
            self._front_loss: np.array([stage.loss for stage in state.stages]),
            "error": np.array([stage.error for stage in state.stages]),
        }

    @property
    def terms_(self) -> dict[str, Any]:
        """The model as a table, with an entry for each term."""
        check_is_fitted(self)
        return copy.deepcopy(self._term_table())

    def pruned(self, max_instructions: int) -> Self:
        """Return the largest model on ``front_`` that fits a limit, without refitting.

        Fitting again with this ``max_instructions`` usually does a little better, since the search
        then looks for terms that suit the limit.

        Parameters
        ----------
        max_instructions : int
            The most instructions that the model may have. The given ``terms`` are always kept.

        Returns
        -------
        estimator
            A fitted copy; this estimator is unchanged.
        """
        check_is_fitted(self)
        check_integer("max_instructions", max_instructions, 1)
        sizes = self.front_["n_instructions"]
        if max_instructions < sizes[0]:
            raise ValueError(
                f"max_instructions is {max_instructions}, but the smallest model on front_ has "
                f"{sizes[0]}. Any given terms are kept."
            )
        n_stages = int(np.count_nonzero(sizes <= max_instructions))
        smaller = self._copy_with(without_unread_cells(self._state.truncated(n_stages)))
        return smaller.set_params(max_instructions=min(max_instructions, MAX_BUDGET))

    def refitted(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        prior_rows: float | None = None,
    ) -> Self:
        """Return a model with the same terms, and with weights fitted to new rows.

        The weights are shrunk towards the old ones, more strongly if the new rows are few or noisy.
        The predictions for those rows add up to their observed totals, and the constraints still
        hold. See :ref:`refitting`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The new rows, which may be lazy. Only the columns that the model reads are needed.
        y : array-like of shape (n_samples,) or str
            Their labels or values, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column.
        groups : array-like of shape (n_samples,) or str, default=None
            A label for each row's group, or the name of their column. Rows of one group count
            for less than independent rows.
        prior_rows : float, default=None
            How many rows the old weights count as. With 0 they count for nothing, and with
            ``math.inf`` only the totals are matched. None lets the new rows decide.

        Returns
        -------
        estimator
            A fitted copy; this estimator is unchanged.
        """
        check_is_fitted(self)
        refit = read_refit(self, self._state, (X, y, sample_weight, groups), prior_rows)
        with one_blas_thread():
            state = refitted_sum(self._state, refit)
        return self._copy_with(as_refitted(state, refit))

    def transform(self, X: ArrayLike) -> Floats:
        """Give the value of each term, before its weight, as a feature for another model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_samples, n_terms)
            A column for each entry of ``terms_``. A model that has no term gives one of zeros.
        """
        return predict_in_batches(X, self._computation(_terms), self.get_feature_names_out())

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
        n_terms = self._state.model.n_terms
        return np.array([f"term_{k + 1}" for k in range(max(n_terms, 1))], object)
