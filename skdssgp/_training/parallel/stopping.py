"""Stopping runs at the deadline or on Ctrl-C."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(eq=False)
class StopToken:
    """Tells a run when to stop, and passes its loss on to the progress bar.

    ``deadline`` is on the wall clock, which is the only one that other machines share.
    """

    deadline: float = math.inf
    interrupted: threading.Event = field(default_factory=threading.Event)
    report: Callable[[float], None] = lambda loss: None
    threads: set[threading.Thread] = field(default_factory=set)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker process is stopped by joblib, and its progress is shown when it returns.
        return StopToken, (self.deadline,)

    @property
    def expired(self) -> bool:
        """Whether the time is up. After Ctrl-C this raises, to unwind the run."""
        if self.interrupted.is_set():
            raise KeyboardInterrupt
        return time.time() >= self.deadline

    def share(self, fraction: float) -> Self:
        """Return a token that expires after this fraction of the time that is left."""
        now = time.time()
        return replace(self, deadline=now + (self.deadline - now) * fraction)
