"""Passes over all the rows of the user's table, whether or not the fit holds them."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from .._data import TableReader
from .._data.streams import Batch, Strata, WholeTable
from .._data.targets import read_values
from .._data.weights import class_totals
from .._model.features import Column
from .._model.model import Model
from .._utils.sampling import row_keys
from .._utils.threads import shared_out
from .._utils.typing import Floats, Indices
from .context import FitContext
from .prediction.offset import Offset
from .preprocessing.problem import Problem, TrainingSet

T = TypeVar("T")

# The most rows that a pass works on at a time.
_PART_ROWS = 2**17


class Part(NamedTuple):
    """Some rows as a problem without features. Over the table, their weights average 1.

    Each row has a random key under 1, which depends only on its place in the table.
    """

    problem: Problem
    keys: Floats


def _parts(problem: Problem, start: int, rows: Indices | None, scale: Any) -> Iterator[Part]:
    """Yield a problem in parts, with its weights multiplied by a ``scale`` for each class.

    It is some ``rows``, or all, of a batch that begins at ``start`` in the table.
    """
    for first in range(0, len(problem.y), _PART_ROWS):
        places = np.arange(first, min(first + _PART_ROWS, len(problem.y)))
        part = problem.take(places)
        numbers = places if rows is None else rows[places]
        weights = part.weights_of(slice(None)) * (scale[part.y] if len(scale) > 1 else scale[0])
        keys = row_keys((0,), start + int(numbers[0]), int(numbers[-1] - numbers[0]) + 1)
        if weights.any():  # a class may have no weight
            yield Part(replace(part, weights=weights), keys[numbers - numbers[0]])


@dataclass(frozen=True)
class _BatchReader:
    """Reads batches as the sample was read. It is small enough to send to a worker."""

    columns: tuple[Column, ...]
    used: Sequence[int]
    classes: list[Any]
    # What a sample weight is multiplied by, for each class or for a regressor's one.
    factors: Floats
    offset: Offset | None

    @classmethod
    def of(
        cls, data: TrainingSet, used: Sequence[int], classes: list[Any], offset: Offset | None
    ) -> Self:
        """Return the reader of the ``used`` columns of the table that some data is a sample of."""
        codes = data.y if classes else np.zeros(len(data.y), np.uint8)
        fitted, given = (
            class_totals(codes, weights, len(classes) or 1)
            for weights in (data.weights, data.sample_weight)
        )
        factors = fitted / fitted.sum() * data.table.n_represented / np.where(given, given, 1)
        return cls(data.table.columns, used, classes, factors, offset)

    def parts(self, batch: Batch) -> Iterator[Part]:
        strata = Strata.of(batch.y, batch.weights, is_regression=not self.classes)
        if not len(rows := strata.rows):
            return
        source = batch.source if len(rows) == batch.source.n_rows else batch.source.take(rows)
        table = TableReader(self.columns, self.used).read(source)
        if self.classes:
            y = strata.cells.mapped(map(self.classes.index, strata.cells.values)).astype(np.intp)
        else:
            y = read_values(batch.y, batch.weights, batch.source.n_rows).y
        offsets = self.offset.values(table) if self.offset else None
        # They become float32 only once they are scaled, which keeps them in its range.
        weights: Any = strata.weights
        problem = Problem(table, (), (), y, y, weights, offsets)
        yield from _parts(problem, batch.start, rows, self.factors)


def _of_batch(
    reader: _BatchReader, function: Callable[[Part], T], add: Callable[[T, T], T], batch: Batch
) -> tuple[list[T], int]:
    """Return the total of a batch, unless it has no weight, and its number of rows."""
    results = map(function, reader.parts(batch))
    return [reduce(add, results, first) for first in results], batch.source.n_rows


def _held_parts(data: TrainingSet) -> Iterator[Part]:
    problem = data.whole_problem()
    return _parts(problem, 0, None, [data.table.n_represented / problem.totals.sum()])


def total_over_all_rows(
    context: FitContext, function: Callable[[Part], T], add: Callable[[T, T], T]
) -> T | None:
    """Return the total of a function over the table, or None if the time runs out first.

    Under Dask the function runs on the workers, so it and its results should be small.
    """
    stop = context.pool.stop
    progress = context.pool.progress
    if context.whole:
        every = range(len(context.data.table.columns))
        reader = _BatchReader.of(context.data, every, context.classes.tolist(), context.offset)
        of_batch = partial(_of_batch, reader, function, add)
        batches = context.whole.map(of_batch, progress.shown or stop.deadline < math.inf)
    else:
        parts = _held_parts(context.data)
        batches = shared_out(lambda part: ([function(part)], len(part.problem.y)), parts)
    totals = list[T]()
    n_read = 0
    for results, n_rows in batches:
        if stop.expired:
            return None
        totals = [add(*totals, *results)] if totals and results else totals + results
        n_read += n_rows
        progress.report_rows(n_read)
    # A query on a one-off reader has no rows the second time.
    return totals[0] if totals else None


def sum_over_table(
    model: Model, sample: TrainingSet, whole: WholeTable, function: Callable[[Part], Floats]
) -> Floats | None:
    """Return the sum of a function over a table as a model reads it; None if it has no rows."""
    reader = _BatchReader.of(sample, model.used_columns, list(model.classes), None)
    batches = whole.map(partial(_of_batch, reader, function, operator.add), False)
    totals = [total for results, _ in batches for total in results]
    return np.sum(totals, axis=0) if totals else None
