"""What a model keeps of its training rows: figures on each term, each column, and its scores.

Means, spreads and quantiles follow the sample weights. They ignore the class weights, which state
costs and not how common a row is.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._data import Table
from .._model.bands import ScoreBands
from .._model.features import MIN_SHARED_ROWS
from .._model.model import DecisionFunction, Model, TermSummary
from .._model.size import term_size
from .._utils.decimals import coarsely_rounded, roundest_within, significant
from .._utils.memory import rows_in_budget
from .._utils.sampling import MEDIUM_SAMPLE, SMALL_SAMPLE
from .._utils.threads import map_row_slices
from .._utils.typing import Floats, Indices
from .prediction.predictor import PackedFunction, Predictor
from .preprocessing.problem import TrainingSet

# The quantiles that are kept of each column.
N_QUANTILES = 256
# The most rows from which terms are summarised, unless ``min_support`` needs exact counts.
_SUPPORT_ROWS = 100_000
# The scores are cut near their deciles.
_N_BANDS = 10


def _user_weights(data: TrainingSet, rows: Indices) -> Floats:
    """Return the user's own weights of some rows, without what makes up for sampling them."""
    if data.sample_weight is None:
        return np.ones(len(rows))
    weights = data.sample_weight[rows] / data.table.expansion_of(rows)
    return weights / weights.max()


def _summary(size: int, support: float, mean: float, spread: float) -> TermSummary:
    # Rounded, so that the order in which the rows were added up leaves no trace.
    if spread:
        mean = round(mean, 11 - math.floor(math.log10(spread)))
    return TermSummary(size, round(support), significant(spread, 4), mean + 0.0)


def summarised(
    function: DecisionFunction, data: TrainingSet, on_all_rows: bool
) -> DecisionFunction:
    """Return the function with its summaries, which in a large table may be from a sample."""
    table = data.table
    rows = np.arange(table.n_rows) if on_all_rows else table.typical_rows(_SUPPORT_ROWS)
    counts = table.expansion_of(rows) if on_all_rows else np.ones(len(rows))
    shares = counts * _user_weights(data, rows)
    counts = counts * (table.n_represented / counts.sum())
    shares = shares / shares.sum()
    packed = PackedFunction(function, len(function.programs))
    # The first row's outputs are subtracted, so that a large mean cannot swamp the variance.
    first = packed.outputs(table, rows[:1])[:, 0]

    def moments(part: slice) -> Floats:
        totals = np.zeros((3, len(first)))
        for chunk, _, outputs in packed.stream(table, rows[part]):
            totals[0] += (outputs != 0) @ counts[part][chunk]
            outputs -= first[:, None]
            totals[1] += outputs @ shares[part][chunk]
            totals[2] += np.square(outputs, out=outputs) @ shares[part][chunk]
        return totals

    supports, sums, squares = np.sum(map_row_slices(moments, len(rows)), axis=0)
    sizes = (term_size(program, function.features) for program in function.programs)
    means = first + sums
    spreads = np.sqrt(np.maximum(squares - sums**2, 0))
    summaries = map(_summary, sizes, supports.tolist(), means.tolist(), spreads.tolist())
    return replace(function, summaries=tuple(summaries))


def _anonymised(quantiles: Floats, ordered: Floats) -> Floats:
    """Return the quantiles of some sorted cells, rounded unless several rows have them."""
    n_rows = ordered.searchsorted(quantiles, "right") - ordered.searchsorted(quantiles)
    distinct = np.unique(quantiles[~np.isnan(quantiles)]).tolist() or [0.0]
    quarter = len(distinct) // 4
    spread = distinct[-1 - quarter] - distinct[quarter]
    return np.sort(
        np.where(n_rows >= MIN_SHARED_ROWS, quantiles, coarsely_rounded(quantiles, spread))
    )


def column_quantiles(
    data: TrainingSet, used: Sequence[int]
) -> tuple[tuple[float | None, ...], ...]:
    """Return evenly spaced quantiles of each ``used`` column, and none of the others."""
    table = data.table
    quantiles = dict[int, tuple[float | None, ...]]()
    rows = table.typical_rows(min(MEDIUM_SAMPLE, rows_in_budget(len(used), 1 / 4)))
    weights = _user_weights(data, rows)
    levels = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    for column, cells in zip(used, table.cells(rows, np.array(used, np.int64)).T, strict=True):
        # Only unequal weights need the order of the rows, which is slower to find than a sort.
        cumulative = (weights[cells.argsort()] if weights.min() < 1 else weights).cumsum()
        ordered = np.sort(cells)
        chosen = ordered[cumulative.searchsorted(levels * cumulative[-1], "right")]
        if table.columns[column].categories is None:
            chosen = _anonymised(chosen, ordered)
        quantiles[column] = tuple(None if math.isnan(cell) else cell for cell in chosen.tolist())
    return tuple(quantiles.get(k, ()) for k in range(len(table.columns)))


def score_bands(
    scores_of: Callable[[Table], Floats], data: TrainingSet, max_rows: int = SMALL_SAMPLE
) -> list[ScoreBands]:
    """Return the bands of several models, whose scores a function gives by model and row."""
    rows = data.table.typical_rows(min(max_rows, SMALL_SAMPLE))
    scores = scores_of(data.table.take(rows))
    weights = _user_weights(data, rows)
    # An edge is the roundest number among some rows on either side of a decile.
    reach = max(len(rows) // (20 * _N_BANDS), MIN_SHARED_ROWS)
    deciles = np.arange(1, _N_BANDS) * len(rows) // _N_BANDS
    ordered = np.sort(scores)
    lows = ordered.take(deciles - reach, axis=1, mode="clip")
    highs = ordered.take(deciles + reach, axis=1, mode="clip")
    all_edges = roundest_within(lows.ravel(), highs.ravel()).reshape(lows.shape)
    result = []
    for edges, model_scores in zip(all_edges, scores, strict=True):
        bands = ScoreBands(tuple(np.unique(edges).tolist()), ())
        shares = (
            np.bincount(bands.places(model_scores), weights, len(bands.edges) + 1) / weights.sum()
        )
        result.append(bands._replace(shares=tuple(shares.round(4).tolist())))
    return result


def with_bands(model: Model, data: TrainingSet) -> Model:
    """Return the model with the bands of its scores on some rows."""

    def scores_of(table: Table) -> Floats:
        scores = Predictor(model).scores(table)
        return np.array([scores if scores.ndim == 1 else scores.argmax(axis=1)], float)

    return replace(model, bands=score_bands(scores_of, data)[0])


def profiled(model: Model, data: TrainingSet) -> Model:
    """Return the model with all that it keeps of some rows, as if it had been fitted on them."""
    model = replace(model, quantiles=column_quantiles(data, model.listed_columns))
    if model.is_sum_of_terms:
        on_all_rows = model.constraints.min_support > 1
        functions = [
            summarised(function, data, on_all_rows) for function in model.distinct_functions
        ]
        if model.shared:
            summaries = functions[0].summaries
            functions = [replace(function, summaries=summaries) for function in model.functions]
        model = replace(model, functions=tuple(functions))
    return with_bands(model, data)
