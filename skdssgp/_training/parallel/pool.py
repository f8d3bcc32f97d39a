"""Running the independent jobs of a fit through joblib, under one clock and one progress bar."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from ..._utils.threads import using_threads
from ..preprocessing.problem import TrainingSet
from .blas import one_blas_thread
from .progress import JobResult, Progress
from .stopping import StopToken

# A job takes the training set and its stop token. It holds nothing that grows with the rows.
Job = Callable[[TrainingSet, StopToken], JobResult[Any]]


@dataclass(frozen=True, eq=False)
class Pool:
    """Runs jobs on the training set. Each is sent ``handle``: the data, or a way to fetch it.

    Jobs that are fewer than the ``n_threads`` of this machine share the spare ones among them.
    """

    data: TrainingSet
    handle: Any
    n_workers: int
    n_threads: int
    stop: StopToken
    progress: Progress

    def map(self, rounds: Sequence[Sequence[Job]], time_share: float = 1.0) -> list[list[Any]]:
        """Run all the jobs, and return their results in the same shape.

        The jobs of a round share ``time_share`` of the time that is left. Those of the first
        round always run; a later one gives None if the time is up before it starts.
        """
        stop = self.stop.share(time_share)
        n_jobs = sum(map(len, rounds))
        threads_per_job = max(self.n_threads // max(n_jobs, 1), 1)
        calls = [
            delayed(_call)(
                job,
                self.handle,
                stop,
                time_share=1 / math.ceil((len(jobs) - i) / self.n_workers),
                optional=r > 0,
                n_threads=threads_per_job,
            )
            for r, jobs in enumerate(rounds)
            for i, job in enumerate(jobs)
        ]
        streams = self.progress.shown and _backend().supports_return_generator
        # Under Dask, joblib would send even a single job at a time to the workers. And a lone job
        # is done sooner here than joblib would notice that another thread has done it.
        runs_here = self.handle is self.data and (self.n_workers == 1 or n_jobs == 1)
        parallel = Parallel(
            self.n_workers,
            backend="sequential" if runs_here else None,
            return_as="generator" if streams else "list",
            prefer="threads",
            batch_size=1,
        )
        try:
            results = iter([self.progress.count(result) for result in parallel(calls)])
        except BaseException:
            # joblib abandons its threads on Ctrl-C or an error.
            stop.interrupted.set()
            for thread in stop.threads - {threading.current_thread()}:
                thread.join(timeout=2)
            raise
        return [[next(results) for _ in jobs] for jobs in rounds]


def _backend() -> Any:
    return get_active_backend(prefer="threads")[0]


def _call(
    job: Job, handle: Any, stop: StopToken, time_share: float, optional: bool, n_threads: int
) -> Any:
    """Run a job with a share of the time left, or skip an optional one that is too late."""
    stop.threads.add(threading.current_thread())
    if optional and stop.expired:
        return None
    with one_blas_thread(), using_threads(n_threads):
        data = handle if isinstance(handle, TrainingSet) else handle.fetch()
        return job(data, stop.share(time_share))


def _resolved(n_jobs: int | None) -> int | None:
    """Return the number of jobs. joblib drops that of a `parallel_config` when it picks threads."""
    return get_active_backend()[1] if n_jobs is None else n_jobs


def n_threads(n_jobs: int | None) -> int:
    """Return how many threads of this process may work at once."""
    n_jobs = _resolved(n_jobs)
    return 1 if n_jobs == 1 else min(effective_n_jobs(n_jobs), cpu_count())


@contextmanager
def open_pool(
    data: TrainingSet, n_jobs: int | None, deadline: float, progress: Progress
) -> Iterator[Pool]:
    """Yield a pool for the active joblib backend."""
    stop = StopToken(deadline, report=progress.report)
    n_jobs = _resolved(n_jobs)
    n_workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
    if n_jobs != 1 and type(_backend()).__name__ == "DaskDistributedBackend":
        from .dask import on_workers

        with on_workers(_backend().client, data) as handle:
            yield Pool(data, handle, n_workers, n_threads=1, stop=stop, progress=progress)
    else:
        yield Pool(data, data, n_workers, n_threads(n_jobs), stop=stop, progress=progress)
