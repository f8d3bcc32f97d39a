"""The steps of a fit that all estimators share: check, read, preprocess, train and store."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor
from sklearn.utils import check_random_state

from .._data import (
    CategoryEvidence,
    Source,
    Table,
    match_columns,
    read_table,
    read_training_table,
)
from .._data.encoding import DESCRIPTIONS
from .._data.frequencies import check_frequency_weights, count_repeats
from .._data.groups import find_copies, read_groups
from .._data.streams import Computation, LabelledRows, WholeTable, labelled_rows
from .._data.targets import Targets
from .._formula.terms.parsing import ParsedTerm
from .._formula.terms.tokens import tokens
from .._glm.losses.base import Loss
from .._model.features import Column, Feature, Kind, NumericFeature
from .._model.forgetting import without_unread_cells
from .._model.model import Model
from .._model.state import FittedState, WarmStartState
from .._training.context import FitContext
from .._training.parallel.blas import one_blas_thread
from .._training.parallel.pool import n_threads, open_pool
from .._training.parallel.progress import Progress
from .._training.prediction.offset import Offset
from .._training.preprocessing.preprocessor import Preprocessor
from .._training.preprocessing.problem import OutputSpec, TrainingSet
from .._utils.threads import using_threads
from .._utils.typing import ClassIndices, Indices
from .._utils.validation import check_flag, check_integer, check_number
from .._utils.versions import versions
from .fitted import FittedEstimator
from .start import FitStart

# X, y, sample_weight and groups, as the user gave them.
Labelled = tuple[Any, Any, Any, Any]


def check_population_size(size: Any) -> None:
    """Raise unless a population of this size can hold a tournament of four."""
    check_integer("population_size", size, 4, 100_000)


class BaseGPEstimator(FittedEstimator):
    """Runs a fit. One subclass supplies the kind of target, and another the trainer."""

    # Like scikit-learn's splitters, a fit takes any groups that are routed, without being asked.
    __metadata_request__fit: ClassVar = {"groups": True}

    population_size: int
    n_runs: int
    categorical_features: Any
    frequency_weights: bool | str
    clip: bool
    max_samples: int | None
    max_time: float | None
    warm_start: bool
    n_jobs: int | None
    random_state: Any
    verbose: int

    @abstractmethod
    def _read_targets(
        self, rows: LabelledRows, classes: NDArray[Any] | None, subject: str
    ) -> Targets:
        """Return the rows' checked targets. ``subject`` names them in an error."""

    @abstractmethod
    def _outputs(self, data: TrainingSet, classes: NDArray[Any]) -> tuple[Model, list[int]]:
        """Return the constant model, and the indices of the outputs that can be learnt."""

    def _check_fitted_model(self, table: Table, y: ClassIndices) -> None:
        """Warn if the fitted model is of no use on its training rows."""

    def _pilot(self, state: FittedState, data: TrainingSet) -> Computation | None:
        """Return the probabilities by which to draw a sample of harder rows, if one is needed."""
        return None

    def _keeps_copies_together(self) -> bool:
        """Return whether copies of a row count as a group, if the user gives none."""
        return True

    def _offset(self, table: Table, baseline: Model) -> Offset | None:
        """Return the part of the score that the user gives, if any."""
        return None

    def _formulas(self) -> Sequence[ParsedTerm]:
        """Return the formulas that the user gives."""
        return ()

    def _named_labels(self) -> frozenset[str]:
        """Return the texts and numbers in the user's formulas, of which any may name a category."""
        return frozenset(
            token.value
            for formula in self._formulas()
            for token in tokens(formula.text)
            if token.kind in ("text", "number")
        )

    def _few_categories(self) -> int:
        """Return the most categories that a column may have to be encoded without cross-fitting."""
        return 8

    @abstractmethod
    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        """Return the features that the trainer needs."""

    @abstractmethod
    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        """Return the loss of the outputs that can be learnt."""

    @abstractmethod
    def _loss_name(self) -> str:
        """Return the name of what the search minimises, for the progress bar and the plots."""

    @abstractmethod
    def _train(self, context: FitContext) -> FittedState:
        """Run the estimator's trainer."""

    def _check_parameters(self) -> None:
        check_integer("n_runs", self.n_runs, 1, 10_000)
        check_frequency_weights(self.frequency_weights)
        check_flag("clip", self.clip)
        check_flag("warm_start", self.warm_start)
        if self.max_samples is not None:
            check_integer("max_samples", self.max_samples, 1)
        if self.max_time is not None:
            check_number("max_time", self.max_time, 0, np.inf, strict=True)
        if self.n_jobs is not None:
            check_integer("n_jobs", self.n_jobs, -(2**15), 2**15)
        if not isinstance(self.verbose, bool | np.bool_):
            check_integer("verbose", self.verbose, 0)

    @contextmanager
    def _start_fit(self, resume: bool) -> Iterator[FitStart]:
        """Check the parameters, start the clock, and show the progress bar within the context."""
        self._check_parameters()
        resume = resume and self.__sklearn_is_fitted__()
        start = FitStart(
            is_regression=is_regressor(self),
            resume=resume,
            seed=self._seed(),
            n_fits=self._state.n_fits if resume else 0,
            started=time.time(),
            max_time=self.max_time or np.inf,
            max_samples=self.max_samples,
            n_threads=n_threads(self.n_jobs),
            progress=Progress(bool(self.verbose), type(self).__name__, self._loss_name()),
        )
        with closing(start.progress), using_threads(start.n_threads):
            yield start

    def _fit(self, given: Labelled, validation: Labelled | None = None) -> Self:
        with self._start_fit(self.warm_start) as start:
            state, data = self._fit_table(given, validation, start)
            is_capped = data.table.n_represented > (self.max_samples or np.inf)
            if not is_capped and start.leaves_time_to_repeat():
                pilot = self._pilot(state, data)
                if pilot:
                    del data  # Two samples must not be in memory at once.
                    state, data = self._fit_table(given, validation, start, pilot)
        self._set_fitted_state(state)
        self._check_fitted_model(data.table, data.y)
        return self

    def _fit_table(
        self,
        given: Labelled,
        validation: Labelled | None,
        start: FitStart,
        pilot: Computation | None = None,
    ) -> tuple[FittedState, TrainingSet]:
        """Fit on a table or on a sample of it, and return the state and the training rows."""
        known = self._state.classes if start.resume else None
        rows = labelled_rows(
            *given,
            plan=start.sampling_plan(known, pilot),
            match=self._match_columns if start.resume else lambda source: source,
            categorical_features=self.categorical_features,
        )
        source = rows.source
        targets = self._read_targets(rows, known, subject="With warm_start, y")
        repeats = self._repeats(rows, targets)
        evidence = CategoryEvidence(repeats, rows.categories.frequent(), self._named_labels())
        table = read_training_table(source, self.categorical_features, targets.rows, evidence)
        table = replace(table, expansion=rows.expansion, has_hard_rows=bool(pilot))
        validation_set = None
        validation_source = None
        if validation:
            validation_set, validation_source = self._read_validation(
                validation, start, table, targets.classes
            )
        data = TrainingSet(
            table,
            targets.y,
            targets.weights,
            validation=validation_set,
            sample_weight=targets.sample_weight,
            category_shares=rows.categories.shares(table.columns, targets.classes),
            extent=rows.extent,
        )
        groups = read_groups(rows.groups, source.n_rows, targets.rows)
        data = self._with_groups(data, repeats, groups)
        state = self._fit_training_set(
            source,
            data,
            targets.classes,
            start,
            whole=rows.whole,
            validation_source=validation_source,
        )
        state = replace(state, n_rows=state.n_rows or table.n_rows)
        if rows.numbers is not None:
            state = state.renumbered(rows.numbers)
        return state, data

    def _repeats(self, rows: LabelledRows, targets: Targets) -> Indices | None:
        """Return the observations in each row, if the rows are a whole frequency table."""
        if rows.expansion is not None:
            return None
        return count_repeats(rows.source, targets, self.frequency_weights)

    def _with_groups(
        self, data: TrainingSet, repeats: Indices | None, groups: Indices | None = None
    ) -> TrainingSet:
        """Return the data with the groups that every split must keep together.

        A frequency table, which has ``repeats``, gets a row for each observation. In another table
        without the user's ``groups``, a row and its copies are a group.
        """
        if repeats is not None:
            data = data.repeated(repeats)
            if groups is not None:
                groups = groups.repeat(repeats)
        elif groups is None and self._keeps_copies_together():
            groups = find_copies(data.table, data.y)
        return data.grouped(groups)

    def _read_validation(
        self, given: Labelled, start: FitStart, training: Table, classes: NDArray[Any]
    ) -> tuple[TrainingSet, Source]:
        """Return the user's validation rows, as a fit reads them and as they were given."""
        columns = training.columns
        indices = range(len(columns))

        def match(source: Source) -> Source:
            return match_columns(source, columns, training.naming, type(self).__name__, indices)

        plan = start.sampling_plan(classes)._replace(max_samples=None)
        rows = labelled_rows(*given, plan=plan, match=match)
        table = read_table(rows.source, columns, indices)
        targets = self._read_targets(rows, classes, subject="y_val")
        if targets.rows is not None:
            table = table.take(targets.rows)
        data = TrainingSet(table, targets.y, targets.weights, sample_weight=targets.sample_weight)
        return data, rows.source

    def _fit_training_set(
        self,
        source: Source,
        data: TrainingSet,
        classes: NDArray[Any],
        start: FitStart,
        whole: WholeTable | None = None,
        validation_source: Source | None = None,
    ) -> FittedState:
        """Preprocess and train. The estimator does not change, so a failed fit loses nothing."""
        baseline, indices = self._outputs(data, classes)
        scale = getattr(self, "scale", True)
        warm_starts = self._warm_starts(data.table.columns, scale) if start.resume else ()
        offset = self._offset(data.table, baseline)
        offset_columns = frozenset(offset.required if offset else ())
        if offset:
            data = data.with_offsets(offset.values)
        # The search may not read the offset's columns, so it cannot resume programs that do.
        if any(feature.column in offset_columns for feature in _features_of(warm_starts)):
            warm_starts = ()
        loss = self._loss(data, indices)
        preprocessor = Preprocessor(
            data,
            loss,
            scale=scale,
            clip=self.clip,
            few=self._few_categories(),
            ignored=offset_columns,
            report=start.progress.report_rows,
        )
        outputs = self._features(preprocessor, indices, warm_starts)
        searched = replace(data, table=preprocessor.table, sample_weight=None)
        with (
            one_blas_thread(),
            open_pool(searched, self.n_jobs, start.deadline, start.progress) as pool,
        ):
            context = FitContext(
                data=data,
                loss=loss,
                pool=pool,
                classes=classes,
                baseline=baseline,
                class_indices=indices,
                outputs=outputs,
                warm_starts=warm_starts,
                n_fits=start.n_fits + 1,
                rng=np.random.default_rng([start.seed, start.n_fits]),
                source=source,
                offset=offset,
                whole=whole,
                validation_source=validation_source,
            )
            state = self._train(context)
        provenance = {"Training rows": f"{data.table.n_represented:,}", **versions()}
        return without_unread_cells(replace(state, provenance=provenance))

    def _warm_starts(self, columns: Sequence[Column], scale: bool) -> Sequence[WarmStartState]:
        """Return the last fit's programs, or none if a change of ``scale`` has voided them."""
        features = _features_of(self._state.warm_starts)
        for k in sorted({feature.column for feature in features}):
            before = _describe(self._state.model.columns[k])
            now = _describe(columns[k])
            if before != now:
                raise ValueError(
                    f"Column {columns[k].name!r} has changed from {before} to {now} since the last "
                    "fit. Give it the same type, or fit afresh."
                )
        for feature in features:
            if isinstance(feature, NumericFeature) and feature.is_scaled != scale:
                return ()
        return self._state.warm_starts

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        try:
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise ValueError(f"Bad random_state: {error}") from None


def _features_of(warm_starts: Sequence[WarmStartState]) -> list[Feature]:
    return [feature for start in warm_starts for feature in start.features]


def _describe(column: Column) -> str:
    """Return the type of a column in words."""
    if column.categories is not None:
        return "categories"
    return DESCRIPTIONS[column.kind if column.kind.is_temporal else Kind.NUMBER]
