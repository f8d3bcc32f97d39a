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
from .._model.features import Column, Kind, NumericFeature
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
        self, y: Any, sample_weight: Any, n_rows: int, classes: NDArray[Any] | None, subject: str
    ) -> Targets:
        """Return the checked targets. ``subject`` names them in an error."""

    @abstractmethod
    def _outputs(self, data: TrainingSet, classes: NDArray[Any]) -> tuple[Model, list[int]]:
        """Return the constant model, and the indices of the outputs that can be learnt."""

    def _check_fitted_model(self, table: Table, y: ClassIndices) -> None:
        """Warn if the fitted model is of no use on its training rows."""

    def _pilot(self, state: FittedState, data: TrainingSet) -> Computation | None:
        """Return a fit's probabilities, if it was on a sample and should be redone on hard rows."""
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
        found = (token for formula in self._formulas() for token in tokens(formula.text))
        return frozenset(token.value for token in found if token.kind in ("text", "number"))

    def _few_categories(self) -> int:
        """Return the most categories whose values may be learnt from the rows that they code."""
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
        clock = (time.time(), self.max_time or np.inf)
        resume = resume and self.__sklearn_is_fitted__()
        seeds = self._seed(), self._state.n_fits if resume else 0
        bar = Progress(bool(self.verbose), type(self).__name__, self._loss_name())
        threads = n_threads(self.n_jobs)
        with closing(bar), using_threads(threads):
            limits = self.max_samples, threads
            yield FitStart(is_regressor(self), resume, *seeds, *clock, bar, *limits)

    def _fit(self, given: Labelled, validation: Labelled | None = None) -> Self:
        with self._start_fit(self.warm_start) as start:
            state, data = self._fit_table(given, validation, start, None)
            is_capped = data.table.n_represented > (self.max_samples or np.inf)
            may_repeat = not is_capped and start.leaves_time_to_repeat()
            if may_repeat and (pilot := self._pilot(state, data)):
                del data
                state, data = self._fit_table(given, validation, start, pilot)
        self._set_fitted_state(state)
        self._check_fitted_model(data.table, data.y)
        return self

    def _fit_table(
        self,
        given: Labelled,
        validation: Labelled | None,
        start: FitStart,
        pilot: Computation | None,
    ) -> tuple[FittedState, TrainingSet]:
        """Return a fit on a table or on a sample of it, and what that learnt from."""
        known = self._state.classes if start.resume else None
        match = self._match_columns if start.resume else lambda source: source
        rows = labelled_rows(
            *given, start.sampling_plan(known, pilot), match, self.categorical_features
        )
        source = rows.source
        targets = self._read_targets(
            rows.y, rows.sample_weight, source.n_rows, known, "With warm_start, y"
        )
        repeats = self._repeats(rows, targets)
        evidence = CategoryEvidence(repeats, rows.categories.frequent(), self._named_labels())
        table = read_training_table(source, self.categorical_features, targets.rows, evidence)
        table = replace(table, expansion=rows.expansion, has_hard_rows=bool(pilot))
        held_out = held_out_source = None
        if validation:
            held_out, held_out_source = self._read_validation(
                validation, start, table, targets.classes
            )
        data = TrainingSet(table, targets.y, targets.weights, held_out, targets.sample_weight)
        shares = rows.categories.shares(table.columns, targets.classes)
        data = replace(data, category_shares=shares, extent=rows.extent)
        data = self._with_units(
            data, repeats, read_groups(rows.groups, source.n_rows, targets.rows)
        )
        state = self._fit_training_set(
            source, data, targets.classes, start, rows.whole, held_out_source
        )
        state = replace(state, n_rows=state.n_rows or table.n_rows)
        return state if rows.numbers is None else state.renumbered(rows.numbers), data

    def _repeats(self, rows: LabelledRows, targets: Targets) -> Indices | None:
        """Return the observations in each row, if the rows are a whole frequency table."""
        if rows.expansion is not None:
            return None
        return count_repeats(rows.source, targets, self.frequency_weights)

    def _with_units(
        self, data: TrainingSet, repeats: Indices | None, groups: Indices | None
    ) -> TrainingSet:
        """Return the data with its independent units made plain, so that splits can keep to them.

        The user's ``groups`` are units. So is each observation in a table with ``repeats``, and
        else each row with its copies.
        """
        if repeats is not None:
            return data.repeated(repeats).grouped(
                None if groups is None else groups.repeat(repeats)
            )
        if groups is None and self._keeps_copies_together():
            groups = find_copies(data.table, data.y)
        return data.grouped(groups)

    def _read_validation(
        self, given: Labelled, start: FitStart, training: Table, classes: NDArray[Any]
    ) -> tuple[TrainingSet, Source]:
        """Return the user's validation rows, as a fit reads them and as they were given."""
        columns = training.columns
        every = range(len(training.columns))

        def match(source: Source) -> Source:
            return match_columns(source, columns, training.naming, type(self).__name__, every)

        plan = start.sampling_plan(classes)._replace(max_samples=None)
        source, y, weights, *_ = labelled_rows(*given, plan, match)
        table = read_table(source, columns, every)
        targets = self._read_targets(y, weights, source.n_rows, classes, "y_val")
        table = table if targets.rows is None else table.take(targets.rows)
        weighted = TrainingSet(table, targets.y, targets.weights, None, targets.sample_weight)
        return weighted, source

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
        progress = start.progress
        warm_starts = self._warm_starts(data.table.columns, scale) if start.resume else ()
        fixed = frozenset[int]()
        if offset := self._offset(data.table, baseline):
            data = data.with_offsets(offset.values)
            fixed = frozenset(offset.required)
            if any(f.column in fixed for own in warm_starts for f in own.features):
                warm_starts = ()
        loss = self._loss(data, indices)
        preprocessor = Preprocessor(
            data, loss, scale, self.clip, self._few_categories(), fixed, progress.report_rows
        )
        outputs = self._features(preprocessor, indices, warm_starts)
        rng = np.random.default_rng([start.seed, start.n_fits])
        searched = replace(data, table=preprocessor.table, sample_weight=None)
        with one_blas_thread(), open_pool(searched, self.n_jobs, start.deadline, progress) as pool:
            state = self._train(
                FitContext(
                    data,
                    loss,
                    pool,
                    classes,
                    baseline,
                    indices,
                    outputs,
                    warm_starts,
                    start.n_fits + 1,
                    rng,
                    source,
                    offset,
                    whole,
                    validation_source,
                )
            )
        provenance = {"Training rows": f"{data.table.n_represented:,}", **versions()}
        return without_unread_cells(replace(state, provenance=provenance))

    def _warm_starts(self, columns: Sequence[Column], scale: bool) -> Sequence[WarmStartState]:
        """Return the last fit's programs, or none if a change of ``scale`` has voided them."""
        features = [f for start in self._state.warm_starts for f in start.features]
        for k in sorted({feature.column for feature in features}):
            before, now = (_describe(own[k]) for own in (self._state.model.columns, columns))
            if before != now:
                raise ValueError(
                    f"Column {columns[k].name!r} has changed from {before} to {now} since the last "
                    "fit. Give it the same type, or fit afresh."
                )
        if any(isinstance(f, NumericFeature) and f.is_scaled != scale for f in features):
            return ()
        return self._state.warm_starts

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        try:
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise ValueError(f"Bad random_state: {error}") from None


def _describe(column: Column) -> str:
    if column.categories is not None:
        return "categories"
    return DESCRIPTIONS[column.kind if column.kind.is_temporal else Kind.NUMBER]
