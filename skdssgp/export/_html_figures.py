"""The pictures of the report, as images that the page holds itself."""

import base64
import html
import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.model import Model
from .._utils.optional import require
from .._utils.typing import Floats

_N_GROUPS = 10


def image(description: str, draw: Callable[[Any], object]) -> str:
    """Return an ``img`` element of what a function draws on new axes."""
    figure = require("matplotlib.figure", "plot").Figure((4.6, 3.2), layout="constrained")
    draw(figure.subplots())
    # The browser sets the text, so letters that matplotlib's font lacks do no harm.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "skdssgp"}
    with require("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    source = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{source}">'


def draw_calibration(model: Model, predicted: Floats, observed: NDArray[Any], ax: Any) -> None:
    """Draw the mean outcome against the mean prediction, in tenths of the rows by prediction."""
    groups = np.array_split(predicted.argsort(kind="stable"), min(_N_GROUPS, len(predicted)))
    x, y = ([float(own[rows].mean()) for rows in groups] for own in (predicted, observed))
    ends = [min(*x, *y), max(*x, *y)]
    ax.plot(ends, ends, color="0.7", linestyle=":")
    ax.plot(x, y, "o-")
    if model.link.is_regression:
        ax.set(xlabel="mean prediction", ylabel="mean value")
    elif len(model.classes) == 2:
        ax.set(xlabel="predicted probability", ylabel="observed rate")
    else:
        ax.set(xlabel="probability of the predicted class", ylabel="share that is right")
    ax.spines[["top", "right"]].set_visible(False)


def draw_front(sizes: NDArray[Any], losses: Floats, loss_name: str, ax: Any) -> None:
    """Draw the loss of each model on the front against its size."""
    ax.plot(sizes, losses, "o-", markersize=4)
    ax.set(xlabel="instructions", ylabel=loss_name)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.spines[["top", "right"]].set_visible(False)
