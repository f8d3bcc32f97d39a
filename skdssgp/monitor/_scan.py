"""Passes over a table, in memory or lazy, that add up some totals for each of its segments."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._data import Source, Table, open_source
from .._data.cells import Distinct
from .._data.frequencies import are_counts
from .._data.series import ordered_categories
from .._data.streams import Computation
from .._data.streams.labels import check_row_parameter
from .._data.streams.opening import open_stream
from .._data.streams.prediction import Projection
from .._data.targets import Targets
from .._data.weights import NO_WEIGHT, read_batch_weights
from .._estimators.scorecard import learner_of
from .._estimators.wrappers.unwrapping import Unwrapped
from .._training.parallel.pool import n_threads
from .._training.prediction.predictor import Predictor
from .._utils.typing import Floats, Indices
from ._by_row import as_column, distinct, group_numbers, outcomes, read_amounts

MAX_SEGMENTS = 1000

# A table for ``pd.DataFrame``.
Columns = dict[str, NDArray[Any]]


T = TypeVar("T")


def added(first: Any, second: Any) -> Any:
    """Return the totals of two batches of rows together.

    Totals that are not simply sums have a method ``plus``. Containers are added item by item.
    """
    if first is None:
        return None
    if hasattr(first, "plus"):
        return first.plus(second)
    if isinstance(first, dict):
        return {key: added(first[key], second[key]) for key in first}
    if isinstance(first, list):
        return list(map(added, first, second))
    if isinstance(first, tuple):
        return type(first)(*map(added, first, second))
    return first + second


class ScoredRows(NamedTuple):
    """Some rows that have weight, with their ``numbers`` in the table.

    For each model they have a table, and ``results``: a classifier's scores, or a regressor's
    predictions. ``y`` has the indices of their classes, or their values. What the user has not
    given is empty. ``segment`` is the key of the segment that they all belong to, if any.
    """

    numbers: Indices
    tables: Sequence[Table]
    results: Sequence[Floats]
    weights: Floats
    y: NDArray[Any]
    amounts: Floats
    groups: Indices
    segment: Any = None

    def take(self, places: Indices, segment: Any) -> "ScoredRows":
        """Return the rows of one segment, given their places among these."""

        def of_segment(values: NDArray[Any]) -> NDArray[Any]:
            return values[places] if len(values) else values

        return ScoredRows(
            numbers=self.numbers[places],
            tables=[table.take(places) for table in self.tables],
            results=[results[places] for results in self.results],
            weights=self.weights[places],
            y=of_segment(self.y),
            amounts=of_segment(self.amounts),
            groups=of_segment(self.groups),
            segment=segment,
        )


class _SegmentedBatch(NamedTuple):
    """The rows of a batch, and the segment of each if there are any."""

    rows: ScoredRows
    by: Distinct | None

    def totals(self, function: Callable[[ScoredRows], T]) -> dict[Any, T]:
        """Return a function of the rows of each segment, by the segment's key."""
        if self.by is None:
            return {None: function(self.rows)}
        # Missing cells come first. NumPy sorts integers of 16 bits in linear time.
        keys = [None, *self.by.values]
        codes = (self.by.codes + 1).astype(np.int16)
        segments = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        return {
            key: function(self.rows.take(places, key))
            for key, places in zip(keys, segments, strict=False)
            if len(places)
        }


def _check_segments(n_segments: int) -> None:
    if n_segments > MAX_SEGMENTS:
        raise ValueError(
            f"by has more than {MAX_SEGMENTS} values. Round it to a period, or cut it into bands."
        )


@dataclass(frozen=True)
class _Scorer:
    """Makes a `_SegmentedBatch` of some tables. It is small enough to send to a worker.

    ``given`` has the parameters that have a value for each row, or the name of its column.
    """

    predictors: Sequence[Predictor]
    classes: NDArray[Any]
    given: Mapping[str, Any]
    is_lazy: bool

    def __call__(
        self, source: Source, tables: Sequence[Table], start: int
    ) -> _SegmentedBatch | None:
        n_rows = source.n_rows
        none: Any = np.empty(0, np.intp)
        values = {
            name: source.values(value) if isinstance(value, str) else value
            for name, value in self.given.items()
        }
        weights = read_batch_weights(values.pop("sample_weight", 1.0), n_rows).astype(float)
        columns = {name: as_column(name, value, n_rows) for name, value in values.items()}
        kept = np.flatnonzero(weights)
        if not len(kept):
            return None
        if len(kept) < n_rows:
            tables = [table.take(kept) for table in tables]
            weights = weights[kept]
            columns = {name: value[kept] for name, value in columns.items()}
        by = None
        if "by" in columns:
            by = distinct(columns["by"])
            _check_segments(len(by.values))
        rows = ScoredRows(
            numbers=start + kept,
            tables=tables,
            results=list(map(results_of, self.predictors, tables)),
            weights=weights,
            y=outcomes(columns["y"], self.classes) if "y" in columns else none,
            amounts=read_amounts(columns["amounts"]) if "amounts" in columns else none,
            groups=group_numbers(columns["groups"], self.is_lazy) if "groups" in columns else none,
        )
        return _SegmentedBatch(rows, by)


def results_of(predictor: Predictor, table: Table) -> Floats:
    """Return a regressor's predictions, or a classifier's scores."""
    is_regression = predictor.model.link.is_regression
    return predictor.predictions(table) if is_regression else predictor.scores(table)


def _itself(table: Any) -> Any:
    return table


def _batch_totals(
    projections: Sequence[Any],
    scorer: _Scorer,
    function: Callable[[ScoredRows], T],
    source: Source,
    start: int,
) -> dict[Any, T]:
    batch = scorer(source, [projection(source) for projection in projections], start)
    return batch.totals(function) if batch else {}


class Scan:
    """A table that some ``models`` score. ``given`` is as in `_Scorer`, with None for not given.

    A table in memory is scored once, as one batch. A lazy one is read again for each pass.
    """

    def __init__(self, models: Sequence[Unwrapped], X: Any, **given: Any) -> None:
        self.models = [model for _, model in models]
        self.estimators = [estimator for estimator, _ in models]
        self._stream = stream = open_stream(X)
        self.is_lazy = bool(stream)
        self._source = stream.head if stream else open_source(X)
        for name, value in given.items():
            check_row_parameter(self._source, name, value, self.is_lazy)
        # Labels of None are kept, so that reading them raises the usual error.
        self._given = {
            name: value for name, value in given.items() if value is not None or name == "y"
        }
        self._named_columns = [value for value in given.values() if isinstance(value, str)]
        self.has_segments = "by" in self._given
        self._scorer = _Scorer(
            predictors=[Predictor(model) for model in self.models],
            classes=getattr(self.estimators[0], "classes_", np.empty(0)),
            given=self._given,
            is_lazy=self.is_lazy,
        )
        readers = [self._reader(unwrapped) for unwrapped in models]
        if stream:
            stream.n_threads = n_threads(learner_of(self.estimators[-1]).n_jobs)
            # Each model reads its columns from a batch that has those of all.
            needed = [
                self._source.names[k]
                for computation, others in readers
                for k in Projection(computation, stream, self._named_columns, others).columns
            ]
            self._projections = [
                Projection(computation, stream, needed, others) for computation, others in readers
            ]
            self._has_warned = False
        else:
            self._batch = self._read_whole(readers)

    def _reader(self, unwrapped: Unwrapped) -> tuple[Computation, list[str]]:
        """Return what reads a model's columns, and the named columns that are not among them."""
        estimator, model = unwrapped
        names = {column.name for column in model.columns}
        computation = Computation(model, model.listed_columns, type(estimator).__name__, _itself)
        return computation, [name for name in self._named_columns if name not in names]

    def _read_whole(self, readers: Sequence[tuple[Computation, list[str]]]) -> _SegmentedBatch:
        tables = []
        for computation, others in readers:
            reader = computation.reader()
            tables.append(reader.read(computation.matched(self._source.without(others))))
            reader.warn()
        if not self._source.n_rows:
            raise ValueError("X has no rows.")
        batch = self._scorer(self._source, tables, start=0)
        if not batch:
            raise ValueError(NO_WEIGHT)
        return batch

    @property
    def rows(self) -> ScoredRows:
        """All the rows of a table in memory."""
        return self._batch.rows

    def without_segments(self) -> "Scan":
        """Return the scan of a table in memory as one segment."""
        whole = copy.copy(self)
        whole.has_segments = False
        whole._batch = self._batch._replace(by=None)
        return whole

    def has_counts(self) -> bool:
        """Return whether the weights count observations, as they would in a fit."""
        setting = learner_of(self.estimators[0]).frequency_weights
        if self.is_lazy or "sample_weight" not in self._given:
            return setting != "auto" and bool(setting)
        rows = self.rows
        targets = Targets(np.empty(0), rows.y, None, rows.weights, rows.numbers)
        return are_counts(self._source.without(self._named_columns), targets, setting)

    def totals(self, function: Callable[[ScoredRows], T]) -> dict[Any, T]:
        """Return by segment, in order, a function of its rows, `added` over the batches."""
        if not self._stream:
            return self._in_order(self._batch.totals(function))
        totals: dict[Any, T] = {}
        of_batch = partial(_batch_totals, self._projections, self._scorer, function)
        for batch_totals in self._stream.map_in_order(of_batch, self._projections[0].columns):
            for key, more in batch_totals.items():
                totals[key] = added(totals[key], more) if key in totals else more
            _check_segments(len(totals.keys() - {None}))
        if not totals:
            raise ValueError("X has no rows that have weight.")
        if not self._has_warned:
            for projection in self._projections:
                projection.warn()
        self._has_warned = True
        return self._in_order(totals)

    def _in_order(self, totals: Mapping[Any, T]) -> dict[Any, T]:
        """Return the segments in the order of their type or sorted, and the missing one last."""
        by = self._given.get("by")
        by = self._source.values(by) if isinstance(by, str) else by
        series = nw.from_native(by, series_only=True, pass_through=True)
        levels = ordered_categories(series) if isinstance(series, nw.Series) else []
        others = sorted(
            totals.keys() - {None, *levels}, key=lambda key: (isinstance(key, str), key)
        )
        return {key: totals[key] for key in (*levels, *others, None) if key in totals}

    @property
    def segment_name(self) -> str:
        """The name of the column of segments in a result."""
        by = self._given.get("by")
        name = by if isinstance(by, str) else getattr(by, "name", None)
        return name if name and isinstance(name, str) else "by"

    def joined(self, tables: Mapping[Any, Columns]) -> Columns:
        """Return the tables of all the segments as one, after a column of their keys."""
        parts = list(tables.values())
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if not self.has_segments:
            return columns
        name = self.segment_name
        if name in columns:
            raise ValueError(f"by is named {name!r}, as a column of the result is. Rename it.")
        are_plain = all(isinstance(key, int | float | np.number | np.datetime64) for key in tables)
        keys = np.array(list(tables)) if are_plain else np.fromiter(tables, object)
        first_column = next(iter(columns))
        return {name: keys.repeat([len(part[first_column]) for part in parts]), **columns}
