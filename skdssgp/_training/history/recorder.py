"""Recording the progress of one run, in bounded memory."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats, Indices, Records

MAX_SNAPSHOTS = 128
N_HARD_ROWS = 100


class _Snapshot(NamedTuple):
    step: int
    row_evaluations: int
    time: float
    loss: float
    block: tuple[int, int]
    block_error: float
    rows: Indices
    difficulty: Floats


class HistoryRecorder:
    """Keeps a snapshot of every step; when it is full, of every second one, and so on."""

    def __init__(self) -> None:
        self.started = time.perf_counter()
        self.snapshots: list[_Snapshot] = []
        self._step = 0
        self._n_offered = 0
        self._interval = 1

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def is_due(self, step: int | None = None) -> bool:
        """Move on to a step, by default the next, and return whether to record it."""
        self._step, self._n_offered = step or self._step + 1, self._n_offered + 1
        return (self._n_offered - 1) % self._interval == 0

    def record(
        self,
        row_evaluations: int,
        loss: float,
        block: Indices,
        block_error: float,
        rows: Indices,
        difficulty: Floats,
    ) -> None:
        """Keep a snapshot. ``rows`` are the step's subset, each with its ``difficulty``."""
        hardest = slice(None)
        if len(rows) > N_HARD_ROWS:
            hardest = difficulty.argpartition(-N_HARD_ROWS)[-N_HARD_ROWS:]  # type: ignore[assignment]
        ends = int(block[0]), int(block[-1])
        progress = self._step, row_evaluations, self.elapsed, loss
        self.snapshots.append(
            _Snapshot(*progress, ends, block_error, rows[hardest], difficulty[hardest])
        )
        if len(self.snapshots) > MAX_SNAPSHOTS:
            self.snapshots, self._interval = self.snapshots[::2], 2 * self._interval

    def history(self) -> Records:
        """Return the run's part of ``history_``."""
        names = "step", "row_evaluations", "time", "loss"
        return {name: np.array([getattr(e, name) for e in self.snapshots]) for name in names}


def hardness(
    recorders: Iterable[HistoryRecorder], original: Callable[[Indices], Indices]
) -> Records:
    """Return ``hardness_``: the blocks' errors, and the rows most often drawn and missed.

    ``original`` maps row numbers to those of the user's data.
    """
    snapshots = [snapshot for recorder in recorders for snapshot in recorder.snapshots]
    numbers: dict[tuple[int, int], int] = {}
    rows = original(np.concatenate([np.empty(0, np.int64), *(s.rows for s in snapshots)]))
    distinct, which = np.unique(rows, return_inverse=True)
    totals = np.bincount(which, np.concatenate([[], *(s.difficulty for s in snapshots)]))
    hardest = np.argsort(-totals, kind="stable")[:N_HARD_ROWS]
    hardest = hardest[totals[hardest] > 0]
    return {
        "block": np.array([numbers.setdefault(s.block, len(numbers)) for s in snapshots]),
        "block_error": np.array([s.block_error for s in snapshots]),
        "row": distinct[hardest],
        "row_difficulty": totals[hardest],
    }
