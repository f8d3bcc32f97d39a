"""The interface to a table that another library reads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import narwhals.stable.v2 as nw

from .._data import Source, open_source
from .._utils.memory import rows_in_budget
from .._utils.typing import Indices
from .files import check_columns, name_culprit

T = TypeVar("T")


def batch_size(n_columns: int) -> int:
    """Return the rows of a batch: enough to hide the cost of Python, and a few megabytes."""
    return min(max(rows_in_budget(n_columns, 1 / 8), 1024), 2**17)


class Stream(ABC):
    """A table that is read in batches. ``head`` has its columns, and no rows."""

    def __init__(self, table: Any) -> None:
        self.table = table
        with self.reading():
            head = self._head()
        self.head = open_source(head)

    @abstractmethod
    def map(
        self, function: Callable[[Source, int], T], columns: Sequence[int], is_watched: bool = False
    ) -> Iterator[T]:
        """Yield ``function(batch, start)`` for each batch of some columns that has rows.

        A batch's rows are numbered from its ``start``, and no two rows have one number. If
        ``is_watched``, results come as the pass goes on, so that it can be shown and cut short.
        """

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

    @abstractmethod
    def _scans(self) -> list[list[Any]]:
        """Return for each scan behind the table its files, as pyarrow's fragments."""

    def _must_agree(self) -> bool:
        """Return whether the files of a scan must be checked to have the same columns."""
        return True

    def check_files(self, columns: Sequence[int]) -> None:
        """Raise if a file is empty or differs in these columns, which a library may pass over."""
        names = {self.head.names[k] for k in columns} if self._must_agree() else set()
        for files in self._scans():
            check_columns(files, names)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a library's error into one that names the file at fault, if there is one."""
        try:
            yield
        except (KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError):
            raise
        except BaseException as error:  # a panic in polars is no Exception
            name_culprit(self._scans(), error)
            raise


class LocalStream(Stream):
    """A stream that this process reads, in the order of its rows."""

    @abstractmethod
    def _batches(self, columns: Sequence[int], size: int) -> Iterator[Any]:
        """Yield native frames of some columns, of about ``size`` rows."""

    def map(
        self, function: Callable[[Source, int], T], columns: Sequence[int], is_watched: bool = False
    ) -> Iterator[T]:
        self.check_files(columns)
        start = 0
        for batch in map(open_source, self._guarded_batches(columns)):
            if batch.n_rows:
                yield function(batch, start)
                start += batch.n_rows

    def _guarded_batches(self, columns: Sequence[int]) -> Iterator[Any]:
        with self.reading():
            yield from self._batches(columns, batch_size(len(columns)))
