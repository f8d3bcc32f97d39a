"""A stratified Poisson sample, drawn in one pass and in bounded memory.

Each row has a random key, made from the seed and its number, and is in the sample if that is
under its chance. Chances only fall as more rows are counted, so a row that was passed over would
never have been kept. The sample thus depends neither on the batches nor on their order.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..._utils.memory import rows_in_budget
from ..._utils.sampling import row_keys
from ..._utils.typing import Floats, Indices
from ..._utils.warnings import warn
from .. import Source
from .categories import CategoryTally
from .prediction import Computation
from .ranges import ColumnRange, RangeTally
from .strata import Strata
from .stream import Stream
from .tally import Tally

MIN_SIZE, MAX_SIZE = 2**14, 2**19
# A sample of this many rows for each second of max_time leaves most of it to the search.
_ROWS_PER_SECOND = 2**17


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
        if self.report:
            self.report(n_rows)

    def size(self, n_columns: int) -> int:
        """Return about the most rows that the sample may have."""
        size = min(MAX_SIZE, rows_in_budget(n_columns, 4), self.max_time * _ROWS_PER_SECOND)
        return min(max(int(size), MIN_SIZE), self.max_samples or MAX_SIZE)

    def with_time_share(self, share: float) -> "SamplingPlan":
        """Return the plan with this share of the time that is left."""
        now = time.time()
        return self._replace(deadline=now + (self.deadline - now) * share)

    def is_over(self, found: Tally) -> bool:
        """Return whether a pass that has ``found`` this much should end."""
        return len(found.rows) >= self.n_strata and time.time() >= self.deadline


class Drawn(NamedTuple):
    """Rows that may be in the sample: their numbers and strata, keys, and any frame of cells."""

    strata: Strata
    keys: Floats
    frame: Any


class Draw(NamedTuple):
    """What one batch gives: where it starts, its length and tally, and the rows drawn from it.

    Its ``categories`` and ``ranges`` are those of all its rows.
    """

    start: int
    n_rows: int
    tally: Tally
    drawn: Drawn
    categories: CategoryTally
    ranges: dict[int, ColumnRange]


@dataclass
class SamplingDesign:
    """All that a batch needs for its draw, which makes it small enough to send to a worker.

    ``known`` is the tally of an earlier pass, and ``seen`` that of this one so far. ``categories``
    and ``ranges`` are those so far of the columns that have them.
    """

    size: int
    seed: tuple[int, ...]
    known: Tally = field(default_factory=Tally)
    seen: Tally = field(default_factory=Tally)
    categories: CategoryTally = field(default_factory=CategoryTally)
    ranges: RangeTally = field(default_factory=RangeTally)

    def draw(self, strata: Strata, start: int, batch: Source, take: Any = None) -> Draw:
        """Return the draw of a batch, with the rows that any ``take`` copies from its frame."""
        n_rows = batch.n_rows
        keys = row_keys(self.seed, start, n_rows)
        tally = Tally.of(strata)
        keys = keys[strata.rows] if len(strata.rows) < n_rows else keys
        kept = np.flatnonzero(keys < (self.known | self.seen + tally).chances(strata, self.size))
        own = strata.take(kept)
        frame = take and take(batch.data, own.rows)
        drawn = Drawn(own._replace(rows=own.rows + start), keys[kept], frame)
        categories = self.categories.of_batch(batch, strata)
        return Draw(start, n_rows, tally, drawn, categories, self.ranges.of_batch(batch, strata))


class StreamSample(NamedTuple):
    """The drawn rows in table order, and the length of the batch at each start.

    ``expansion`` and ``weights`` make the rows stand for the table. If they are all of it, the
    first is None, and the second are their own.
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
    draws: Iterable[Draw], design: SamplingDesign, plan: SamplingPlan, stream: Stream | None = None
) -> StreamSample | None:
    """Return the sample of a pass, or None if it has no rows. Any frames are the ``stream``'s."""
    parts = list[Drawn]()
    lengths = dict[int, int]()
    n_held = 0
    n_read = 0
    was_cut_short = False
    plan = plan._replace(n_strata=max(plan.n_strata, len(design.known.rows)))
    for draw in draws:
        if was_cut_short := bool(lengths) and plan.is_over(design.seen):
            warn(
                f"max_time ended the pass over X after {n_read:,} rows, so the model knows no "
                "others. If the table is sorted, allow more time."
            )
            break
        design.seen += draw.tally
        design.categories.add(draw.categories)
        design.ranges.add(draw.ranges)
        parts.append(draw.drawn)
        lengths[draw.start] = draw.n_rows
        n_held += len(draw.drawn.keys)
        n_read += draw.n_rows
        plan.show(n_read)
        if n_held > 1.3 * design.size or len(parts) > 256:
            parts = [_thinned(own, design, stream) for own in _groups(parts, design.size // 16)]
            n_held = sum(len(part.keys) for part in parts)
    if not parts:
        return None
    drawn = _thinned(parts, design, stream)
    tally = design.known | design.seen
    strata, _, frame = _capped(drawn, tally, design.size, plan.max_samples, stream)
    if len(strata.rows) == tally.rows.total():
        return StreamSample(strata.rows, frame, strata.weights, None, lengths, was_cut_short)
    if plan.max_samples and len(np.unique(strata.cells.codes)) < len(tally.rows):
        kinds = "sign" if plan.is_regression else "class"
        raise ValueError(
            f"max_samples={plan.max_samples} is too few for rows of every {kinds} of y."
        )
    expansion, weights = tally.expanded(strata, design.size)
    return StreamSample(strata.rows, frame, weights, expansion, lengths, was_cut_short)


def _capped(
    drawn: Drawn, tally: Tally, size: int, most: int | None, stream: Stream | None
) -> Drawn:
    """Return at most so many rows: luck may have drawn a few more than the size."""
    if not most or len(drawn.keys) <= most:
        return drawn
    chances = tally.chances(drawn.strata, size)
    # The rows of a stratum that is kept whole go last.
    kept = np.sort(np.argsort(drawn.keys / chances * (chances < 1), kind="stable")[:most])
    return Drawn(
        drawn.strata.take(kept), drawn.keys[kept], stream and stream.take(drawn.frame, kept)
    )


def _groups(parts: list[Drawn], n_rows: int) -> Iterator[list[Drawn]]:
    """Remove and yield a few parts at a time, so that they are never all held twice."""
    while parts:
        group = [parts.pop()]
        while parts and sum(len(part.keys) for part in group) < n_rows:
            group.append(parts.pop())
        yield group


def _thinned(parts: list[Drawn], design: SamplingDesign, stream: Stream | None) -> Drawn:
    """Return the rows that are still under their chance, in table order."""
    strata = Strata.joined([part.strata for part in parts])
    keys = np.concatenate([part.keys for part in parts])
    kept = np.flatnonzero(keys < (design.known | design.seen).chances(strata, design.size))
    kept = kept[strata.rows[kept].argsort(kind="stable")]
    frame = stream and stream.take(stream.concatenate([part.frame for part in parts]), kept)
    return Drawn(strata.take(kept), keys[kept], frame)
