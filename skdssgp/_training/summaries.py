"""What a sum of terms keeps of its training rows: figures on each term and each column.

Means, spreads and quantiles follow the sample weights. They ignore the class weights, which state
costs and not how common a row is.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._model.features import MIN_SHARED_ROWS
from .._model.model import DecisionFunction, TermSummary
from .._model.size import term_size
from .._utils.decimals import coarse, significant
from .._utils.memory import rows_in_budget
from .._utils.sampling import MEDIUM_SAMPLE
from .._utils.threads import by_parts
from .._utils.typing import Floats, Indices
from .prediction.predictor import PackedFunction
from .preprocessing.problem import TrainingSet

N_QUANTILES = 256
_SUPPORT_ROWS = 100_000


def _user_weights(data: TrainingSet, rows: Indices) -> Floats:
    """Return the user's own weights of some rows, without what makes up for sampling them."""
    if data.sample_weight is None:
        return np.ones(len(rows))
    weights = data.sample_weight[rows] / data.table.expansion_of(rows)
    return weights / weights.max()


def _summary(size: int, support: float, mean: float, spread: float) -> TermSummary:
    # Rounded, so that the order in which the rows were added up leaves no trace.
    mean = round(mean, 11 - math.floor(math.log10(spread))) if spread else mean
    return TermSummary(size, round(support), significant(spread, 4), mean + 0.0)


def summarised(
    function: DecisionFunction, data: TrainingSet, on_all_rows: bool
) -> DecisionFunction:
    """Return the function with its summaries, which in a large table may be from a sample."""
    table = data.table
    rows = np.arange(table.n_rows) if on_all_rows else table.typical_rows(_SUPPORT_ROWS)
    counts = table.expansion_of(rows) if on_all_rows else np.ones(len(rows))
    shares = counts * _user_weights(data, rows)
    counts, shares = counts * (table.n_represented / counts.sum()), shares / shares.sum()
    packed = PackedFunction(function, len(function.programs))
    # The sums are about the first row, so that a large mean cannot swamp the variance.
    first = packed.outputs(table, rows[:1])[:, 0]

    def totals(part: slice) -> Floats:
        totals = np.zeros((3, len(first)))
        for chunk, _, outputs in packed.stream(table, rows[part]):
            totals[0] += (outputs != 0) @ counts[part][chunk]
            outputs -= first[:, None]
            totals[1] += outputs @ shares[part][chunk]
            totals[2] += np.square(outputs, out=outputs) @ shares[part][chunk]
        return totals

    supports, sums, squares = np.sum(by_parts(totals, len(rows)), axis=0)
    sizes = (term_size(program, function.features) for program in function.programs)
    figures = np.array([supports, first + sums, np.sqrt(np.maximum(squares - sums**2, 0))])
    return replace(function, summaries=tuple(map(_summary, sizes, *figures.tolist())))


def _without_own_cells(quantiles: Floats, ordered: Floats) -> Floats:
    """Return the quantiles of some sorted cells, rounded unless several rows have them."""
    n_rows = ordered.searchsorted(quantiles, "right") - ordered.searchsorted(quantiles)
    distinct = np.unique(quantiles[~np.isnan(quantiles)]).tolist() or [0.0]
    quarter = len(distinct) // 4
    spread = distinct[-1 - quarter] - distinct[quarter]
    return np.sort(np.where(n_rows >= MIN_SHARED_ROWS, quantiles, coarse(quantiles, spread)))


def column_quantiles(
    data: TrainingSet, used: Sequence[int]
) -> tuple[tuple[float | None, ...], ...]:
    """Return evenly spaced quantiles of each ``used`` column, and none of the others."""
    table, quantiles = data.table, dict[int, tuple[float | None, ...]]()
    rows = table.typical_rows(min(MEDIUM_SAMPLE, rows_in_budget(len(used), 1 / 4)))
    weights, levels = _user_weights(data, rows), (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    for column, cells in zip(used, table.cells(rows, np.array(used, np.int64)).T, strict=True):
        # Only unequal weights need the order of the rows, which is slower to find than a sort.
        passed = (weights[cells.argsort()] if weights.min() < 1 else weights).cumsum()
        ordered = np.sort(cells)
        chosen = ordered[passed.searchsorted(levels * passed[-1], "right")]
        if table.columns[column].categories is None:
            chosen = _without_own_cells(chosen, ordered)
        quantiles[column] = tuple(cell if cell == cell else None for cell in chosen.tolist())
    return tuple(quantiles.get(k, ()) for k in range(len(table.columns)))
