"""What the plots share."""

from collections.abc import Iterable
from typing import Any

from .._formula.notation import Notation
from .._model.model import Link, Model
from .._utils.optional import require

# Keeps matplotlib from reading a user's dollar signs as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# More lines than this cannot be told apart by matplotlib's ten colours.
_MAX_LEGEND = 10


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.2), n_columns: int = 1) -> Any:
    """Return ``ax``, or the axes of a new figure."""
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plot")
    return pyplot.subplots(1, n_columns, figsize=size, layout="constrained")[1]


def add_legend(ax: Any, **layout: Any) -> None:
    """Name the lines, if there are several and not too many to tell apart."""
    if 1 < len(ax.get_legend_handles_labels()[1]) <= _MAX_LEGEND:
        for text in ax.legend(frameon=False, fontsize="small", **layout).get_texts():
            text.set(**LITERAL)


def open_frame(ax: Any) -> None:
    """Hide the top and the right of the frame."""
    ax.spines[["top", "right"]].set_visible(False)


def slanted_ticks(ax: Any, places: Iterable[int], labels: Iterable[str]) -> None:
    """Label some places on the horizontal axis with the user's texts."""
    ticks = [shortened(label, 18) for label in labels]
    ax.set_xticks(places, ticks, rotation=55, ha="right", fontsize="small", **LITERAL)


def line_style(k: int) -> str:
    """Return the dashes of the line in this place, which tell it from others without colour."""
    return ("-", "--", "-.", ":")[k % 4]


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def function_index(model: Model, label: Any) -> int:
    """Return the index of the decision function that scores a class label."""
    if label not in model.classes:
        raise ValueError(f"label must be one of the classes {list(model.classes)}; got {label!r}.")
    return 0 if len(model.functions) == 1 else model.classes.index(label)


class ShortNotation(Notation):
    digits = 3


def score_name(model: Model, k: int) -> str:
    """Return what decision function ``k`` scores, for a title."""
    if model.link.is_regression:
        return "the log of the prediction" if model.link is Link.LOG else "the prediction"
    return repr(model.classes[model.class_indices[k]])
