"""Recording the progress of one run, in bounded memory."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats, Indices, Records

# The most steps of one run in ``history_``.
MAX_SNAPSHOTS = 128
# The most rows in a snapshot, and in ``hardness_``.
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
        """The seconds since the run began."""
        return time.perf_counter() - self.started

    def is_due(self, step: int | None = None) -> bool:
        """Move on to a step, by default the next, and return whether to record it."""
        self._step = step or self._step + 1
        self._n_offered += 1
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
        if len(rows) > N_HARD_ROWS:
            hardest = difficulty.argpartition(-N_HARD_ROWS)[-N_HARD_ROWS:]
            rows = rows[hardest]
            difficulty = difficulty[hardest]
        snapshot = _Snapshot(
            step=self._step,
            row_evaluations=row_evaluations,
            time=self.elapsed,
            loss=loss,
            block=(int(block[0]), int(block[-1])),
            block_error=block_error,
            rows=rows,
            difficulty=difficulty,
        )
        self.snapshots.append(snapshot)
        if len(self.snapshots) > MAX_SNAPSHOTS:
            self.snapshots = self.snapshots[::2]
            self._interval *= 2

    def history(self) -> Records:
        """Return the run's part of ``history_``."""
        names = "step", "row_evaluations", "time", "loss"
        return {name: np.array([getattr(s, name) for s in self.snapshots]) for name in names}


def hardness(
    recorders: Iterable[HistoryRecorder], original: Callable[[Indices], Indices]
) -> Records:
    """Return ``hardness_``: the blocks' errors, and the rows most often drawn and missed.

    ``original`` maps row numbers to those of the user's data.
    """
    snapshots = [snapshot for recorder in recorders for snapshot in recorder.snapshots]
    # A block is known by its first and last row, and numbered at its first visit.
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
