"""Ctrl-C during compilation."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .notices import before_each


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back until the compiler's next pass.

    LLVM calls back into Python, where a `KeyboardInterrupt` would be swallowed and leave the
    compiler to fail later with a `RuntimeError`.
    """
    handler: Any = signal.getsignal(signal.SIGINT)
    if not _is_main_thread() or not callable(handler):
        yield
        return
    pending: list[tuple[Any, ...]] = []

    def deliver(_: Any = None) -> None:
        if pending and _is_main_thread():
            handler(*pending.pop())

    signal.signal(signal.SIGINT, lambda *arguments: pending.append(arguments))
    try:
        with before_each("numba:run_pass", deliver):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
    deliver()
