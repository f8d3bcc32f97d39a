"""Further passes over a table of which a fit holds only a sample."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from sklearn.utils import gen_batches

from ..._utils.threads import map_in_threads
from .. import Source
from .stream import Stream, batch_size

T = TypeVar("T")


class Batch(NamedTuple):
    """Some rows with their labels and any weights. They are numbered from ``start``."""

    source: Source
    y: Any
    weights: Any
    start: int


class TableInMemory(NamedTuple):
    """A table in memory, with its labels and any weights."""

    source: Source
    y: Any
    weights: Any
    n_threads: int

    def map(self, function: Callable[[Batch], T], is_watched: bool) -> Iterator[T]:
        """Yield the function's result for each batch, as `Stream.map` does."""
        slices = gen_batches(self.source.n_rows, batch_size(len(self.source.names)))
        return map_in_threads(function, map(self.batch, slices), self.n_threads)

    def batch(self, rows: slice) -> Batch:
        """Return some consecutive rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.source.take(rows), self.y[rows], weights, rows.start)


class LazyTable(NamedTuple):
    """A stream, the ``layout`` of the fit's columns in it, and those of its labels and weights."""

    stream: Stream
    layout: Source
    y: str
    weights: str | None

    def map(self, function: Callable[[Batch], T], is_watched: bool) -> Iterator[T]:
        """Yield the function's result for each batch, as `Stream.map` does."""
        apply = partial(_apply, function, replace(self.layout, data=None), self.y, self.weights)
        return self.stream.map(apply, range(len(self.stream.head.names)), is_watched)


WholeTable = TableInMemory | LazyTable


def _apply(
    function: Callable[[Batch], T],
    layout: Source,
    y: str,
    weights: str | None,
    batch: Source,
    start: int,
) -> T:
    source = replace(layout, data=batch.data)
    return function(Batch(source, batch.values(y), weights and batch.values(weights), start))
