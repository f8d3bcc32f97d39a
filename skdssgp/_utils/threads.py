"""Applying a function to a long sequence in threads."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A new thread starts with the default, so work that has been shared out is not shared out again.
_N_THREADS = ContextVar("n_threads", default=1)
# The rows of a part: some milliseconds of work, which makes up for waking a thread.
_PART_ROWS = 7 * 1024


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """Yield the results in order. Unlike an executor's `map`, this holds only a few items."""
    if n_threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as executor:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@contextmanager
def using_threads(n_threads: int) -> Iterator[None]:
    """Within this context, `map_in_parallel` uses ``n_threads`` if the current thread calls it."""
    token = _N_THREADS.set(n_threads)
    try:
        yield
    finally:
        _N_THREADS.reset(token)


def map_in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield the results in order, computed by as many threads as `using_threads` allows."""
    n_threads = min(_N_THREADS.get(), length_hint(items, sys.maxsize))
    return map_in_threads(function, items, n_threads)


def map_row_slices(function: Callable[[slice], Result], n_rows: int) -> list[Result]:
    """Return the results for consecutive slices of rows, which do not depend on the threads."""
    parts = [slice(first, first + _PART_ROWS) for first in range(0, n_rows, _PART_ROWS)]
    return list(map_in_parallel(function, parts))
