"""What the two hierarchical strategies share: a schedule of blocks, which compiled code follows."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._kernels.layout import (
    CLASS,
    PARTITION,
    SCHEDULE,
    TOURNAMENTS_PER_SUBSET,
    Schedule,
    VisitReport,
)
from .._kernels.schedule import next_block, record_visit
from .._utils.sampling import MEDIUM_SAMPLE
from .._utils.validation import check_integer, check_number
from ._blocks import EqualParts, visit_limit
from ._protocol import SubsetStrategy, Visit, Visits

# Under the log loss, a block gets subsets as if it had at least this error, which a new block is
# taken to have. A weighted sum errs far less than a random program, but loading a block takes as
# long as many subsets.
_LEAST_ERROR = 1 / 8
# The rows of the paper's subsets and blocks.
PAPER_SUBSET_SIZE = 50
PAPER_BLOCK_SIZE = 1000
# What a term gains is a small effect on a few hard rows, which the paper's subsets cannot tell
# from noise. So under the log loss, a block is a whole working set of the usual size.
_BLOCK_SIZE = MEDIUM_SAMPLE
# For the same reason a subset has this share of the working set, within these limits.
_SUBSET_SHARE = 1 / 32
_MIN_SUBSET_SIZE, _MAX_SUBSET_SIZE = 128, 2048
# A term is so short that copying a subset takes as long as this many tournaments on it.
_TOURNAMENTS_OF_TERMS = 20


class ScheduledStrategy(SubsetStrategy):
    """A strategy whose blocks are a partition of each class.

    The evolver runs its schedule without Python where it can. `visits` gives the same visits.
    """

    subset_size: int | None
    block_size: int | None
    difficulty_weight: float
    max_blocks: int
    max_subsets: int
    # What `adapted` sets.
    _has_log_loss = False
    _makes_all_visits = False

    @abstractmethod
    def _schedule(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Schedule:
        """Check the parameters, and return the schedule of one run."""

    def _check_hierarchy(self) -> None:
        if self.subset_size is not None:
            check_integer("subset_size", self.subset_size, 1)
        if self.block_size is not None:
            check_integer("block_size", self.block_size, 2)
        check_number("difficulty_weight", self.difficulty_weight, 0, 1)
        check_integer("max_blocks", self.max_blocks, 1)
        check_integer("max_subsets", self.max_subsets, 1, 2**31)

    def _block_size(self) -> int:
        return self.block_size or (_BLOCK_SIZE if self._has_log_loss else PAPER_BLOCK_SIZE)

    def _subset_size(self, n_rows: int) -> int:
        if self.subset_size:
            return min(self.subset_size, 2**31)
        if not self._has_log_loss:
            return PAPER_SUBSET_SIZE
        return min(max(int(_SUBSET_SHARE * n_rows), _MIN_SUBSET_SIZE), _MAX_SUBSET_SIZE)

    def _schedule_of(
        self,
        classes: Sequence[EqualParts],
        rng: np.random.Generator,
        sizes: Sequence[int] = (0, 0),
        tol: float = 0.0,
        patience: int = 0,
    ) -> Schedule:
        """Return the schedule of two classes.

        Blocks are balanced if ``sizes`` gives the rows that each class should have in one.
        """
        first, second = classes
        rows = np.concatenate([first.rows, second.rows])
        edges = np.append(first.edges, second.edges[1:] + len(first.rows))
        partitions = np.ones(len(edges) - 1, PARTITION)
        partitions["start"] = edges[:-1]
        partitions["end"] = edges[1:]
        partitions["visited"] = 0
        partitions["error"] = _LEAST_ERROR if self._has_log_loss else 1
        n_visits = visit_limit(self.max_blocks, len(rows))
        if self._makes_all_visits:
            n_visits = min(self.max_blocks, 2**62)
        settings = np.zeros(1, SCHEDULE)
        settings["balanced"] = any(sizes)
        settings["n_left"] = n_visits
        settings["subset_size"] = self._subset_size(len(rows))
        settings["max_subsets"] = self.max_subsets
        settings["patience"] = min(patience, n_visits)
        settings["difficulty_weight"] = self.difficulty_weight
        settings["tolerance"] = tol
        settings["n_tournaments"] = TOURNAMENTS_PER_SUBSET
        if self._has_log_loss:
            settings["least_error"] = _LEAST_ERROR
            settings["n_tournaments"] = _TOURNAMENTS_OF_TERMS
        records = np.zeros(2, CLASS)
        records["first"] = 0, first.count
        records["count"] = first.count, second.count
        records["size"] = sizes
        records["average_change"] = 1
        max_rows = sum(
            max(math.ceil(len(parts.rows) / parts.count), size)
            for parts, size in zip(classes, sizes, strict=True)
        )
        return Schedule(
            settings=settings,
            classes=records,
            partitions=partitions,
            rows=rows,
            block=np.empty(max_rows, np.int64),
            rng=rng.integers(2**64, size=1, dtype=np.uint64),
        )

    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        """Yield the visits of one run, as :meth:`SubsetStrategy.visits` describes."""
        yield from follow(self._schedule(y, rng))


def adapted(strategy: SubsetStrategy, has_log_loss: bool, as_published: bool) -> SubsetStrategy:
    """Return the strategy, or if it has a schedule, a copy that suits the search."""
    if not isinstance(strategy, ScheduledStrategy):
        return strategy
    strategy = copy.copy(strategy)
    strategy._has_log_loss = has_log_loss
    strategy._makes_all_visits = as_published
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
            n_tournaments=int(settings["n_tournaments"]),
        )
        record_visit(schedule, VisitReport(outcome.wrong, outcome.subset, outcome.difficulty))
