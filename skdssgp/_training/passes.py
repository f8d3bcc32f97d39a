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
from .._glm.losses.base import Loss
from .._glm.rows import Rows
from .._model.features import Column
from .._model.model import Model
from .._utils.sampling import row_keys
from .._utils.threads import map_in_parallel
from .._utils.typing import Floats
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

    def rows(self, loss: Loss) -> Rows:
        """Return all the rows, as the solver takes them."""
        return self.problem.rows(loss, np.arange(len(self.keys)), self.problem.weights)


def _parts(problem: Problem, factors: Any, start: int = 0, rows: Any = None) -> Iterator[Part]:
    """Yield a problem in parts, with its weights multiplied by one factor, or one for each class.

    The problem holds some ``rows``, or all, of a batch that begins at ``start`` in the table.
    """
    for first in range(0, len(problem.y), _PART_ROWS):
        places = np.arange(first, min(first + _PART_ROWS, len(problem.y)))
        part = problem.take(places)
        weights = part.weights_of() * factors[part.y if len(factors) > 1 else 0]
        if weights.any():  # a class may have no weight
            in_batch = places if rows is None else rows[places]
            low, high = in_batch[[0, -1]].tolist()
            keys = row_keys((0,), start + low, high - low + 1)
            yield Part(replace(part, weights=weights), keys[in_batch - low])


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
        """Yield the rows of a batch that have weight."""
        strata = Strata.of(batch.y, batch.weights, is_regression=not self.classes)
        rows = strata.rows
        if not len(rows):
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
        problem = Problem(table, (), (), y=y, strata=y, weights=weights, offsets=offsets)
        yield from _parts(problem, self.factors, batch.start, rows)

    def total(
        self, function: Callable[[Part], T], add: Callable[[T, T], T], batch: Batch
    ) -> tuple[T | None, int]:
        """Return a function's total over a batch, or None if it has no weight, and its length."""
        results = [function(part) for part in self.parts(batch)]
        return (reduce(add, results) if results else None), batch.source.n_rows


def total_over_all_rows(
    context: FitContext, function: Callable[[Part], T], add: Callable[[T, T], T]
) -> T | None:
    """Return the total of a function over the table, or None if the time runs out first.

    Under Dask the function runs on the workers, so it and its results should be small. A query on
    a one-off reader has no rows the second time, and gives None too.
    """
    data = context.data
    stop = context.pool.stop
    progress = context.pool.progress
    if context.whole:
        columns = range(len(data.table.columns))
        reader = _BatchReader.of(data, columns, context.classes.tolist(), context.offset)
        is_watched = progress.shown or stop.deadline < math.inf
        batches = context.whole.map(partial(reader.total, function, add), is_watched)
    else:
        problem = data.whole_problem()
        parts = _parts(problem, [data.table.n_represented / problem.totals.sum()])
        batches = map_in_parallel(lambda part: (function(part), len(part.keys)), parts)
    total = None
    n_read = 0
    for result, n_rows in batches:
        if stop.expired:
            return None
        if result is not None:
            total = result if total is None else add(total, result)
        n_read += n_rows
        progress.report_rows(n_read)
    return total


def sum_over_table(
    model: Model, sample: TrainingSet, whole: WholeTable, function: Callable[[Part], Floats]
) -> Floats | None:
    """Return the sum of a function over a table as a model reads it; None if it has no rows."""
    reader = _BatchReader.of(sample, model.used_columns, list(model.classes), offset=None)
    batches = whole.map(partial(reader.total, function, operator.add), is_watched=False)
    totals = [total for total, _ in batches if total is not None]
    return np.sum(totals, axis=0) if totals else None
