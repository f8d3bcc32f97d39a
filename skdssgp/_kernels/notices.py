"""Telling a user that kernels are being compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


class _BeforeFirstKernel(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action
        self.is_due = True

    def on_start(self, started: Any) -> None:
        if self.is_due and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.is_due = False
            self.action()

    def on_end(self, _: Any) -> None:
        pass


def before_compiling(action: Callable[[], None]) -> AbstractContextManager[Any]:
    """Return a context that calls ``action`` before the first kernel that the disk cache lacks."""
    return event.install_listener("numba:compile", _BeforeFirstKernel(action))
