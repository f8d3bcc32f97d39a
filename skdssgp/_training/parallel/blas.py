"""Keeping BLAS on one thread during a fit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from threadpoolctl import ThreadpoolController


class _BlasLimit:
    """Holds BLAS to one thread while any fit in the process is running.

    A sum that is split among threads rounds differently, so the model would depend on the number
    of cores. Idle BLAS threads also spin, on cores that other runs could use.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_holders = 0

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_holders:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._n_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_holders -= 1
                if not self._n_holders:
                    self._limit.restore_original_limits()


one_blas_thread = _BlasLimit()
