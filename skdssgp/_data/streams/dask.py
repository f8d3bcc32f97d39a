"""Streaming a Dask DataFrame, whose partitions stay on their workers."""

import os
import pickle
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import dask
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.dataframe.utils import make_meta
from numpy.typing import NDArray

from ..._utils.typing import Indices
from .. import Source, open_source
from .stream import Stream

T = TypeVar("T")

# Lengths are not known beforehand, so each partition's rows are numbered from a multiple of this.
_SPACING = 2**40
# A pass that is watched computes more partitions at a time until a group takes this long.
_GROUP_SECONDS = 0.25


class DaskStream(Stream):
    """A frame whose batches are its partitions. They are run where Dask's scheduler puts them."""

    def _head(self) -> Any:
        return make_meta(self.table)

    def _selected(self, columns: Sequence[int]) -> Any:
        return self.table[[self.table.columns[k] for k in columns]]

    def _tasks(self, function: Callable[[Source, int], Any], columns: Sequence[int]) -> list[Any]:
        """Return a delayed call of the function for each partition."""
        apply = partial(_packed_result, function)
        lazy = self._selected(columns).map_partitions(apply, meta=(None, object))
        # Dask would merge the partitions of a narrow read, and so number the rows otherwise.
        with dask.config.set({"optimization.tune.active": False}):
            return lazy.to_delayed()

    def map(
        self, function: Callable[[Source, int], T], columns: Sequence[int], is_watched: bool = False
    ) -> Iterator[T]:
        tasks = self._tasks(function, columns)
        # The order is random, so that a pass that is cut short has read a fair sample.
        tasks = [tasks[k] for k in np.random.default_rng(0).permutation(len(tasks))]
        size = (os.cpu_count() or 1) if is_watched else len(tasks)
        while tasks:
            started = time.monotonic()
            results = dask.compute(*tasks[:size])
            del tasks[:size]
            if time.monotonic() - started <= _GROUP_SECONDS:
                size *= 2
            yield from _unpacked(results)

    def map_in_order(
        self, function: Callable[[Source, int], T], columns: Sequence[int]
    ) -> Iterator[T]:
        tasks = self._tasks(function, columns)
        size = os.cpu_count() or 1
        for start in range(0, len(tasks), size):
            yield from _unpacked(dask.compute(*tasks[start : start + size]))

    def lazy(
        self, function: Callable[[Source], NDArray[Any]], columns: Sequence[int], labels: Any
    ) -> Any:
        """Return a lazy series of the function's results, or a frame if it gives rows of them."""
        head = self._head().iloc[:, list(columns)]
        # Dask takes a step's columns for those that it reads. Without this one, a caller's own
        # choice of columns would get a separate read, whose partitions do not match the results'.
        frame = self._selected(columns).map_partitions(_unchanged, meta=head)
        apply = partial(_labelled_result, function, labels)
        return frame.map_partitions(apply, meta=apply(head))

    @staticmethod
    def take(frame: Any, rows: Indices) -> Any:
        part = frame.to_native().take(rows).reset_index(drop=True)
        for label in part.select_dtypes("category"):
            if not part[label].cat.ordered:
                part[label] = part[label].cat.remove_unused_categories()
        return nw.from_native(part)

    @staticmethod
    def concatenate(frames: Sequence[Any]) -> Any:
        # Unlike pandas, Dask joins the categories of columns in which they differ.
        return nw.from_native(concat([frame.to_native() for frame in frames], ignore_index=True))


def _packed_result(
    function: Callable[[Source, int], Any], part: Any, partition_info: Any = None
) -> Any:
    """Return a series of the function's compressed result, or of the error that it raised."""
    if not len(part):
        return pd.Series([], dtype=object)
    try:
        result = function(open_source(part), partition_info["number"] * _SPACING)
    except (TypeError, ValueError) as error:
        result = error
    return pd.Series([zlib.compress(pickle.dumps(result), level=1)])


def _unpacked(series: Sequence[Any]) -> Iterator[Any]:
    """Yield what `_packed_result` has packed, or raise it if it is an error."""
    for packed in chain.from_iterable(series):
        result = pickle.loads(zlib.decompress(packed))
        if isinstance(result, Exception):
            raise result
        yield result


def _unchanged(part: Any) -> Any:
    return part


def _labelled_result(function: Callable[[Source], NDArray[Any]], labels: Any, part: Any) -> Any:
    """Return the function's result for a partition, as a series or a frame with its index."""
    values = function(open_source(part))
    if values.ndim == 2:
        return pd.DataFrame(values, part.index, labels)
    return pd.Series(values, part.index, object if values.dtype.kind in "OU" else None)
