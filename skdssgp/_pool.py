"""Running the independent jobs of a fit through joblib, under one clock and one progress bar."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from ._blas import one_blas_thread
from ._control import Control
from ._problem import TrainingSet
from ._progress import Progress

# A job takes the training set and a control. It holds nothing that grows with the rows.
Job = Callable[[TrainingSet, Control], Any]


class Pool:
    def __init__(
        self, data: TrainingSet, n_jobs: int | None, control: Control, progress: Progress
    ) -> None:
        self.data, self.control, self.progress = data, control, progress
        self.n_jobs, self._shared = n_jobs, _share(data)

    def map(self, rounds: Sequence[Sequence[Job]], time_share: float = 1.0) -> list[list[Any]]:
        """Run all the jobs, and return their results in the same shape.

        The jobs of a round share ``time_share`` of the time that is left. Those of the first round always run; a
        later one gives None if the time is up before it starts.
        """
        n_workers = effective_n_jobs(self.n_jobs)
        control = self.control.share(time_share)
        calls = [
            delayed(_call)(job, self._shared, control, -(-(len(jobs) - i) // n_workers), r > 0)
            for r, jobs in enumerate(rounds)
            for i, job in enumerate(jobs)
        ]
        backend = get_active_backend(prefer="threads")[0]
        streams = self.progress.shown and backend.supports_return_generator
        parallel = Parallel(
            self.n_jobs,
            prefer="threads",
            batch_size=1,
            return_as="generator" if streams else "list",
        )
        with self._stopping_threads():
            results = iter([self.progress.count(result) for result in parallel(calls)])
        return [[next(results) for _ in jobs] for jobs in rounds]

    @contextmanager
    def _stopping_threads(self) -> Iterator[None]:
        """joblib abandons its threads on Ctrl-C or an error, so stop them and wait for them."""
        before = set(threading.enumerate())
        try:
            yield
        except BaseException:
            self.control.interrupted.set()
            raise
        finally:
            for thread in set(threading.enumerate()) - before:
                if (
                    type(thread).__name__ == "DummyProcess"
                    and thread._parent is threading.current_thread()
                ):  # type: ignore[attr-defined]
                    thread.join(timeout=2)


def _call(job: Job, data: TrainingSet, control: Control, parts: int, optional: bool) -> Any:
    with one_blas_thread():
        return None if optional and control.expired else job(data, control.share(1 / parts))


def _share(data: TrainingSet) -> Any:
    return data


def deadline_after(max_time: float | None) -> float:
    return math.inf if max_time is None else time.time() + max_time
