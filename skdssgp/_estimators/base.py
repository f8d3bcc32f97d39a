"""What the four classifiers share in fitting: reading the data, and the frame of a fit."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from .._data import Table, check_columns, open_source, read_table, read_training_table
from .._data.targets import (
    class_totals,
    combine_weights,
    encode_labels,
    find_classes,
    read_labels,
    read_weights,
)
from .._history.records import Entry, hardness_table, history_table, importances, run_table
from .._model.model import Lineage, Model, Scorer, scored_classes
from .._model.state import Fitted
from .._parallel.blas import one_blas_thread
from .._parallel.pool import Pool, deadline_after, open_pool
from .._parallel.progress import Progress
from .._prediction.predictor import Predictor, predicted_classes, probabilities
from .._preprocessing.preprocessor import Preprocessor, spread_rows
from .._preprocessing.problem import Head, TrainingSet
from .._utils.validation import check_flag, check_integer, check_number
from .fitted import FittedClassifier

# The size of the score of a class with no rows, or with all. Among several classes it must be
# beyond any score that the others can have.
_SURE_OF_TWO, _SURE_OF_MANY = 30.0, 1e6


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


def _require_every_class(
    name: str, codes: NDArray[np.unsignedinteger], classes: NDArray[Any]
) -> None:
    if absent := classes[class_totals(codes, None, len(classes)) == 0].tolist():
        raise ValueError(f"{name} must have rows of every class, and has none of {absent}.")


class BaseGPClassifier(FittedClassifier, ABC):
    population_size: int
    n_runs: int
    class_weight: Any
    categorical_features: Any
    max_time: float | None
    warm_start: bool
    n_jobs: int | None
    random_state: Any
    verbose: int

    @abstractmethod
    def _progress(self, n_heads: int) -> Progress:
        """The progress bar of a fit."""

    @abstractmethod
    def _learn(self, task: Task) -> Learnt:
        """The classifier's own algorithm."""

    def _measured(self, fitted: Fitted, learnt: Learnt, data: TrainingSet) -> Fitted:
        """The fit with its importances."""
        predictor = Predictor(fitted.model)
        shares = importances(
            predictor, data.table, lambda t: probabilities(predictor.scores(t))[None]
        )
        return replace(fitted, importances=tuple(shares[0].tolist()))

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
        found = find_classes(labels)
        classes = self.classes_ if resume else found
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; two are needed.")
        if resume:
            self._check_columns(source)
        table = read_training_table(source, self.categorical_features, rows)
        codes = encode_labels(labels, classes, found)
        if resume:
            _require_every_class("With warm_start, y", codes, classes)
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
        source, names = open_source(X), [column.name for column in like.columns]
        check_columns(source, names, like.named, type(self).__name__)
        table = read_table(source, like.columns, range(len(names)))
        codes = encode_labels(read_labels(y, source.n_rows), classes)
        weights = read_weights(sample_weight, source.n_rows)
        if weights is not None:
            rows = np.flatnonzero(weights)
            table, codes, weights = table.take(rows), codes[rows], weights[rows]
        _require_every_class("y_val", codes, classes)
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
        targets = scored_classes(len(classes))
        preprocessor = Preprocessor(table, codes, weights, getattr(self, "scale", True))
        earlier = self._fitted.lineages if resume else ()
        features = {lineage.target: lineage.features for lineage in earlier}
        heads = [
            Head(target, *preprocessor.features(target, features.get(target, ())))
            for target in targets
            if present[target] and present.sum() > 1
        ]
        n_fits = self._fitted.n_fits if resume else 0
        rng = np.random.default_rng([self._seed(), n_fits])
        folded = replace(data, table=preprocessor.table)
        with (
            one_blas_thread(),
            closing(self._progress(len(heads))) as progress,
            open_pool(folded, self.n_jobs, deadline, progress) as pool,
        ):
            learnt = (
                self._learn(Task(pool, heads, classes, earlier, rng))
                if heads
                else Learnt((), (), ())
            )

        sure = _SURE_OF_TWO if len(classes) == 2 else _SURE_OF_MANY
        scorers = {t: Scorer((), (), (), sure if present[t] else -sure) for t in targets}
        scorers |= dict(zip((head.target for head in heads), learnt.scorers, strict=True))
        model = Model(table.columns, table.named, tuple(classes.tolist()), tuple(scorers.values()))
        entries = learnt.entries
        records = run_table(entries), history_table(entries), hardness_table(entries)
        fitted = Fitted(model, classes, tuple(learnt.lineages), n_fits + 1, *records)
        with one_blas_thread():
            self._adopt(self._measured(fitted, learnt, data))

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        try:
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise ValueError(f"Bad random_state: {error}") from None

    def _warn_if_one_class(self, table: Table, codes: NDArray[np.unsignedinteger]) -> None:
        # A rare class may be predicted only on its own few rows, so those are tried as well.
        rarest = np.flatnonzero(codes == class_totals(codes, None, len(self.classes_)).argmin())
        rows = np.append(spread_rows(table.n_rows, 2048), rarest[spread_rows(len(rarest), 2048)])
        predicted = predicted_classes(self._predictor.scores(table.take(rows)))
        if (predicted == predicted[0]).all():
            only = self._fitted.model.classes[predicted[0]]
            warnings.warn(
                f"The fitted model predicts only one class, {only!r}. "
                "Try class_weight='balanced', more runs or more time, or choose a threshold on "
                "predict_proba with TunedThresholdClassifierCV.",
                stacklevel=4,
            )
