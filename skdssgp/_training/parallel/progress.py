"""One progress bar for a whole fit."""

import math
import threading
import time
from contextlib import ExitStack
from typing import Any, Generic, NamedTuple, TypeVar

from ..._kernels.notices import before_compiling
from ..history.records import RunResult

T = TypeVar("T")

_COMPILING = "Compiling the kernels. This takes some seconds, and later fits load them from disk."
_REDRAW_SECONDS = 0.1


class JobResult(NamedTuple, Generic[T]):
    """What a job returns: its ``value``, and the result of its ``run`` if it made one."""

    value: T
    run: RunResult | None = None


def _open_bar(title: str) -> Any:
    # Imported on use: in a notebook without widgets, the import itself warns.
    from tqdm.auto import tqdm

    class ProgressBar(tqdm):
        monitor_interval = 0  # or tqdm leaves a thread behind

    return ProgressBar(desc=title, unit="run")


class Progress:
    """Shows the rows read, and then the finished runs and the best loss of any thread."""

    def __init__(self, shown: bool, title: str, measure: str) -> None:
        self.shown = shown
        self._measure = measure
        self._best = math.inf
        self._drawn = 0.0
        self._lock = threading.Lock()
        self._bar: Any = _open_bar(title) if shown else None
        self._notices = ExitStack()
        if shown:
            self._notices.enter_context(before_compiling(lambda: self._bar.write(_COMPILING)))

    def expect(self, n_jobs: int) -> None:
        """Set the number of jobs that are still to come."""
        if self.shown:
            self._bar.total = self._bar.n + n_jobs

    def report_rows(self, n_rows: int) -> None:
        """Show how many rows a pass over the table has read."""
        if self.shown:
            self._show(f"read {n_rows:,} rows")

    def report(self, loss: float) -> None:
        """Show a loss, if it is the best so far."""
        if self.shown:
            with self._lock:
                self._best = min(self._best, loss)
                self._show(f"best {self._measure} {self._best:.4f}")

    def _show(self, text: str) -> None:
        redraw = time.monotonic() > self._drawn + _REDRAW_SECONDS
        self._bar.set_postfix_str(text, refresh=redraw)
        if redraw:
            self._drawn = time.monotonic()

    def count(self, result: JobResult[T] | None) -> JobResult[T] | None:
        """Count a job as done, and show its loss, which other processes cannot report sooner."""
        if self.shown:
            if result and result.run and len(result.run.history["loss"]):
                self.report(float(result.run.history["loss"].min()))
            self._bar.update()
        return result

    def close(self) -> None:
        if self.shown:
            self._notices.close()
            self._bar.close()
