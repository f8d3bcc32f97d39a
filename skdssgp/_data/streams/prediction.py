"""Applying a fitted model to a table, a batch at a time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from ..._model.model import Model
from .. import Source, Table, TableReader, match_columns, open_source
from .labels import named_columns, split_features
from .opening import open_stream
from .stream import LocalStream, Stream, batch_size


class Computation(NamedTuple):
    """A ``function`` of a table, which reads the ``used`` columns of a model.

    ``estimator`` is the name by which messages call the model.
    """

    model: Model
    used: Sequence[int]
    estimator: str
    function: Callable[[Table], NDArray[Any]]

    def reader(self) -> TableReader:
        """Return a new reader of tables for the function."""
        return TableReader(self.model.columns, self.used)

    def matched(self, source: Source) -> Source:
        """Return the source with the model's columns in the model's order."""
        model = self.model
        return match_columns(
            source, model.columns, model.naming, estimator=self.estimator, needed=self.used
        )


class Projection:
    """A computation on the batches of a stream, of which it reads only some ``columns``.

    Those named in ``also`` are read too. The ``others`` are not matched to the model's columns.
    """

    def __init__(
        self,
        computation: Computation,
        stream: Stream,
        also: Sequence[str] = (),
        others: Collection[str] = (),
    ) -> None:
        head = computation.matched(stream.head.without(others))
        read = {head.place(k) for k in computation.used} | set(map(stream.head.names.index, also))
        # Even a constant needs a column, to count the rows by.
        self.columns = sorted(read or {0})
        places = {column: place for place, column in enumerate(self.columns)}
        in_batch = tuple(places.get(head.place(k), 0) for k in range(len(head.names)))
        self._layout = replace(head, data=None, places=in_batch)
        self._computation = computation
        # Workers cannot share a reader, so each of their batches has its own, and warns itself.
        self._reader = computation.reader() if isinstance(stream, LocalStream) else None

    def __call__(self, batch: Source, start: int = 0) -> NDArray[Any]:
        reader = self._reader or self._computation.reader()
        table = reader.read(replace(self._layout, data=batch.data))
        if not self._reader:
            reader.warn()
        return self._computation.function(table)

    def warn(self) -> None:
        """Warn of the unseen categories in all the batches that this process has read."""
        if self._reader:
            self._reader.warn()


def _in_memory(computation: Computation, source: Source) -> NDArray[Any]:
    source = computation.matched(source)
    reader = computation.reader()
    size = 4 * batch_size(len(computation.used))
    if source.is_numeric_matrix or source.n_rows <= size:
        result = computation.function(reader.read(source))
    else:
        batches = map(source.take, gen_batches(source.n_rows, size))
        result = np.concatenate([computation.function(reader.read(batch)) for batch in batches])
    reader.warn()
    return result


def predict_in_batches(X: Any, computation: Computation, labels: Any = None) -> Any:
    """Return the results for all rows: an array, or on Dask a lazy one with these ``labels``."""
    stream: Any = open_stream(X)
    if not stream:
        return _in_memory(computation, open_source(X))
    projection = Projection(computation, stream)
    if not isinstance(stream, LocalStream):
        return stream.lazy(projection, projection.columns, labels)
    if not stream.has_fixed_order():
        raise ValueError(
            "X is a query that may give its rows in another order each time, as a join, a group-by "
            "or a sort with ties does, so an array of results might not line up with them. Use "
            "skdssgp.predict_table(model, X, keep_columns=[...]) to get each beside its row's key, "
            "or end the query with a sort by a unique key."
        )
    results = list(stream.map(projection, projection.columns))
    projection.warn()
    return np.concatenate(results or [projection(stream.empty_batch(projection.columns))])


def _with_labels(
    projection: Projection, names: Sequence[str], batch: Source, start: int
) -> list[NDArray[Any]]:
    return [projection(batch), *(np.array(batch.values(name)) for name in names)]


def labelled_predictions(
    X: Any, y: Any, sample_weight: Any, computation: Computation
) -> tuple[Any, NDArray[Any], Any]:
    """Return the labels, results and weights of all rows. Labels and weights may name columns."""
    stream = open_stream(X)
    if not stream:
        source, y, sample_weight = split_features(open_source(X), y, sample_weight)
        return y, _in_memory(computation, source), sample_weight
    names = named_columns(stream.head, y, sample_weight, is_lazy=True)
    projection = Projection(computation, stream, also=names, others=names)
    # All are read in one pass, since a query need not give its rows in the same order twice.
    batches = list(stream.map(partial(_with_labels, projection, names), projection.columns))
    projection.warn()
    if not batches:
        raise ValueError("X has no rows.")
    results, y, *weights = map(np.concatenate, zip(*batches, strict=True))
    return y, results, weights[0] if weights else None
