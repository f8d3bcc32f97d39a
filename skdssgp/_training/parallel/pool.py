"""Running the independent jobs of a fit through joblib, under one clock and one progress bar."""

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

# A job takes the training set and a control. It holds nothing that grows with the rows.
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

    @property
    def is_local(self) -> bool:
        return self.n_workers == 1 and self.handle is self.data

    def map(self, rounds: Sequence[Sequence[Job]], time_share: float = 1.0) -> list[list[Any]]:
        """Run all the jobs, and return their results in the same shape.

        The jobs of a round share ``time_share`` of the time that is left. Those of the first
        round always run; a later one gives None if the time is up before it starts.
        """
        n_workers = self.n_workers
        stop = self.stop.share(time_share)
        own_threads = max(self.n_threads // max(sum(map(len, rounds)), 1), 1)
        calls = [
            delayed(_call)(
                job,
                self.handle,
                stop,
                parts=-(-(len(jobs) - i) // n_workers),
                optional=r > 0,
                n_threads=own_threads,
            )
            for r, jobs in enumerate(rounds)
            for i, job in enumerate(jobs)
        ]
        streams = self.progress.shown and _backend().supports_return_generator
        return_as = "generator" if streams else "list"
        # Under Dask, joblib would send even a single job at a time to the workers. And a lone job
        # is done sooner here than joblib would notice that another thread has done it.
        is_alone = len(calls) == 1 and self.handle is self.data
        backend = "sequential" if self.is_local or is_alone else None
        parallel = Parallel(
            n_workers, backend=backend, return_as=return_as, prefer="threads", batch_size=1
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
    job: Job, handle: Any, stop: StopToken, parts: int, optional: bool, n_threads: int
) -> Any:
    """Run a job with ``1 / parts`` of the time left, or skip an optional one that is too late."""
    stop.threads.add(threading.current_thread())
    if optional and stop.expired:
        return None
    with one_blas_thread(), using_threads(n_threads):
        data = handle if isinstance(handle, TrainingSet) else handle.fetch()
        return job(data, stop.share(1 / parts))


def _resolved(n_jobs: int | None) -> int | None:
    """Return the number of jobs. joblib drops that of a `parallel_config` when it picks threads."""
    return get_active_backend()[1] if n_jobs is None else n_jobs


def n_threads(n_jobs: int | None) -> int:
    """Return how many threads of this process may work at once."""
    return 1 if (n_jobs := _resolved(n_jobs)) == 1 else min(effective_n_jobs(n_jobs), cpu_count())


@contextmanager
def open_pool(
    data: TrainingSet, n_jobs: int | None, deadline: float, progress: Progress
) -> Iterator[Pool]:
    """Yield a pool for the active joblib backend."""
    stop = StopToken(deadline, report=progress.report)
    n_jobs = _resolved(n_jobs)
    n_workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
    if n_jobs != 1 and type(backend := _backend()).__name__ == "DaskDistributedBackend":
        from .dask import on_workers

        with on_workers(backend.client, data) as handle:
            yield Pool(data, handle, n_workers, 1, stop, progress)
    else:
        yield Pool(data, data, n_workers, n_threads(n_jobs), stop, progress)
