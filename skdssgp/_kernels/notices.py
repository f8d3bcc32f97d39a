"""Notices of the compiler's progress, so that a user can be told why a first fit is slow."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


class _Listener(event.Listener):
    def __init__(self, action: Callable[[Any], None]) -> None:
        self.action = action

    def on_start(self, started: Any) -> None:
        self.action(started)

    def on_end(self, _: Any) -> None:
        pass


def before_each(kind: str, action: Callable[[Any], None]) -> AbstractContextManager[Any]:
    """Return a context that calls ``action`` with each of numba's events of a kind as it starts."""
    return event.install_listener(kind, _Listener(action))


def before_compiling(action: Callable[[], None]) -> AbstractContextManager[Any]:
    """Return a context that calls ``action`` before the first kernel that the disk cache lacks."""
    is_due = True

    def notify(started: Any) -> None:
        nonlocal is_due
        if is_due and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            is_due = False
            action()

    return before_each("numba:compile", notify)
