"""What a fit settles before it reads any row."""

import time
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._data.streams import Computation, SamplingPlan
from .._training.parallel.progress import Progress


class FitStart(NamedTuple):
    """A fit's seed, clock and progress bar. ``n_fits`` counts the fits that it resumes."""

    is_regression: bool
    resume: bool
    seed: int
    n_fits: int
    started: float
    max_time: float
    progress: Progress
    max_samples: int | None
    n_threads: int

    @property
    def deadline(self) -> float:
        """The wall-clock time at which ``max_time`` runs out."""
        return self.started + self.max_time

    def leaves_time_to_repeat(self) -> bool:
        """Return whether all that was done so far could be done again, more slowly, and uncut."""
        return 5 * (time.time() - self.started) < self.max_time

    def sampling_plan(
        self, classes: NDArray[Any] | None, pilot: Computation | None = None
    ) -> SamplingPlan:
        """Return the plan of a sample, which must have all the ``classes`` if they are known."""
        n_strata = 1 if self.is_regression else 2 if classes is None else len(classes)
        report = self.progress.report_rows if self.progress.shown else None
        seed = self.seed, self.n_fits, 2
        return SamplingPlan(
            self.is_regression,
            n_strata,
            seed,
            self.max_time,
            self.deadline,
            report,
            pilot,
            self.max_samples,
            self.n_threads,
        )
