"""What one column adds to the score, over its distribution."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from .._data import Table
from .._data.matching import column_index
from .._data.weights import read_weights
from .._estimators.wrappers.unwrapping import unwrap_sum
from .._formula.attribution import Attribution
from .._formula.evaluation import evaluate_sum
from .._formula.graph import columns_under
from .._formula.notation import Notation, printable
from .._model.categories import MISSING
from .._model.features import Column, Kind
from .._model.temporal import DAY
from .._utils.sampling import subsample_indices
from .._utils.typing import Floats
from ..explain._contributions import streamed
from ._canvas import (
    LITERAL,
    add_legend,
    axes,
    function_index,
    line_style,
    open_frame,
    score_name,
    shortened,
    slanted_ticks,
)

# The distribution is that of a sample of so many rows, in so many bins.
_MAX_ROWS = 20_000
_N_BINS = 40
# So many rows of the sample are drawn as dots, if the column interacts with others.
_MAX_DOTS = 600
# A line passes through about so many of the column's quantiles, and as many evenly spaced values.
_N_POINTS = 120
# A line through at most so many values has a marker at each.
_MAX_MARKERS = 12
_MAX_CATEGORIES = 15
# From a column's values to its effect on each score that is drawn, by the score's name.
Effect = Callable[[Floats], dict[str, Floats]]


def _distribution_axes(ax: Any, highest: float) -> Any:
    """Return unlabelled axes behind ``ax``, whose bars fill its lowest quarter."""
    behind = ax.inset_axes((0, 0, 1, 0.22), sharex=ax, zorder=0)
    behind.set_ylim(0, highest or 1)
    behind.set_axis_off()
    return behind


def set_one_scale(plots: Sequence[Any]) -> None:
    """Give the axes of some effects one vertical scale, with room below for the distributions."""
    limits = np.array([ax.get_ylim() for ax in plots])
    for ax in plots:
        ax.set_ylim(limits.min() - 0.3 * np.ptp(limits), limits.max())


def _draw_categories(
    ax: Any, column: Column, cells: Floats, weights: Floats, effect_at: Effect
) -> None:
    codes, places = np.unique_inverse(np.nan_to_num(cells, nan=MISSING))
    counts = np.bincount(places, weights)
    shown = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
    effects = effect_at(np.where(codes[shown] == MISSING, np.nan, codes[shown]))
    keys = column.ranks(codes[shown].clip(-1)) if column.order else next(iter(effects.values()))
    order = np.argsort(keys, kind="stable")
    for marker, (name, heights) in zip(cycle("os^D"), effects.items()):
        ax.plot(heights[order], marker, markersize=5, label=name)
    notation = Notation([], [], {})
    # The codes of missing and unseen cells, -2 and -1, index the last two labels.
    labels = [*map(notation.label, column.categories or ()), "missing", "other"]
    slanted_ticks(ax, range(len(shown)), [labels[int(code)] for code in codes[shown[order]]])
    _distribution_axes(ax, counts.max()).bar(range(len(shown)), counts[shown[order]], color="0.85")


def _draw_numbers(
    ax: Any,
    column: Column,
    cells: Floats,
    weights: Floats,
    effect_at: Effect,
    *,
    dots: Floats | None,
    codes: Sequence[float],
) -> None:
    """Draw the effect as lines, and any ``dots``, which are the contributions of the first rows.

    Special ``codes`` stand outside the order of the column, so no line leads to them.
    """
    if np.isnan(cells).any():
        first, *others = effect_at(np.array([np.nan])).values()
        if not others:
            ax.axhline(first[0], color="C1", linestyle="--", label="missing")
    is_shown = np.isfinite(cells)
    if not is_shown.any():
        return
    low, high = np.quantile(
        cells[is_shown], [0.002, 0.998], weights=weights[is_shown], method="inverted_cdf"
    )
    is_shown &= (low == high) | ((low <= cells) & (cells <= high))
    values = cells[is_shown]
    x = np.setdiff1d(values, codes)
    special = np.intersect1d(values, codes)
    if len(x) > _N_POINTS:
        evenly_spaced = np.setdiff1d(np.linspace(x[0], x[-1], _N_POINTS), codes)
        x = np.union1d(x[:: len(x) // _N_POINTS], evenly_spaced)
    unit = DAY if column.kind.is_temporal else 1  # matplotlib counts dates in days from 1970
    if column.kind in (Kind.DATE, Kind.ZONED):
        ax.xaxis_date()
        ax.tick_params("x", labelrotation=30)
    marker = "o" if len(x) <= _MAX_MARKERS else ""
    for place, (name, heights) in enumerate(effect_at(x).items()):
        (line,) = ax.plot(
            x / unit, heights, linestyle=line_style(place), marker=marker, label=name, zorder=3
        )
        if len(special):
            ax.plot(special / unit, effect_at(special)[name], "D", color=line.get_color(), zorder=3)
    if dots is not None:
        rows = np.flatnonzero(is_shown[: len(dots)])
        ax.plot(cells[rows] / unit, dots[rows], ".", color="C0", alpha=0.2, markeredgewidth=0)
    counts, edges = np.histogram(values - values.min(), _N_BINS, weights=weights[is_shown])
    behind = _distribution_axes(ax, counts.max())
    behind.stairs(counts, (edges + values.min()) / unit, fill=True, color="0.85")


def draw_effect(
    ax: Any,
    attribution: Attribution,
    table: Table,
    weights: Floats,
    *,
    k: int,
    scores: Sequence[int],
) -> None:
    """Draw column ``k``'s contribution to some of the decision functions."""
    model = attribution.model
    rng = np.random.default_rng(0)
    rows = subsample_indices(table.n_rows, _MAX_ROWS)
    # In this order, the first rows are a sample by weight (Efraimidis and Spirakis).
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / weights[rows])]
    dependences = {
        score_name(model, s) if len(scores) > 1 else "effect": attribution.partial_dependence(s, k)
        for s in scores
    }

    def effect_at(values: Floats) -> dict[str, Floats]:
        return {name: evaluate_sum([(1, node)], k, values) for name, node in dependences.items()}

    column = model.columns[k]
    cells = table.cells(rows, np.array([k]))[:, 0]
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=1)
    if column.categories is None:
        dots = None
        part = attribution.parts[scores[0]].get(k)
        if len(scores) == 1 and part and len(columns_under(part)) > 1:
            chunks = streamed(table.take(rows[:_MAX_DOTS]), model.used_columns, [part])
            dots = np.concatenate([values[:, 0] for _, values in chunks])
        codes = model.constraints.codes_of(k)
        _draw_numbers(ax, column, cells, weights[rows], effect_at, dots=dots, codes=codes)
    else:
        _draw_categories(ax, column, cells, weights[rows], effect_at)
    add_legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1)
    unit = ", days" if column.kind is Kind.DURATION else ""
    ax.set_xlabel(shortened(printable(column.name), 50) + unit, **LITERAL)
    subject = shortened(score_name(model, scores[0]), 30) if len(scores) == 1 else "each class"
    if not model.link.is_regression:
        subject = f"the score of {subject}"
    ax.set_ylabel(f"added to {subject}", **LITERAL)
    open_frame(ax)


def effect(
    model: Any,
    X: Any,
    column: str | int,
    *,
    sample_weight: Any = None,
    label: Any = None,
    ax: Any = None,
) -> Any:
    """Draw one column's :func:`~skdssgp.explain.contributions` above its distribution.

    Where the column interacts with others, dots show single rows, and the line is the partial
    dependence. A :ref:`special code <special_codes>` is a diamond apart from the line. Of many
    categories, the 15 most frequent are shown.

    Parameters
    ----------
    model : estimator
        A fitted :ref:`sum of terms <additive_model>`, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        The columns that were given to ``fit``.
    column : str or int
        The column's name or index.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows, for the distribution and the choice of the dots.
    label : class label, default=None
        With more than two classes, whose score to draw; by default all.
    ax : matplotlib.axes.Axes, default=None
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    unwrapped = unwrap_sum(model, "effect")
    fitted = unwrapped.model
    k = column_index("column", column, fitted.columns, fitted.naming)
    table = unwrapped.read(X, also=[k])
    if not table.n_rows:
        raise ValueError("X has no rows.")
    scores = range(len(fitted.functions)) if label is None else [function_index(fitted, label)]
    given = read_weights(sample_weight, table.n_rows)
    weights = np.ones(table.n_rows) if given is None else given.astype(float)
    rows = np.flatnonzero(weights)
    ax = axes(ax)
    draw_effect(ax, Attribution(fitted), table.take(rows), weights[rows], k=k, scores=scores)
    set_one_scale([ax])
    return ax
