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
# GRADIENT and VARIANCE weigh a score statistic. ROW is a row's place in its problem.
TARGET, WEIGHT, OUTPUT, DIFFICULTY, AGE, CUMULATIVE, GRADIENT, VARIANCE, ROW = (
    slot * WIDTH for slot in range(N_SHARED, N_SHARED + 9)
)
FIRST_INPUT = N_SHARED + 9

SSE, ERROR, WMW, GAIN, LOG_LOSS = range(5)
FITNESS = {"sse": SSE, "error": ERROR, "wmw": WMW, "gain": GAIN, "log_loss": LOG_LOSS}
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
    + [("n_tournaments", "i8")]
)

# The scalars of one run: its settings, then where it stands.
RUN = np.dtype(
    [
        (name, "i8")
        for name in (
            *("size", "n_registers", "page_size", "max_pages", "real", "fitness"),
            *("stride", "probe_rows", "subset_tile"),
            *("visit", "subset", "round", "tried", "reported", "judged"),
            *("working_page", "tournaments", "row_evaluations", "n_visits", "pause_at"),
            "as_published",
        )
    ]
    + [
        (name, "f8")
        for name in (
            *("p_crossover", "p_mutation", "p_swap", "p_perturb", "p_constant", "p_register"),
            *("length_penalty", "recent_loss", "earlier_loss", "probe_loss"),
        )
    ]
)

# One class's share of some blocks: `rows[start:end]` of its schedule.
PARTITION = np.dtype(
    [(name, "i8") for name in ("start", "end", "visited")]
    + [(name, "f8") for name in ("age", "difficulty", "error")]
)

# A class of a schedule has `count` partitions from `first` on, and wants `size` rows of a block.
# The current block has `n_rows` from partition `chosen`.
CLASS = np.dtype(
    [(name, "i8") for name in ("first", "count", "size", "chosen", "n_rows", "n_settled")]
    + [("average_change", "f8")]
)

SCHEDULE = np.dtype(
    [(name, "i8") for name in ("balanced", "n_left", "subset_size", "max_subsets", "patience")]
    + [(name, "f8") for name in ("difficulty_weight", "tolerance", "least_error")]
    + [("n_tournaments", "i8")]
)


class FlatCells(NamedTuple):
    """A table's cells as a flat array, in ``float32`` or ``float64``; the other is empty.

    ``folds`` and ``strides`` are those of a `Window`.
    """

    float32: Array
    float64: Array
    row_offsets: Array
    column_offsets: Array
    folds: Array
    strides: Array


class Population(NamedTuple):
    """One row for each member, then one for each place in the archive.

    ``code[m, starts[m]:]`` are the effective genes of ``genes[m, :lengths[m]]``. ``loss`` is a
    member's fitness on the current subset (NaN until known), or an archived one's on the probe.
    Under the log loss, members are terms to be added to a sum, which gives each row of the problem
    one of these ``probabilities`` of the positive class.
    """

    genes: Array
    lengths: Array
    code: Array
    starts: Array
    loss: Array
    probabilities: Array


class PackedPrimitives(NamedTuple):
    """The opcodes, inputs and thresholds that genes are drawn from.

    Conditions read any of the ``inputs``, and other opcodes only the ``tame_inputs``. The
    thresholds of input k are ``cuts[cut_starts[k] : cut_starts[k + 1]]``, in order.
    """

    ops: Array
    inputs: Array
    tame_inputs: Array
    cuts: Array
    cut_starts: Array


class VisitReport(NamedTuple):
    """For each visit in turn: which rows were missed, its last subset, and their difficulties."""

    wrong: Array
    subset: Array
    difficulty: Array


class Schedule(NamedTuple):
    """The state of a hierarchical strategy. The rows of the current block start ``block``."""

    settings: Array
    classes: Array
    partitions: Array
    rows: Array
    block: Array
    rng: Array


class Labels(NamedTuple):
    """Which rows are positive, their weights (none if equal), and each class's rows and weight."""

    y: Array
    weights: Array
    counts: Array
    totals: Array


class Inputs(NamedTuple):
    """What rows are loaded with: FEATURE records, their lookup, earlier layers, a float64 tile.

    The layers' outputs are inputs too, squashed as in the paper if ``squashes``.
    """

    features: Array
    lookup: Array
    layers: Array
    layer_starts: Array
    squashes: bool
    scratch: Array


class RowSource(NamedTuple):
    """A whole table. Row ``r`` is at offset ``step * places[r]``, or ``step * r`` without places.

    The row offsets of ``cells`` have room for a block, as have ``targets`` and ``weights``.
    """

    cells: FlatCells
    places: Array
    step: int
    targets: Array
    weights: Array
