"""A stratified Poisson sample, drawn in one pass and in bounded memory.

Each row has a random key, made from the seed and its number, and is in the sample if that is
under its chance. Chances only fall as more rows are counted, so a row that was passed over would
never have been kept. The sample thus depends neither on the batches nor on their order.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..._utils.memory import rows_in_budget
from ..._utils.sampling import row_keys
from ..._utils.typing import Floats, Indices
from ..._utils.warnings import warn
from .. import Source
from .categories import CategoryTally, ColumnTally, tally_column
from .prediction import Computation
from .ranges import Ranges, cell_range, number_range
from .strata import Strata
from .stream import Stream
from .tally import Tally

# The bounds on the rows of a sample. Between them, its size follows the memory and max_time.
MIN_SIZE = 2**14
MAX_SIZE = 2**19
# A sample of this many rows for each second of max_time leaves most of it to the search.
_ROWS_PER_SECOND = 2**17
# A pass thins the rows that it holds once they are this many times the size of the sample, or
# once they are in this many parts.
_MAX_HELD = 1.3
_MAX_PARTS = 256


class SamplingPlan(NamedTuple):
    """What a fit asks of a sample. ``report`` is told how many rows a pass has read.

    A pass may end at the ``deadline``, once it has found ``n_strata`` strata. A ``pilot`` gives
    the probabilities of the classes, by which hard rows are favoured. A sample never has more than
    ``max_samples`` rows.
    """

    is_regression: bool
    n_strata: int
    seed: tuple[int, ...]
    max_time: float
    deadline: float
    report: Callable[[int], None] | None
    pilot: Computation | None = None
    max_samples: int | None = None
    n_threads: int = 1

    @property
    def is_watched(self) -> bool:
        """Whether a pass is shown, or may be cut short."""
        return bool(self.report) or self.deadline < math.inf

    def show(self, n_rows: int) -> None:
        """Report how many rows a pass has read, if anything listens."""
        if self.report:
            self.report(n_rows)

    def size(self, n_columns: int) -> int:
        """Return about the most rows that the sample may have."""
        size = min(MAX_SIZE, rows_in_budget(n_columns, share=4), self.max_time * _ROWS_PER_SECOND)
        return min(max(int(size), MIN_SIZE), self.max_samples or MAX_SIZE)

    def with_time_share(self, share: float) -> "SamplingPlan":
        """Return the plan with this share of the time that is left."""
        now = time.time()
        return self._replace(deadline=now + (self.deadline - now) * share)

    def is_over(self, found: Tally) -> bool:
        """Return whether a pass that has ``found`` this much should end."""
        return len(found.rows) >= self.n_strata and time.time() >= self.deadline


class Drawn(NamedTuple):
    """Rows that may be in the sample, with their random ``keys``.

    The rows of a stream also have a ``frame`` of their cells. Those of a table in memory need none.
    """

    strata: Strata
    keys: Floats
    frame: Any

    def take(self, places: Indices, stream: Stream | None) -> "Drawn":
        """Return the rows at some places."""
        frame = stream.take(self.frame, places) if stream else None
        return Drawn(self.strata.take(places), self.keys[places], frame)


class BatchResult(NamedTuple):
    """What a pass takes from one batch: the rows ``drawn`` from it, and figures of all its rows."""

    start: int
    n_rows: int
    drawn: Drawn
    tally: Tally
    categories: dict[int, ColumnTally | None]
    ranges: Ranges


@dataclass
class SamplingDesign:
    """All that is needed to draw from a batch. It is small enough to send to a worker.

    ``layout`` says where the fit's columns are in a batch. ``known`` is the tally of an earlier
    pass. ``seen``, ``categories`` and ``ranges`` are those of this pass so far.
    """

    size: int
    seed: tuple[int, ...]
    layout: Source
    categories: CategoryTally
    ranges: Ranges
    known: Tally = field(default_factory=Tally)
    seen: Tally = field(default_factory=Tally)

    def draw(self, strata: Strata, start: int, batch: Source, take: Any = None) -> BatchResult:
        """Return the result of a batch. Any ``take`` copies the drawn rows from its frame."""
        keys = row_keys(self.seed, start, batch.n_rows)
        rows = None
        if len(strata.rows) < batch.n_rows:
            rows = strata.rows
            keys = keys[rows]
        tally = Tally.of(strata)
        chances = (self.known | (self.seen + tally)).chances(strata, self.size)
        kept = np.flatnonzero(keys < chances)
        sample = strata.take(kept)
        frame = take(batch.data, sample.rows) if take else None
        source = replace(self.layout, data=batch.data)
        # The columns are listed first, since another thread may give one up in the meantime.
        counted = list(self.categories.columns)
        return BatchResult(
            start=start,
            n_rows=batch.n_rows,
            drawn=Drawn(sample._replace(rows=sample.rows + start), keys[kept], frame),
            tally=tally,
            categories={k: tally_column(source.distinct(k, rows), strata) for k in counted},
            ranges={k: cell_range(source.cells(k, rows)) for k in self.ranges},
        )

    def add(self, result: BatchResult) -> None:
        """Add the figures of a batch to those of the pass."""
        self.seen += result.tally
        self.categories.add(result.categories)
        for k, ends in result.ranges.items():
            self.ranges[k] = number_range(self.ranges[k] + ends)


class StreamSample(NamedTuple):
    """The drawn ``rows`` in the table's order, and the ``lengths`` of the batches by their start.

    ``expansion`` and ``weights`` are the number and the weight of the rows that each stands for.
    If the sample is the whole table, ``expansion`` is None and the weights are the user's.
    """

    rows: Indices
    frame: Any
    weights: Floats | None
    expansion: Floats | None
    lengths: dict[int, int]
    was_cut_short: bool

    def consecutive_rows(self) -> Indices:
        """Return the rows' numbers, without any gaps between those of the batches."""
        starts, lengths = np.array(sorted(self.lengths.items())).T
        gaps = starts - (lengths.cumsum() - lengths)
        return self.rows - gaps[starts.searchsorted(self.rows, "right") - 1]


def collect(
    results: Iterable[BatchResult],
    design: SamplingDesign,
    plan: SamplingPlan,
    stream: Stream | None = None,
) -> StreamSample | None:
    """Return the sample from the results of a pass, or None if the table has no rows."""
    parts = list[Drawn]()
    lengths = dict[int, int]()
    n_read = 0
    was_cut_short = False
    plan = plan._replace(n_strata=max(plan.n_strata, len(design.known.rows)))
    for result in results:
        if lengths and plan.is_over(design.seen):
            was_cut_short = True
            warn(
                f"max_time ended the pass over X after {n_read:,} rows, so the model knows no "
                "others. If the table is sorted, allow more time."
            )
            break
        design.add(result)
        parts.append(result.drawn)
        lengths[result.start] = result.n_rows
        n_read += result.n_rows
        plan.show(n_read)
        if _n_rows(parts) > _MAX_HELD * design.size or len(parts) > _MAX_PARTS:
            parts = [_thinned(group, design, stream) for group in _groups(parts, design.size // 16)]
    if not parts:
        return None

    drawn = _thinned(parts, design, stream)
    tally = design.known | design.seen
    if plan.max_samples and len(drawn.keys) > plan.max_samples:
        # Luck has drawn a few rows too many. Strata that are kept whole are the last to lose any.
        chances = tally.chances(drawn.strata, design.size)
        order = np.where(chances < 1, drawn.keys / chances, 0).argsort(kind="stable")
        drawn = drawn.take(np.sort(order[: plan.max_samples]), stream)
    strata = drawn.strata
    expansion = None
    weights = strata.weights
    if len(strata.rows) != tally.rows.total():
        if plan.max_samples and len(np.unique(strata.cells.codes)) < len(tally.rows):
            stratum = "sign" if plan.is_regression else "class"
            raise ValueError(
                f"max_samples={plan.max_samples} is too few for rows of every {stratum} of y."
            )
        expansion, weights = tally.expanded(strata, design.size)
    return StreamSample(
        rows=strata.rows,
        frame=drawn.frame,
        weights=weights,
        expansion=expansion,
        lengths=lengths,
        was_cut_short=was_cut_short,
    )


def _n_rows(parts: list[Drawn]) -> int:
    return sum(len(part.keys) for part in parts)


def _groups(parts: list[Drawn], n_rows: int) -> Iterator[list[Drawn]]:
    """Remove and yield a few parts at a time, so that they are never all held twice."""
    while parts:
        group = [parts.pop()]
        while parts and _n_rows(group) < n_rows:
            group.append(parts.pop())
        yield group


def _thinned(parts: list[Drawn], design: SamplingDesign, stream: Stream | None) -> Drawn:
    """Return the rows whose keys are still under their chances, in the table's order."""
    strata = Strata.joined([part.strata for part in parts])
    keys = np.concatenate([part.keys for part in parts])
    frame = stream.concatenate([part.frame for part in parts]) if stream else None
    chances = (design.known | design.seen).chances(strata, design.size)
    kept = np.flatnonzero(keys < chances)
    in_order = kept[strata.rows[kept].argsort(kind="stable")]
    return Drawn(strata, keys, frame).take(in_order, stream)
