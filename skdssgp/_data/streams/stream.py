"""The interface to a table that another library reads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import narwhals.stable.v2 as nw

from ..._utils.memory import rows_in_budget
from ..._utils.threads import map_in_threads
from ..._utils.typing import Indices
from .. import Source, open_source

T = TypeVar("T")


def batch_size(n_columns: int) -> int:
    """Return the rows of a batch: enough to hide the cost of Python, and a few megabytes."""
    return min(max(rows_in_budget(n_columns, share=1 / 8), 1024), 2**17)


class Stream(ABC):
    """A table that is read in batches. ``head`` has its columns, and no rows.

    In this process, `map` works on ``n_threads`` batches at a time.
    """

    n_threads = 1

    def __init__(self, table: Any) -> None:
        self.table = table
        self.head = open_source(self._head())

    def empty_batch(self, columns: Sequence[int]) -> Source:
        """Return a batch of some columns that has no rows."""
        return open_source(self.head.data[:, columns])

    @abstractmethod
    def map(
        self, function: Callable[[Source, int], T], columns: Sequence[int], is_watched: bool = False
    ) -> Iterator[T]:
        """Yield ``function(batch, start)`` for each batch of some columns that has rows.

        A batch's rows are numbered from its ``start``, and no two rows have one number. If
        ``is_watched``, results come as the pass goes on, so that it can be shown and cut short.
        """

    def map_in_order(
        self, function: Callable[[Source, int], T], columns: Sequence[int]
    ) -> Iterator[T]:
        """Yield the results of `map` in the table's order, and hold only a few at a time."""
        return self.map(function, columns)

    @staticmethod
    def take(frame: Any, rows: Indices) -> Any:
        """Return a copy of some rows of a batch's frame, which keeps no others in memory."""
        return frame[rows]

    @staticmethod
    def concatenate(frames: Sequence[Any]) -> Any:
        """Return the rows of several results of `take` as one frame."""
        return nw.concat(frames)

    @abstractmethod
    def _head(self) -> Any:
        """Return a native frame with no rows."""


class LocalStream(Stream):
    """A stream that this process reads, in the order of its rows."""

    @abstractmethod
    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        """Yield native frames of some columns, of about ``size`` rows."""

    def has_fixed_order(self) -> bool:
        """Return whether the rows are known to come in the same order on every pass."""
        return True

    def map(
        self, function: Callable[[Source, int], T], columns: Sequence[int], is_watched: bool = False
    ) -> Iterator[T]:
        return map_in_threads(lambda pair: function(*pair), self._numbered(columns), self.n_threads)

    def _numbered(self, columns: Sequence[int]) -> Iterator[tuple[Source, int]]:
        """Yield each batch that has rows, with the number of its first row."""
        start = 0
        for batch in map(open_source, self._batches(columns, batch_size(len(columns)))):
            if batch.n_rows:
                yield batch, start
                start += batch.n_rows
