"""The float32 tiles that one run searches on."""

import copy
from collections.abc import Sequence
from functools import cache, partial
from typing import Self

import numpy as np

from .._data import Table, Window
from .._kernels.genes import encode
from .._kernels.interpreter import run_programs
from .._kernels.lanes import WIDTH
from .._kernels.layout import FIRST_INPUT, N_SHARED, ONES, Array, Inputs, RowSource
from .._kernels.loading import load_blocks
from .._model.program import Program
from .._training.prediction.packing import PackedFeatures, flatten
from .._training.preprocessing.problem import Problem
from .._utils.memory import aligned_zeros
from .._utils.typing import Floats32, Indices

# The cells that are copied at once from a table which the kernels cannot read in place.
_MAX_COPIED = 2**23


def n_tiles(n_rows: int) -> int:
    """Return the number of tiles that hold this many rows."""
    return (n_rows + WIDTH - 1) // WIDTH


def stack(programs: Sequence[Program]) -> tuple[Array, Array]:
    """Return the programs' genes as right-aligned rows, and the index at which each starts."""
    lengths = np.array([len(program) for program in programs], np.int64)
    width = lengths.max(initial=0)
    code = np.zeros((len(programs), width), np.int64)
    starts = width - lengths
    if programs:
        code[np.arange(width) >= starts[:, None]] = encode(programs)
    return code, starts


def _shared_slots() -> Floats32:
    memory = aligned_zeros(N_SHARED * WIDTH, np.float32)
    memory[ONES * WIDTH : (ONES + 1) * WIDTH] = 1
    return memory


def _whole_table(table: Table, columns: Indices) -> tuple[Window, Indices] | None:
    """Return a window through which kernels can read any row, and the `RowSource.places`."""
    if table.is_readable_in_place():
        places = np.arange(0) if table.rows is None else np.ascontiguousarray(table.rows, np.int64)
        return table.window(np.arange(0), columns), places
    if table.n_rows * len(columns) <= _MAX_COPIED:
        return Window.of(table.cells(np.arange(table.n_rows), columns)), np.arange(0)
    return None


class Workspace:
    """The memory in which a run's rows are held as tiles of 64, numbered from 0.

    A tile is 64 rows, stored so that one vector operation handles them all. The earlier ``layers``
    of a cascade are run as rows are loaded, so that their outputs are never stored for the whole
    table. The paper's cascade ``squashes`` those outputs.
    """

    def __init__(
        self, problem: Problem, layers: Sequence[Program] = (), squashes: bool = True
    ) -> None:
        packed = PackedFeatures(problem.features)
        self.table = problem.table
        self.columns = packed.columns
        scratch = aligned_zeros(WIDTH, np.float64)
        code, starts = stack(layers)
        self.inputs = Inputs(
            packed.features,
            packed.lookup,
            layers=code,
            layer_starts=starts,
            squashes=squashes,
            scratch=scratch,
        )
        self.n_inputs = len(problem.features) + len(layers)
        self.stride = (FIRST_INPUT - N_SHARED + 2 * self.n_inputs) * WIDTH
        self.memory = _shared_slots()
        self._whole_table = cache(partial(_whole_table, self.table, self.columns))

    def empty_copy(self) -> Self:
        """Return a workspace without rows, which shares all else with this one."""
        other = copy.copy(self)
        other.memory = _shared_slots()
        return other

    def reserve(self, count: int) -> None:
        """Make room for ``count`` tiles, keeping those already there."""
        size = N_SHARED * WIDTH + count * self.stride
        if size > len(self.memory):
            old = self.memory
            self.memory = aligned_zeros(size, np.float32)
            self.memory[: len(old)] = old

    def load(
        self, tile: int, sizes: list[int], rows: Indices, targets: Array, weights: Array
    ) -> None:
        """Load blocks of the given sizes from ``tile`` on, each starting a new tile."""
        self.reserve(tile + sum(map(n_tiles, sizes)))
        load_blocks(
            self.memory,
            tile * self.stride,
            self.stride,
            np.array(sizes, np.int64),
            flatten(self.table.window(rows, self.columns)),
            self.inputs,
            np.array(rows, np.int64),
            targets.astype(np.float32, copy=False),
            weights.astype(np.float32, copy=False),
        )

    def source(self, n_rows: int) -> RowSource | None:
        """Return the table for kernels that load ``n_rows`` at a time, if they can read it."""
        whole = self._whole_table()
        if not whole:
            return None
        window, places = whole
        cells = flatten(window._replace(rows=np.ones(n_rows, np.int64)))
        targets, weights = np.empty((2, n_rows), np.float32)
        return RowSource(
            cells, places, step=int(cells.row_offsets[0]), targets=targets, weights=weights
        )

    def store(self, slot: int, values: Floats32) -> None:
        """Put a value for each of the first rows in a slot. They must fill whole tiles."""
        tiles = self.memory[N_SHARED * WIDTH :].reshape(-1, self.stride)[: n_tiles(len(values))]
        start = slot - N_SHARED * WIDTH
        tiles[:, start : start + WIDTH] = values.reshape(-1, WIDTH)

    def outputs(self, code: Array, starts: Array, n_rows: int) -> Floats32:
        """Return each program's output on the first ``n_rows`` rows."""
        outputs = np.empty((len(starts), n_tiles(n_rows) * WIDTH), np.float32)
        run_programs(self.memory, self.stride, code, starts, outputs)
        return outputs[:, :n_rows]
