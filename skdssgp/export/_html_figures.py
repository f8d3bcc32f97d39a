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
from ..plot._canvas import LITERAL, add_legend, line_style, open_frame, shortened, slanted_ticks
from ..plot._effect import draw_effect, set_one_scale
from ._html_markup import image
from ._html_rows import ReportRows

# More points than this only make the page larger.
_MAX_POINTS = 400
# More labels than this would overlap along an axis.
_MAX_TICKS = 14
# The size of a picture, in inches.
_WIDTH = 3.9
_PLOT_HEIGHT = 2.3


def _new_axes() -> Any:
    size = _WIDTH, 2 * _PLOT_HEIGHT
    return require("matplotlib.figure", "plot").Figure(size, layout="constrained").subplots()


def _titled_axes(title: str, xlabel: str) -> Any:
    ax = _new_axes()
    ax.set_title(title, fontsize="medium", loc="left")
    ax.set_xlabel(xlabel, **LITERAL)
    open_frame(ax)
    return ax


def _rendered(description: str, ax: Any) -> str:
    figure = ax.figure
    svg = io.BytesIO()
    # The browser sets the text, so letters that matplotlib's font lacks do no harm.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "skdssgp"}
    with require("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # Long labels lengthen the figure, as a lower plot would put it on another scale.
        figure.get_layout_engine().execute(figure)
        labels_height = figure.get_figheight() * (1 - ax.get_position().height)
        figure.set_figheight(_PLOT_HEIGHT + labels_height)
        figure.savefig(svg, format="svg", metadata={"Date": None})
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
    ax = _titled_axes(title, labels[0])
    marker = "o" if has_markers else ""
    for k, (name, line) in enumerate(lines.items()):
        x, y = np.array(line, float)
        shown = np.linspace(0, len(x) - 1, min(len(x), _MAX_POINTS)).astype(int)
        ax.plot(
            x[shown], y[shown], label=name, marker=marker, markersize=4, linestyle=line_style(k)
        )
    if has_diagonal:
        ends = [np.min(ax.dataLim.get_points()), np.max(ax.dataLim.get_points())]
        ax.plot(ends, ends, color="0.7", linestyle=":", zorder=0)
    add_legend(ax)
    ax.set_ylabel(labels[1], **LITERAL)
    return _rendered(title, ax)


def interval_chart(title: str, axis: str, labels: Sequence[str], figures: ArrayLike) -> str:
    """Return an image of a value and the ends of its interval, for each of some labels."""
    ax = _titled_axes(title, shortened(printable(axis), 50))
    values, lows, highs = np.transpose(figures)
    places = np.arange(len(labels))
    ax.vlines(places, lows, highs, alpha=0.5)
    ax.plot(places, values, "o", markersize=4)
    shown = places[:: math.ceil(len(labels) / _MAX_TICKS)]
    slanted_ticks(ax, shown, [printable(labels[place]) for place in shown])
    return _rendered(f"{title} by segment", ax)


def effect_charts(model: Model, rows: ReportRows, columns: Sequence[int]) -> Iterator[str]:
    """Yield an image of each column's effect, all on one vertical scale."""
    attribution = Attribution(model)
    scores = range(len(model.functions))
    plots = [_new_axes() for _ in columns]
    for k, ax in zip(columns, plots, strict=True):
        draw_effect(ax, attribution, rows.table, rows.weights, k=k, scores=scores)
        ax.yaxis.label.set_fontsize("small")
    set_one_scale(plots)
    for k, ax in zip(columns, plots, strict=True):
        yield _rendered(f"The effect of {printable(model.columns[k].name)}", ax)
