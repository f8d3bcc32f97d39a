"""Running the independent jobs of a fit through joblib, under one clock and one progress bar."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .._preprocessing.problem import TrainingSet
from .blas import one_blas_thread
from .progress import Progress
from .stopping import Control

# A job takes the training set and a control. It holds nothing that grows with the rows.
Job = Callable[[TrainingSet, Control], Any]


@dataclass(frozen=True, eq=False)
class Pool:
    """``handed`` is what jobs get in place of ``data``: itself, or a way to fetch it."""

    data: TrainingSet
    handed: Any
    n_jobs: int | None
    control: Control
    progress: Progress

    def map(self, rounds: Sequence[Sequence[Job]], time_share: float = 1.0) -> list[list[Any]]:
        """Run all the jobs, and return their results in the same shape.

        The jobs of a round share ``time_share`` of the time that is left. Those of the first
        round always run; a later one gives None if the time is up before it starts.
        """
        n_workers, control = effective_n_jobs(self.n_jobs), self.control.share(time_share)
        calls = [
            delayed(_call)(job, self.handed, control, -(-(len(jobs) - i) // n_workers), r > 0)
            for r, jobs in enumerate(rounds)
            for i, job in enumerate(jobs)
        ]
        streams = self.progress.shown and _backend().supports_return_generator
        return_as = "generator" if streams else "list"
        parallel = Parallel(self.n_jobs, prefer="threads", batch_size=1, return_as=return_as)
        try:
            results = iter([self.progress.count(result) for result in parallel(calls)])
        except BaseException:
            # joblib abandons its threads on Ctrl-C or an error.
            control.interrupted.set()
            for thread in control.threads - {threading.current_thread()}:
                thread.join(timeout=2)
            raise
        return [[next(results) for _ in jobs] for jobs in rounds]


def _backend() -> Any:
    return get_active_backend(prefer="threads")[0]


def _call(job: Job, handed: Any, control: Control, parts: int, optional: bool) -> Any:
    control.threads.add(threading.current_thread())
    if optional and control.expired:
        return None
    with one_blas_thread():
        data = handed if isinstance(handed, TrainingSet) else handed.fetch()
        return job(data, control.share(1 / parts))


@contextmanager
def open_pool(
    data: TrainingSet, n_jobs: int | None, deadline: float, progress: Progress
) -> Iterator[Pool]:
    control = Control(deadline, report=progress.report)
    if type(backend := _backend()).__name__ == "DaskDistributedBackend":
        from .dask import on_workers

        with on_workers(backend.client, data) as handle:
            yield Pool(data, handle, n_jobs, control, progress)
    else:
        yield Pool(data, data, n_jobs, control, progress)


def deadline_after(max_time: float | None) -> float:
    return math.inf if max_time is None else time.time() + max_time
