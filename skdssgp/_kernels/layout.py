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


def record(**fields: str) -> np.dtype[np.void]:
    """Return the dtype of a record, whose fields are int64 ("i8") or float64 ("f8")."""
    return np.dtype(list(fields.items()))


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

# The kinds of fitness.
SSE, ERROR, WMW, GAIN, LOG_LOSS = range(5)
FITNESS = {"sse": SSE, "error": ERROR, "wmw": WMW, "gain": GAIN, "log_loss": LOG_LOSS}
# The ways to draw a subset: by shares of difficulty and age, by their powers, or in order.
MIX, POWER, SEQUENCE = range(3)
SAMPLING = {"mix": MIX, "power": POWER, "sequence": SEQUENCE}
# The kinds of feature.
NUMERIC, MISSING, CATEGORY = range(3)

# The tournaments that one subset serves by default.
TOURNAMENTS_PER_SUBSET = 6

# A category feature uses `fill` for missing cells, `centre` for unseen ones, and
# `lookup[first : first + count]` for the rest.
FEATURE = record(
    kind="i8", first="i8", count="i8", fill="f8", low="f8", high="f8", centre="f8", scale="f8"
)

# `tile` is the offset of the block's first tile; `fresh` restarts its ages and difficulties.
VISIT = record(
    tile="i8",
    n_rows="i8",
    fresh="i8",
    n_subsets="i8",
    subset_size="i8",
    sampling="i8",
    share="f8",
    difficulty_power="f8",
    age_power="f8",
    error_limit="f8",
    n_tournaments="i8",
)

# The scalars of one run of evolution.
RUN = record(
    # The population and its programs. With `real`, loaded constants need not be whole.
    size="i8",
    n_registers="i8",
    page_size="i8",
    max_pages="i8",
    real="i8",
    # The fitness, and whether the search goes without the aids that the paper lacks.
    fitness="i8",
    length_penalty="f8",
    as_published="i8",
    # The chances of the search operators, and of the kinds of random instruction.
    p_crossover="f8",
    p_mutation="f8",
    p_swap="f8",
    p_perturb="f8",
    p_constant="f8",
    p_register="f8",
    # The step between tiles, the rows of the probe, and the offset of the subset's first tile.
    stride="i8",
    probe_rows="i8",
    subset_tile="i8",
    # The current visit, subset and tournament, and the members that were run on that subset.
    visit="i8",
    subset="i8",
    round="i8",
    tried="i8",
    # The places in the `VisitReport` of the current visit's subset and block.
    reported="i8",
    judged="i8",
    # The page size of crossover, and the summed losses that decide when it changes.
    working_page="i8",
    recent_loss="f8",
    earlier_loss="f8",
    # The work done, the tournaments at which to return to Python, and the least loss on the probe.
    tournaments="i8",
    row_evaluations="i8",
    n_visits="i8",
    pause_at="i8",
    probe_loss="f8",
)

# One class's share of some blocks: `rows[start:end]` of its schedule.
PARTITION = record(start="i8", end="i8", visited="i8", age="f8", difficulty="f8", error="f8")

# A class of a schedule has `count` partitions from `first` on, and wants `size` rows of a block.
# The current block has `n_rows` from partition `chosen`.
CLASS = record(
    first="i8", count="i8", size="i8", chosen="i8", n_rows="i8", n_settled="i8", average_change="f8"
)

# The settings of a schedule, and the visits that are left.
SCHEDULE = record(
    balanced="i8",
    n_left="i8",
    subset_size="i8",
    max_subsets="i8",
    patience="i8",
    difficulty_weight="f8",
    tolerance="f8",
    least_error="f8",
    n_tournaments="i8",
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
