"""Ctrl-C during compilation."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _BeforeEachPass(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_start(self, _: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            self.action()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back until the compiler's next pass.

    LLVM calls back into Python, where a `KeyboardInterrupt` would be swallowed and leave the
    compiler to fail later with a `RuntimeError`.
    """
    handler: Any = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pending: list[tuple[Any, ...]] = []

    def deliver() -> None:
        if pending:
            handler(*pending.pop())

    signal.signal(signal.SIGINT, lambda *arguments: pending.append(arguments))
    try:
        with event.install_listener("numba:run_pass", _BeforeEachPass(deliver)):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
    deliver()
