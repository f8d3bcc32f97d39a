"""Recording the progress of one run, in bounded memory."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils.typing import Floats, Indices, Records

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
        self._snapshots: list[_Snapshot] = []
        self._step, self._interval = 0, 1

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def is_due(self) -> bool:
        """Count a step, and return whether to record it."""
        self._step += 1
        return (self._step - 1) % self._interval == 0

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
        self._snapshots.append(
            _Snapshot(*progress, ends, block_error, rows[hardest], difficulty[hardest])
        )
        if len(self._snapshots) > MAX_SNAPSHOTS:
            self._snapshots, self._interval = self._snapshots[::2], 2 * self._interval

    def history(self) -> Records:
        """Return the run's part of ``history_``."""
        names = "step", "row_evaluations", "time", "loss"
        return {name: np.array([getattr(e, name) for e in self._snapshots]) for name in names}

    def hardness(self, original: Callable[[Indices], Indices]) -> Records:
        """Return ``hardness_``: the blocks' errors, and the rows most often drawn and missed.

        ``original`` maps row numbers to those of the user's data.
        """
        numbers: dict[tuple[int, int], int] = {}
        rows = np.concatenate([np.empty(0, np.int64), *(e.rows for e in self._snapshots)])
        distinct, which = np.unique(rows, return_inverse=True)
        totals = np.bincount(which, np.concatenate([[], *(e.difficulty for e in self._snapshots)]))
        hardest = np.argsort(-totals, kind="stable")[:N_HARD_ROWS]
        hardest = hardest[totals[hardest] > 0]
        return {
            "block": np.array([numbers.setdefault(e.block, len(numbers)) for e in self._snapshots]),
            "block_error": np.array([e.block_error for e in self._snapshots]),
            "row": original(distinct[hardest]),
            "row_difficulty": totals[hardest],
        }
