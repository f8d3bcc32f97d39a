"""What the two hierarchical strategies share: a schedule of blocks, which compiled code follows."""

import copy
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._kernels.layout import CLASS, PARTITION, SCHEDULE, Schedule, VisitReport
from .._kernels.schedule import next_block, record_visit
from .._utils.validation import check_integer, check_number
from ._blocks import EqualParts, visit_limit
from ._protocol import SubsetStrategy, Visit, Visits

# Under the log loss, a block gets subsets as if it had at least this error, which a new block is
# taken to have. A run's sum errs far less than a random program, but loading a block takes as long
# as many subsets.
_LEAST_ERROR = 0.2


class ScheduledStrategy(SubsetStrategy):
    """A strategy whose blocks are a partition of each class.

    The evolver runs its schedule without Python where it can. `visits` gives the same visits.
    """

    subset_size: int
    block_size: int
    difficulty_weight: float
    max_blocks: int
    max_subsets: int
    # What `adapted` sets.
    _least_error = 0.0
    _makes_all_visits = False

    @abstractmethod
    def _schedule(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Schedule:
        """Check the parameters, and return the schedule of one run."""

    def _check_hierarchy(self) -> None:
        check_integer("subset_size", self.subset_size, 1)
        check_integer("block_size", self.block_size, 2)
        check_number("difficulty_weight", self.difficulty_weight, 0, 1)
        check_integer("max_blocks", self.max_blocks, 1)
        check_integer("max_subsets", self.max_subsets, 1, 2**31)

    def _schedule_of(
        self,
        classes: Sequence[EqualParts],
        rng: np.random.Generator,
        sizes: Sequence[int] = (0, 0),
        tol: float = 0.0,
        patience: int = 0,
    ) -> Schedule:
        """Return the schedule of two classes. It is balanced if they want ``sizes`` of a block."""
        rows = np.concatenate([parts.rows for parts in classes])
        first = classes[0]
        edges = np.append(first.edges, classes[1].edges[1:] + len(first.rows))
        partitions = np.ones(len(edges) - 1, PARTITION)
        partitions["start"], partitions["end"], partitions["visited"] = edges[:-1], edges[1:], 0
        partitions["error"] = self._least_error or 1
        n_visits = (
            min(self.max_blocks, 2**62)
            if self._makes_all_visits
            else visit_limit(self.max_blocks, len(rows))
        )
        subset_size = min(self.subset_size, 2**31)
        settings = any(sizes), n_visits, subset_size, self.max_subsets, min(patience, n_visits)
        own = [(c * first.count, classes[c].count, sizes[c], 0, 0, 0, 1.0) for c in (0, 1)]
        room = sum(max(-(-len(classes[c].rows) // classes[c].count), sizes[c]) for c in (0, 1))
        return Schedule(
            np.array([(*settings, self.difficulty_weight, tol, self._least_error)], SCHEDULE),
            np.array(own, CLASS),
            partitions,
            rows,
            np.empty(room, np.int64),
            rng.integers(2**64, size=1, dtype=np.uint64),
        )

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        yield from follow(self._schedule(y, rng))


def adapted(strategy: SubsetStrategy, has_log_loss: bool, as_published: bool) -> SubsetStrategy:
    """Return the strategy, or if it has a schedule, a copy that suits the search."""
    if not isinstance(strategy, ScheduledStrategy):
        return strategy
    strategy = copy.copy(strategy)
    strategy._least_error, strategy._makes_all_visits = _LEAST_ERROR * has_log_loss, as_published
    return strategy


def schedule_of(
    strategy: SubsetStrategy, y: NDArray[np.bool_], rng: np.random.Generator
) -> Schedule | None:
    """Return a strategy's schedule; None if it has none, or a subclass has its own visits."""
    if (
        isinstance(strategy, ScheduledStrategy)
        and type(strategy).visits is ScheduledStrategy.visits
    ):
        return strategy._schedule(y, rng)
    return None


def follow(schedule: Schedule) -> Visits:
    """Yield a schedule's visits."""
    settings = schedule.settings[0]
    while settings["n_left"]:
        n_rows, n_subsets = next_block(schedule)
        outcome = yield Visit(
            schedule.block[:n_rows].copy(),
            n_subsets=n_subsets,
            subset_size=int(settings["subset_size"]),
            difficulty_weight=float(settings["difficulty_weight"]),
        )
        record_visit(schedule, VisitReport(outcome.wrong, outcome.subset, outcome.difficulty))
