"""The plain data that crosses into the kernels.

Search works in one flat float32 array. It starts with the slots that all rows share, followed by
tiles. A tile holds 64 rows, one run of 64 numbers (a slot) for each thing known about them, so
slot ``s`` of the tile at offset ``t`` starts at ``t + s * WIDTH``.
"""

from typing import Any, NamedTuple

import numpy as np

from .._model.operators import N_REGISTERS
from .lanes import WIDTH

Array = Any

# Shared slots: the registers, a slot of ones that constants multiply, and the sampler's sums.
ONES = N_REGISTERS
LANE_TOTALS = (ONES + 1) * WIDTH
N_SHARED = ONES + 2
# Tile slots, as offsets. Input k has slot FIRST_INPUT + 2k, and its reciprocal the next.
TARGET, WEIGHT, OUTPUT, DIFFICULTY, AGE, CUMULATIVE = (
    slot * WIDTH for slot in range(N_SHARED, N_SHARED + 6)
)
FIRST_INPUT = N_SHARED + 6

SSE, ERROR, WMW, GAIN = range(4)
FITNESS = {"sse": SSE, "error": ERROR, "wmw": WMW, "gain": GAIN}
MIX, POWER, SEQUENCE = range(3)
SAMPLING = {"mix": MIX, "power": POWER, "sequence": SEQUENCE}
NUMERIC, MISSING, CATEGORY = range(3)

TOURNAMENT_SIZE = 4
TOURNAMENTS_PER_SUBSET = 6

# A category feature uses `fill` for missing cells, `centre` for unseen ones, and
# `lookup[first : first + count]` for the rest.
FEATURE = np.dtype(
    [(name, "i8") for name in ("kind", "first", "count")]
    + [(name, "f8") for name in ("fill", "low", "high", "centre", "scale")]
)

# `tile` is the offset of the block's first tile; `fresh` restarts its ages and difficulties.
VISIT = np.dtype(
    [(name, "i8") for name in ("tile", "n_rows", "fresh", "n_subsets", "subset_size", "sampling")]
    + [(name, "f8") for name in ("share", "difficulty_power", "age_power", "error_limit")]
)

# The scalars of one run: its settings, then where it stands.
RUN = np.dtype(
    [
        (name, "i8")
        for name in (
            *("size", "n_registers", "page_size", "max_pages", "real", "fitness"),
            *("stride", "probe_rows", "subset_tile"),
            *("visit", "subset", "round", "tried", "reported"),
            *("working_page", "tournaments", "row_evaluations"),
        )
    ]
    + [
        (name, "f8")
        for name in (
            *("p_crossover", "p_mutation", "p_swap", "p_perturb", "p_constant", "p_register"),
            *("length_penalty", "recent_loss", "earlier_loss"),
        )
    ]
)


class FlatCells(NamedTuple):
    """A table's cells as a flat array, in ``float32`` or ``float64``; the other is empty."""

    float32: Array
    float64: Array
    row_offsets: Array
    column_offsets: Array


class Population(NamedTuple):
    """One row for each member, then one for each place in the archive.

    ``code[m, starts[m]:]`` are the effective genes of ``genes[m, :lengths[m]]``. ``loss`` is a
    member's fitness on the current subset (NaN until known), or an archived one's on the probe.
    """

    genes: Array
    lengths: Array
    code: Array
    starts: Array
    loss: Array


class PackedPrimitives(NamedTuple):
    """The opcodes, inputs and thresholds that genes are drawn from.

    The thresholds of input k are ``cuts[cut_starts[k] : cut_starts[k + 1]]``, in order.
    """

    ops: Array
    inputs: Array
    cuts: Array
    cut_starts: Array


class VisitReport(NamedTuple):
    """The kernel's results: each visit's last subset, its difficulties, and the probe loss."""

    subset: Array
    difficulty: Array
    probe_loss: Array
