"""Passes over a table, in memory or lazy, that add up some totals for each of its segments."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._data import Source, Table, open_source
from .._data.frequencies import are_counts
from .._data.series import ordered_categories
from .._data.streams import Computation
from .._data.streams.labels import check_by_row
from .._data.streams.opening import open_stream
from .._data.streams.prediction import Projection
from .._data.targets import Targets
from .._data.weights import NO_WEIGHT, read_some_weights
from .._estimators.scorecard import learner_of
from .._estimators.wrappers.unwrapping import Unwrapped
from .._training.parallel.pool import n_threads
from .._training.prediction.predictor import Predictor
from .._utils.typing import Floats, Indices
from ._by_row import as_column, distinct, group_numbers, outcomes, read_amounts

MAX_SEGMENTS = 1000

# A table for ``pd.DataFrame``.
Columns = dict[str, NDArray[Any]]


class Summable(Protocol):
    def plus(self, other: Self) -> Self:
        """Return the totals of the rows of both."""


T = TypeVar("T", bound=Summable)


class ScoredRows(NamedTuple):
    """Some rows that have weight, with their ``numbers`` in the table.

    For each model they have a table, and ``results``: a classifier's scores, or a regressor's
    predictions. ``y`` has the indices of their classes, or their values. What the user has not
    given is empty.
    """

    numbers: Indices
    tables: Sequence[Table]
    results: Sequence[Floats]
    weights: Floats
    y: NDArray[Any]
    amounts: Floats
    groups: Indices

    def take(self, places: Indices) -> "ScoredRows":
        """Return some of the rows."""
        tables = [table.take(places) for table in self.tables]
        results = [own[places] for own in self.results]
        by_row: Any = (own[places] if len(own) else own for own in self[3:])
        return ScoredRows(self.numbers[places], tables, results, *by_row)


class _SegmentedBatch(NamedTuple):
    """The rows of a batch, and the code of each among the ``keys`` of the segments, if any."""

    rows: ScoredRows
    keys: list[Any]
    codes: Indices

    def segments(self) -> Iterator[tuple[Any, ScoredRows]]:
        if not len(self.codes):
            yield None, self.rows
            return
        order = self.codes.astype(np.int16).argsort(kind="stable")
        parts = np.split(order, np.bincount(self.codes).cumsum()[:-1])
        for key, places in zip(self.keys, parts, strict=False):
            if len(places):
                yield key, self.rows.take(places)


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
        none = np.empty(0, np.intp)
        values = {
            name: source.values(own) if isinstance(own, str) else own
            for name, own in self.given.items()
        }
        weights = read_some_weights(values.pop("sample_weight", 1.0), n_rows).astype(float)
        columns = {name: as_column(name, own, n_rows) for name, own in values.items()}
        if not len(kept := np.flatnonzero(weights)):
            return None
        if len(kept) < n_rows:
            tables = [table.take(kept) for table in tables]
            weights = weights[kept]
            columns = {name: own[kept] for name, own in columns.items()}
        keys = [None]
        codes = none
        if "by" in columns:
            cells = distinct(columns["by"])
            _check_segments(len(cells.values))
            keys = [None, *cells.values]
            codes = cells.codes + 1
        rows = ScoredRows(
            numbers=start + kept,
            tables=tables,
            results=[*map(_results, self.predictors, tables)],
            weights=weights,
            y=outcomes(columns["y"], self.classes) if "y" in columns else none,
            amounts=read_amounts(columns["amounts"]) if "amounts" in columns else np.empty(0),
            groups=group_numbers(columns["groups"], self.is_lazy) if "groups" in columns else none,
        )
        return _SegmentedBatch(rows, keys, codes)


def _results(predictor: Predictor, table: Table) -> Floats:
    is_regression = predictor.model.link.is_regression
    return predictor.predictions(table) if is_regression else predictor.scores(table)


def _itself(table: Any) -> Any:
    return table


def _batch_totals(
    projections: Sequence[Any],
    scorer: _Scorer,
    function: Callable[[Any, ScoredRows], T],
    source: Source,
    start: int,
) -> dict[Any, T]:
    batch = scorer(source, [projection(source) for projection in projections], start)
    return {key: function(key, rows) for key, rows in batch.segments()} if batch else {}


class Scan:
    """A table that some ``models`` score. ``given`` is as in `_Scorer`, with None for not given.

    A table in memory is scored once, as one batch. A lazy one is read again for each pass.
    """

    def __init__(self, models: Sequence[Unwrapped], X: Any, **given: Any) -> None:
        self.models = [own.model for own in models]
        self.estimators = [own.estimator for own in models]
        self._stream = open_stream(X)
        self.is_lazy = bool(self._stream)
        self._source = source = self._stream.head if self._stream else open_source(X)
        for name, value in given.items():
            check_by_row(source, name, value, self.is_lazy)
        self._given = {name: own for name, own in given.items() if own is not None or name == "y"}
        self.has_segments = "by" in self._given
        self.has_groups = "groups" in self._given
        classes = getattr(self.estimators[0], "classes_", np.empty(0))
        self._scorer = _Scorer([*map(Predictor, self.models)], classes, self._given, self.is_lazy)
        named = [own for own in self._given.values() if isinstance(own, str)]
        readers = [self._reader(own, named) for own in models]
        if stream := self._stream:
            stream.n_threads = n_threads(learner_of(self.estimators[-1]).n_jobs)
            # Each model reads its columns from a batch that has those of all.
            needed = (Projection(own, stream, named, others).columns for own, others in readers)
            also = [source.names[k] for k in set().union(*needed)]
            self._projections = [Projection(own, stream, also, others) for own, others in readers]
            self._has_warned = False
        else:
            self._batch = self._read_whole(readers)

    @staticmethod
    def _reader(unwrapped: Unwrapped, named: Sequence[str]) -> tuple[Computation, list[str]]:
        """Return what reads a model's columns, and the named columns that are not among them."""
        estimator, model = unwrapped
        names = {column.name for column in model.columns}
        computation = Computation(model, model.listed_columns, type(estimator).__name__, _itself)
        return computation, [name for name in named if name not in names]

    def _read_whole(self, readers: Sequence[tuple[Computation, list[str]]]) -> _SegmentedBatch:
        tables = []
        for computation, others in readers:
            reader = computation.reader()
            tables.append(reader.read(computation.matched(self._source.without(others))))
            reader.warn()
        if not self._source.n_rows:
            raise ValueError("X has no rows.")
        if not (batch := self._scorer(self._source, tables, 0)):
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
        whole._batch = self._batch._replace(codes=self._batch.codes[:0])
        return whole

    def has_counts(self) -> bool:
        """Return whether the weights count observations, as they would in a fit."""
        setting = learner_of(self.estimators[0]).frequency_weights
        if self.is_lazy or "sample_weight" not in self._given:
            return setting != "auto" and bool(setting)
        rows = self.rows
        named = (own for own in self._given.values() if isinstance(own, str))
        targets = Targets(np.empty(0), rows.y, None, rows.weights, rows.numbers)
        return are_counts(self._source.without([*named]), targets, setting)

    def totals(self, function: Callable[[Any, ScoredRows], T]) -> dict[Any, T]:
        """Return by segment, in order, the totals of a function of its key and some of its rows."""
        if not self._stream:
            return self._in_order(
                {key: function(key, rows) for key, rows in self._batch.segments()}
            )
        totals = dict[Any, T]()
        of_batch = partial(_batch_totals, self._projections, self._scorer, function)
        for more in self._stream.map_in_order(of_batch, self._projections[0].columns):
            for key, own in more.items():
                totals[key] = totals[key].plus(own) if key in totals else own
            _check_segments(len(totals.keys() - {None}))
        if not totals:
            raise ValueError("X has no rows that have weight.")
        for projection in () if self._has_warned else self._projections:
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
        first = next(iter(tables.values()))
        name = self.segment_name
        columns = {own: np.concatenate([table[own] for table in tables.values()]) for own in first}
        if not self.has_segments:
            return columns
        if name in columns:
            raise ValueError(f"by is named {name!r}, as a column of the result is. Rename it.")
        are_plain = all(isinstance(key, int | float | np.number | np.datetime64) for key in tables)
        keys = np.array([*tables]) if are_plain else np.fromiter(tables, object)
        lengths = [len(next(iter(table.values()))) for table in tables.values()]
        return {name: keys.repeat(lengths), **columns}
