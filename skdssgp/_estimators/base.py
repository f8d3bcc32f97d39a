"""What the four classifiers share: reading the data, predicting, and being stored."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._control import Control
from .._model import Lineage, Model, Scorer
from .._pool import Pool, deadline_after
from .._prediction import Floats, Predictor, predicted_classes, probabilities
from .._preprocessing import Preprocessor, spread_rows
from .._problem import Head, TrainingSet
from .._progress import Progress
from .._records import Entry, hardness_table, history_table, importances, run_table
from .._table import Source, Table, check_columns, open_source, read_table, read_training_table
from .._targets import (
    class_totals,
    combine_weights,
    encode_labels,
    find_classes,
    read_labels,
    read_weights,
)
from .._validation import check_flag, check_integer, check_number

# The score of a class with no rows, or minus that of a class with all of them.
_ABSENT = -30.0


class Learnt(NamedTuple):
    """A scorer for each head that was given, and the rest of what a fit leaves."""

    scorers: Sequence[Scorer]
    lineages: Sequence[Lineage]
    entries: Sequence[Entry]
    stages: Sequence[dict[int, tuple[float, ...]]] = ()


class Task(NamedTuple):
    """What a classifier's own algorithm is given. ``earlier`` is empty in a fresh fit."""

    pool: Pool
    heads: Sequence[Head]
    classes: NDArray[Any]
    earlier: Sequence[Lineage]
    rng: np.random.Generator


class BaseGPClassifier(ClassifierMixin, BaseEstimator, ABC):
    population_size: int
    n_runs: int
    class_weight: Any
    categorical_features: Any
    max_time: float | None
    warm_start: bool
    n_jobs: int | None
    random_state: Any
    verbose: int

    _model: Model
    _lineages: tuple[Lineage, ...]
    _n_fits: int

    @abstractmethod
    def _progress(self, n_heads: int) -> Progress:
        """The progress bar of a fit."""

    @abstractmethod
    def _learn(self, task: Task) -> Learnt:
        """The classifier's own algorithm."""

    def _finish(
        self, model: Model, learnt: Learnt, data: TrainingSet, classes: NDArray[Any]
    ) -> None:
        predictor, table = Predictor(model), replace(data.table, strides={})
        shares = importances(predictor, table, lambda t: probabilities(predictor.scores(t))[None])
        self._adopt(model, classes, shares[0])

    def _check_parameters(self) -> None:
        check_integer("population_size", self.population_size, 4, 100_000)
        check_integer("n_runs", self.n_runs, 1, 10_000)
        check_flag("warm_start", self.warm_start)
        if self.max_time is not None:
            check_number("max_time", self.max_time, 0, np.inf, strict=True)
        if self.n_jobs is not None:
            check_integer("n_jobs", self.n_jobs, -(2**15), 2**15)
        if not isinstance(self.verbose, bool | np.bool_):
            check_integer("verbose", self.verbose, 0)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, validation: tuple[Any, Any, Any] | None = None
    ) -> Self:
        deadline = self._start()
        source = open_source(X)
        labels, weights = read_labels(y, source.n_rows), read_weights(sample_weight, source.n_rows)
        rows = None
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            labels, weights = labels[rows], weights[rows]
        resume = self.warm_start and self.__sklearn_is_fitted__()
        classes = self.classes_ if resume else find_classes(labels)
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; two are needed.")
        if resume:
            self._check_columns(source)
        table = read_training_table(source, self.categorical_features, rows)
        codes = encode_labels(labels, classes)
        data = TrainingSet(
            table, codes, combine_weights(codes, classes, weights, self.class_weight)
        )
        if validation:
            data = replace(data, validation=self._read_validation(*validation, table, classes))
        self._train(data, classes, resume, deadline)
        self._warn_if_one_class(table, codes)
        return self

    def _read_validation(
        self, X: Any, y: Any, sample_weight: Any, like: Table, classes: NDArray[Any]
    ) -> TrainingSet:
        source = open_source(X)
        check_columns(
            source, [column.name for column in like.columns], like.named, type(self).__name__
        )
        table = read_table(source, like.columns, range(len(like.columns)))
        codes = encode_labels(read_labels(y, source.n_rows), classes)
        weights = read_weights(sample_weight, source.n_rows)
        return TrainingSet(
            table, codes, combine_weights(codes, classes, weights, self.class_weight)
        )

    def _start(self) -> float:
        """Check the parameters, and start the clock."""
        self._check_parameters()
        return deadline_after(self.max_time)

    def _train(
        self,
        data: TrainingSet,
        classes: NDArray[Any],
        resume: bool,
        deadline: float,
    ) -> None:
        """The estimator changes only at the end, so a fit that fails loses nothing."""
        table, codes, weights = data.table, data.labels, data.weights
        present = class_totals(codes, weights, len(classes)) > 0
        targets = [1] if len(classes) == 2 else list(range(len(classes)))
        preprocessor = Preprocessor(table, codes, weights, getattr(self, "scale", True))
        earlier = self._lineages if resume else ()
        features = {lineage.target: lineage.features for lineage in earlier}
        heads = [
            Head(target, *preprocessor.features(target, features.get(target, ())))
            for target in targets
            if present[target] and present.sum() > 1
        ]
        n_fits = self._n_fits if resume else 0
        rng = np.random.default_rng([self._seed(), n_fits])
        data = replace(data, table=preprocessor.table)
        with closing(self._progress(len(heads))) as progress:
            pool = Pool(data, self.n_jobs, Control(deadline, report=progress.report), progress)
            learnt = (
                self._learn(Task(pool, heads, classes, earlier, rng))
                if heads
                else Learnt((), (), ())
            )

        scorers = {t: Scorer((), (), (), -_ABSENT if present[t] else _ABSENT) for t in targets}
        if heads:
            scorers |= dict(zip((head.target for head in heads), learnt.scorers, strict=True))
        model = Model(table.columns, table.named, tuple(classes.tolist()), tuple(scorers.values()))
        self._finish(model, learnt, data, classes)
        self._lineages, self._n_fits = tuple(learnt.lineages), n_fits + 1
        self.runs_ = run_table(learnt.entries)
        self.history_ = history_table(learnt.entries)
        self.hardness_ = hardness_table(learnt.entries)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        try:
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise ValueError(f"Bad random_state: {error}") from None

    def _adopt(self, model: Model, classes: NDArray[Any], shares: Floats) -> None:
        """Take the model, and set the attributes that follow from it."""
        self._model, self._predictor = model, Predictor(model)
        self.classes_, self.n_features_in_ = classes, len(model.columns)
        self.n_instructions_, self.feature_importances_ = model.n_instructions, shares
        vars(self).pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([column.name for column in model.columns], object)

    def _warn_if_one_class(self, table: Table, codes: NDArray[np.unsignedinteger]) -> None:
        # A rare class may be predicted only on its own few rows, so those are tried as well.
        rarest = np.flatnonzero(codes == class_totals(codes, None, len(self.classes_)).argmin())
        rows = np.append(spread_rows(table.n_rows, 2048), rarest[spread_rows(len(rarest), 2048)])
        predicted = predicted_classes(self._predictor.scores(table.take(rows)))
        if (predicted == predicted[0]).all():
            warnings.warn(
                f"The fitted model predicts only one class, {self._model.classes[predicted[0]]!r}. "
                "Try class_weight='balanced', more runs or more time, or choose a threshold on "
                "predict_proba with TunedThresholdClassifierCV.",
                stacklevel=4,
            )

    def _check_columns(self, source: Source) -> None:
        names = [column.name for column in self._model.columns]
        check_columns(source, names, self._model.named, type(self).__name__)

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        source = open_source(X)
        self._check_columns(source)
        return read_table(source, self._model.columns, self._predictor.used_columns)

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
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
