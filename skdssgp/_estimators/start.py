"""The settings that a fit fixes before it reads any row."""

import time
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._data.streams import Computation, SamplingPlan
from .._training.parallel.progress import Progress

# A second fit, on harder rows, starts only if ``max_time`` is this many times what the first took.
# It may be slower, and must not be cut short.
_TIME_TO_REPEAT = 5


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
        """Return whether there is time to fit once more."""
        return _TIME_TO_REPEAT * (time.time() - self.started) < self.max_time

    def sampling_plan(
        self, classes: NDArray[Any] | None, pilot: Computation | None = None
    ) -> SamplingPlan:
        """Return the plan of a sample, which must have all the ``classes`` if they are known."""
        return SamplingPlan(
            is_regression=self.is_regression,
            n_strata=1 if self.is_regression else count_classes(classes),
            seed=(self.seed, self.n_fits, 2),
            max_time=self.max_time,
            deadline=self.deadline,
            report=self.progress.report_rows if self.progress.shown else None,
            pilot=pilot,
            max_samples=self.max_samples,
            n_threads=self.n_threads,
        )


def count_classes(classes: NDArray[Any] | None) -> int:
    """Return the number of classes, which is taken to be two while they are not known."""
    return 2 if classes is None else len(classes)
