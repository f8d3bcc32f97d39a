"""What a sum of terms keeps of its training rows: figures on each term and each column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data import Table
from .._model.model import DecisionFunction, TermSummary
from .._model.size import term_size
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import Problem
from .._utils.decimals import significant
from .._utils.memory import rows_in_budget
from .._utils.sampling import MEDIUM_SAMPLE

N_QUANTILES = 256
_SUPPORT_ROWS = 100_000


def summarised(function: DecisionFunction, table: Table, on_all_rows: bool) -> DecisionFunction:
    """Return the function with its summaries, which in a large table may be from a sample."""
    rows = None if on_all_rows else table.typical_rows(_SUPPORT_ROWS)
    packed, first = PackedFunction(function, len(function.programs)), None
    counts, sums, squares = np.zeros((3, len(function.programs)))
    for chunk, _, outputs in packed.stream(table, rows):
        if rows is None:
            shares = table.expansion_of(np.arange(chunk.start, chunk.stop)) / table.n_represented
        else:
            shares = np.full(outputs.shape[1], 1 / len(rows))
        counts += (outputs != 0) @ shares
        # About the first row, so that a large mean cannot swamp the variance.
        first = outputs[:, :1].copy() if first is None else first
        outputs -= first
        sums, squares = sums + outputs @ shares, squares + outputs**2 @ shares
    spreads = np.sqrt(np.maximum(squares - sums**2, 0))
    supports = np.rint(counts * table.n_represented).astype(int)
    summaries = (
        TermSummary(term_size(program, function.features), support, significant(spread, 4))
        for program, support, spread in zip(
            function.programs, supports.tolist(), spreads.tolist(), strict=True
        )
    )
    return replace(function, summaries=tuple(summaries))


def column_quantiles(problem: Problem, used: Sequence[int]) -> tuple[tuple[float | None, ...], ...]:
    """Return evenly spaced quantiles of each ``used`` column, and none of the others."""
    table, quantiles = problem.table, dict[int, tuple[float | None, ...]]()
    rows = table.typical_rows(min(MEDIUM_SAMPLE, rows_in_budget(len(used), 1 / 4)))
    ordered = np.sort(table.cells(rows, np.array(used, np.int64)).T)
    places = (2 * np.arange(N_QUANTILES) + 1) * len(rows) // (2 * N_QUANTILES)
    for column, cells in zip(used, ordered[:, places].tolist(), strict=True):
        quantiles[column] = tuple(cell if cell == cell else None for cell in cells)
    return tuple(quantiles.get(k, ()) for k in range(len(table.columns)))
