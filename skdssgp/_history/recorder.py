"""A record of one run that stays small however long the run is."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_ENTRIES = 128
N_HARD_ROWS = 100

Columns = dict[str, NDArray[Any]]


class _Entry(NamedTuple):
    step: int
    row_evaluations: int
    time: float
    loss: float
    block: tuple[int, int]
    block_error: float
    rows: NDArray[np.int64]
    difficulty: NDArray[np.float64]


class Journal:
    """Keeps every step at first; when it is full, every second one, and so on."""

    def __init__(self) -> None:
        self.started = time.perf_counter()
        self._entries: list[_Entry] = []
        self._step, self._interval = 0, 1

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def is_due(self) -> bool:
        """Count a step, and say whether to note it."""
        self._step += 1
        return (self._step - 1) % self._interval == 0

    def note(
        self,
        row_evaluations: int,
        loss: float,
        block: NDArray[np.int64],
        block_error: float,
        rows: NDArray[np.int64],
        difficulty: NDArray[np.float64],
    ) -> None:
        """``rows`` are those of the step's subset, each with its ``difficulty``."""
        hardest = slice(None)
        if len(rows) > N_HARD_ROWS:
            hardest = difficulty.argpartition(-N_HARD_ROWS)[-N_HARD_ROWS:]  # type: ignore[assignment]
        ends = int(block[0]), int(block[-1])
        progress = self._step, row_evaluations, self.elapsed, loss
        self._entries.append(
            _Entry(*progress, ends, block_error, rows[hardest], difficulty[hardest])
        )
        if len(self._entries) > MAX_ENTRIES:
            self._entries, self._interval = self._entries[::2], 2 * self._interval

    def history(self) -> Columns:
        names = "step", "row_evaluations", "time", "loss"
        return {name: np.array([getattr(e, name) for e in self._entries]) for name in names}

    def hardness(self, original: Callable[[NDArray[np.int64]], NDArray[np.int64]]) -> Columns:
        """The blocks, numbered as first seen, and the rows that were most often drawn and missed.

        ``original`` gives the numbers of rows in the user's data.
        """
        numbers: dict[tuple[int, int], int] = {}
        rows = np.concatenate([np.empty(0, np.int64), *(e.rows for e in self._entries)])
        distinct, which = np.unique(rows, return_inverse=True)
        totals = np.bincount(which, np.concatenate([[], *(e.difficulty for e in self._entries)]))
        hardest = np.argsort(-totals, kind="stable")[:N_HARD_ROWS]
        hardest = hardest[totals[hardest] > 0]
        return {
            "block": np.array([numbers.setdefault(e.block, len(numbers)) for e in self._entries]),
            "block_error": np.array([e.block_error for e in self._entries]),
            "row": original(distinct[hardest]),
            "row_difficulty": totals[hardest],
        }
