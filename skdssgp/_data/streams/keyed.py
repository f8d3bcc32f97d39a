"""A model's results for each batch of a table, beside some of the batch's own columns."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import gen_batches

from ..._utils.warnings import listing
from .. import Source, open_source
from .opening import open_stream
from .prediction import Computation, Projection
from .stream import LocalStream, Stream, batch_size

# The kept columns as Arrow arrays, and the results for their rows.
KeyedResults = tuple[list[Any], NDArray[Any]]


def keyed_results(X: Any, computation: Computation, kept: Sequence[str]) -> Iterator[KeyedResults]:
    """Yield each batch's ``kept`` columns and results, in order and with the same types.

    A table without rows gives one empty batch. Warnings come after the last batch.
    """
    stream = open_stream(X)
    source = stream.head if stream else open_source(X)
    if unknown := [name for name in kept if name not in source.names]:
        raise ValueError(
            f"keep_columns has {listing(unknown)}, which the table lacks. Its columns are "
            f"{listing(source.names)}."
        )
    # A model without names finds its columns by position, so a key must not count among them.
    names = {column.name for column in computation.model.columns}
    others = set(kept) - names if len(source.names) > len(names) else set()
    if not stream:
        return _from_memory(source, computation, kept, others)
    batches = _from_stream(stream, Projection(computation, stream, kept, others), kept)
    return batches if isinstance(stream, LocalStream) else _with_first_types(batches, kept)


def _arrow_column(source: Source, column: int) -> Any:
    """Return one of a source's columns as an Arrow array."""
    series = source.series(column)
    try:
        if source.is_frame:
            return series.to_arrow()
        # In an array, NaN stands for a missing cell, as it does in pandas.
        return pa.array(series, from_pandas=not sparse.issparse(source.data))
    except pa.ArrowException as error:
        raise ValueError(
            f"The kept column {source.names[column]!r} must have cells of one type: {error}"
        ) from None


def _from_memory(
    source: Source, computation: Computation, kept: Sequence[str], others: set[str]
) -> Iterator[KeyedResults]:
    # Whole columns are converted, since the type of Python objects depends on all of them.
    keys = [_arrow_column(source, source.names.index(name)) for name in kept]
    source = computation.matched(source.without(others))
    reader = computation.reader()
    for rows in gen_batches(max(source.n_rows, 1), batch_size(len(computation.used))):
        table = reader.read(source.take(rows))
        yield [key[rows] for key in keys], computation.function(table)
    reader.warn()


def _keyed(
    projection: Projection, places: Sequence[int], batch: Source, start: int
) -> KeyedResults:
    return [_arrow_column(batch, place) for place in places], projection(batch)


def _from_stream(
    stream: Stream, projection: Projection, kept: Sequence[str]
) -> Iterator[KeyedResults]:
    places = [projection.columns.index(stream.head.names.index(name)) for name in kept]
    function = partial(_keyed, projection, places)
    batches = stream.map_in_order(function, projection.columns)
    yield next(batches, None) or function(stream.empty_batch(projection.columns), start=0)
    yield from batches
    projection.warn()


def _widened(dtype: Any) -> Any:
    """Return a type that holds any partition of a pandas column, given that of one partition."""
    if pa.types.is_dictionary(dtype):
        return pa.dictionary(pa.int32(), _widened(dtype.value_type), dtype.ordered)
    return pa.string() if pa.types.is_null(dtype) else dtype


def _with_first_types(
    batches: Iterator[KeyedResults], kept: Sequence[str]
) -> Iterator[KeyedResults]:
    """Yield Dask's partitions in the types of the first, as pandas' depend on the values."""
    types: list[Any] = []
    for keys, results in batches:
        types = types or [_widened(key.type) for key in keys]
        for k, (name, key, dtype) in enumerate(zip(kept, keys, types, strict=True)):
            try:
                keys[k] = key.cast(dtype)
            except pa.ArrowException as error:
                raise ValueError(
                    f"The kept column {name!r} is {dtype} in the first partition, but {key.type} "
                    "in a later one. Give it one type with astype."
                ) from error
        yield keys, results
