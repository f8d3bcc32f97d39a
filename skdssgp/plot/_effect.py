"""What one column adds to the score, over its distribution."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from .._data import Table
from .._data.matching import column_index
from .._data.weights import read_weights
from .._estimators.wrappers.unwrapping import unwrap_sum
from .._formula.attribution import Attribution
from .._formula.evaluation import evaluate_sum
from .._formula.graph import Node, columns_under
from .._formula.notation import Notation, printable
from .._model.features import Column, Kind
from .._model.temporal import DAY
from .._utils.sampling import subsample_indices
from .._utils.typing import Floats
from ..explain._contributions import streamed
from ._canvas import LITERAL, add_legend, axes, function_index, line_style, score_name, shortened

_MAX_ROWS, _MAX_DOTS, _N_POINTS, _N_BINS = 20_000, 600, 120, 40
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
    codes, places = np.unique_inverse(np.nan_to_num(cells, nan=-2))
    counts = np.bincount(places, weights)
    shown = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
    effects = effect_at(np.where(codes[shown] == -2, np.nan, codes[shown]))
    keys = column.ranks(codes[shown].clip(-1)) if column.order else next(iter(effects.values()))
    order = np.argsort(keys, kind="stable")
    for marker, (name, own) in zip(cycle("os^D"), effects.items()):
        ax.plot(own[order], marker, markersize=5, label=name)
    labels = [*map(Notation([], [], {}).label, column.categories or ()), "missing", "other"]
    ticks = [shortened(labels[int(code)], 18) for code in codes[shown[order]]]
    ax.set_xticks(range(len(shown)), ticks, rotation=55, ha="right", fontsize="small", **LITERAL)
    _distribution_axes(ax, counts.max()).bar(range(len(shown)), counts[shown[order]], color="0.85")


def _draw_numbers(
    ax: Any,
    column: Column,
    cells: Floats,
    weights: Floats,
    effect_at: Effect,
    dots: Floats | None,
    codes: Sequence[float],
) -> None:
    """Draw the effect as lines, and any ``dots``, which are the contributions of the first rows.

    Special ``codes`` stand outside the order of the column, so no line leads to them.
    """
    if np.isnan(cells).any() and len(effects := effect_at(np.array([np.nan]))) == 1:
        ax.axhline(effects.popitem()[1][0], color="C1", linestyle="--", label="missing")
    if not (is_shown := np.isfinite(cells)).any():
        return
    low, high = np.quantile(
        cells[is_shown], [0.002, 0.998], weights=weights[is_shown], method="inverted_cdf"
    )
    is_shown &= (low == high) | ((low <= cells) & (cells <= high))
    values = cells[is_shown]
    x = np.setdiff1d(values, codes)
    special = np.intersect1d(values, codes)
    if len(x) > _N_POINTS:
        x = np.union1d(
            x[:: len(x) // _N_POINTS], np.setdiff1d(np.linspace(x[0], x[-1], _N_POINTS), codes)
        )
    unit = DAY if column.kind.is_temporal else 1  # matplotlib counts dates in days from 1970
    if column.kind in (Kind.DATE, Kind.ZONED):
        ax.xaxis_date()
        ax.tick_params("x", labelrotation=30)
    marker = "o" if len(x) <= 12 else ""
    for place, (name, own) in enumerate(effect_at(x).items()):
        style = {"linestyle": line_style(place), "marker": marker, "label": name, "zorder": 3}
        (line,) = ax.plot(x / unit, own, **style)
        if len(special):
            ax.plot(special / unit, effect_at(special)[name], "D", color=line.get_color(), zorder=3)
    if dots is not None:
        at, dots = (own[: len(dots)][is_shown[: len(dots)]] for own in (cells / unit, dots))
        ax.plot(at, dots, ".", color="C0", alpha=0.2, markeredgewidth=0)
    counts, edges = np.histogram(values - values.min(), _N_BINS, weights=weights[is_shown])
    behind = _distribution_axes(ax, counts.max())
    behind.stairs(counts, (edges + values.min()) / unit, fill=True, color="0.85")


def _effects(functions: Mapping[str, Node], k: int, cells: Floats) -> dict[str, Floats]:
    return {name: evaluate_sum([(1, node)], k, cells) for name, node in functions.items()}


def draw_effect(
    ax: Any, attribution: Attribution, table: Table, weights: Floats, k: int, scores: list[int]
) -> None:
    """Draw column ``k``'s contribution to some of the decision functions."""
    model = attribution.model
    rng = np.random.default_rng(0)
    rows = subsample_indices(table.n_rows, _MAX_ROWS)
    # In this order, the first rows are a sample by weight (Efraimidis and Spirakis).
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / weights[rows])]
    names = [score_name(model, s) for s in scores] if len(scores) > 1 else ["effect"]
    parts = [attribution.parts[s].get(k, attribution.graph.number(0)) for s in scores]
    functions = (attribution.partial_dependence(s, k) for s in scores)
    effect_at = partial(_effects, dict(zip(names, functions, strict=True)), k)
    column = model.columns[k]
    cells = table.cells(rows, np.array([k]))[:, 0]
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=1)
    if column.categories is None:
        dots = None
        codes = model.constraints.codes_of(k)
        if len(parts) == 1 and len(columns_under(parts[0])) > 1:
            some = streamed(table.take(rows[:_MAX_DOTS]), model.used_columns, parts)
            dots = np.concatenate([own[:, 0] for _, own in some])
        _draw_numbers(ax, column, cells, weights[rows], effect_at, dots, codes)
    else:
        _draw_categories(ax, column, cells, weights[rows], effect_at)
    add_legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1)
    unit = ", days" if column.kind is Kind.DURATION else ""
    ax.set_xlabel(shortened(printable(column.name), 50) + unit, **LITERAL)
    subject = shortened(score_name(model, scores[0]), 30) if len(scores) == 1 else "each class"
    ax.set_ylabel(
        f"added to {'' if model.link.is_regression else 'the score of '}{subject}", **LITERAL
    )
    ax.spines[["top", "right"]].set_visible(False)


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
    own = unwrapped.model
    k = column_index("column", column, own.columns, own.naming)
    if not (table := unwrapped.read(X, also=[k])).n_rows:
        raise ValueError("X has no rows.")
    scores = [*range(len(own.functions))] if label is None else [function_index(own, label)]
    given = read_weights(sample_weight, table.n_rows)
    weights = np.ones(table.n_rows) if given is None else given.astype(float)
    rows = np.flatnonzero(weights)
    draw_effect(ax := axes(ax), Attribution(own), table.take(rows), weights[rows], k, scores)
    set_one_scale([ax])
    return ax
