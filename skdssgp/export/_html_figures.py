"""The pictures of the report, as images that the page holds itself."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._formula.attribution import Attribution
from .._formula.notation import printable
from .._model.model import Model
from .._utils.optional import require
from ..plot._canvas import LITERAL, add_legend, line_style, shortened
from ..plot._effect import draw_effect, set_one_scale
from ._html_markup import image
from ._html_rows import ReportRows

# More points than this only make the page larger.
_MAX_POINTS, _MAX_TICKS = 400, 14
# In inches.
_WIDTH, _PLOT_HEIGHT = 3.9, 2.3


def _new_axes() -> Any:
    size = _WIDTH, 2 * _PLOT_HEIGHT
    return require("matplotlib.figure", "plot").Figure(size, layout="constrained").subplots()


def _rendered(description: str, ax: Any) -> str:
    # The browser sets the text, so letters that matplotlib's font lacks do no harm.
    figure = ax.figure
    settings = {"svg.fonttype": "none", "svg.hashsalt": "skdssgp"}
    with require("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # Long labels lengthen the figure, as a lower plot would put it on another scale.
        figure.get_layout_engine().execute(figure)
        labels_height = figure.get_figheight() * (1 - ax.get_position().height)
        figure.set_figheight(_PLOT_HEIGHT + labels_height)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return image(description, svg.getvalue())


def line_chart(
    title: str,
    labels: tuple[str, str],
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    *,
    has_diagonal: bool = False,
    has_markers: bool = False,
) -> str:
    """Return an image of some named lines. ``labels`` are those of the two axes."""
    ax = _new_axes()
    for k, (name, (x, y)) in enumerate(lines.items()):
        points = np.array([x, y], float)
        shown = np.linspace(0, points.shape[1] - 1, min(points.shape[1], _MAX_POINTS)).astype(int)
        style = {"marker": "o" * has_markers, "markersize": 4, "linestyle": line_style(k)}
        ax.plot(*points[:, shown], label=name, **style)
    if has_diagonal:
        ends = [np.min(ax.dataLim.get_points()), np.max(ax.dataLim.get_points())]
        ax.plot(ends, ends, color="0.7", linestyle=":", zorder=0)
    add_legend(ax)
    ax.set_title(title, fontsize="medium", loc="left")
    ax.set_xlabel(labels[0], **LITERAL)
    ax.set_ylabel(labels[1], **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    return _rendered(title, ax)


def interval_chart(title: str, axis: str, labels: Sequence[str], figures: ArrayLike) -> str:
    """Return an image of a value and the ends of its interval, for each of some labels."""
    ax = _new_axes()
    (values, lows, highs) = np.transpose(figures)
    places = np.arange(len(labels))
    ax.vlines(places, lows, highs, alpha=0.5)
    ax.plot(places, values, "o", markersize=4)
    shown = places[:: math.ceil(len(labels) / _MAX_TICKS)]
    ticks = [shortened(printable(labels[place]), 18) for place in shown]
    ax.set_xticks(shown, ticks, rotation=55, ha="right", fontsize="small", **LITERAL)
    ax.set_title(title, fontsize="medium", loc="left")
    ax.set_xlabel(shortened(printable(axis), 50), **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    return _rendered(f"{title} by segment", ax)


def effect_charts(model: Model, rows: ReportRows, columns: Sequence[int]) -> Iterator[str]:
    """Yield an image of each column's effect, all on one vertical scale."""
    attribution = Attribution(model)
    plots = [_new_axes() for _ in columns]
    for k, ax in zip(columns, plots, strict=True):
        draw_effect(ax, attribution, rows.table, rows.weights, k, [*range(len(model.functions))])
        ax.yaxis.label.set_fontsize("small")
    set_one_scale(plots)
    for k, ax in zip(columns, plots, strict=True):
        yield _rendered(f"The effect of {printable(model.columns[k].name)}", ax)
