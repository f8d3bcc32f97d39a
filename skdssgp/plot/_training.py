"""Pictures of the search."""

from typing import Any

import numpy as np
from sklearn.metrics import root_mean_squared_error

from .._estimators.fitted import model_of
from ._canvas import axes, open_frame

_N_HARDEST_ROWS = 15


def _label_axes(ax: Any, title: str, xlabel: str, ylabel: str) -> Any:
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)
    open_frame(ax)
    return ax


def _error_unit(model: Any) -> tuple[float, str]:
    """Return the factor on a model's recorded errors, and the name of their unit."""
    return (1, "RMSE") if model_of(model).link.is_regression else (100, "%")


def learning_curves(model: Any, *, ax: Any = None) -> Any:
    """Draw the loss of each run against the rows that it had evaluated.

    The loss is the best error so far on the run's own sample of the training rows, or for a
    sum of terms the loss on validation rows.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted.
    ax : matplotlib.axes.Axes, default=None
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    model_of(model)
    ax = axes(ax)
    history = model.history_
    labelled = set()
    for run, kept in enumerate(model.runs_["kept"]):
        of_run = history["run"] == run
        style = {"color": "C0", "zorder": 3} if kept else {"color": "0.7", "linewidth": 1}
        (line,) = ax.plot(
            history["row_evaluations"][of_run] / 1e6, history["loss"][of_run], **style
        )
        if kept not in labelled:
            line.set_label("kept" if kept else "not kept")
            labelled.add(kept)
    if len(labelled) > 1:
        ax.legend(frameon=False)
    rows = "validation" if hasattr(model, "front_") else "best training"
    ylabel = f"{rows} {model._loss_name()}"
    return _label_axes(ax, "Learning curves", "millions of row evaluations", ylabel)


def seed_spread(model: Any, *, ax: Any = None) -> Any:
    """Draw the training error, miss rate and false positive rate of each run, or its RMSE.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted, and shows more with a larger ``n_runs``.
    ax : matplotlib.axes.Axes, default=None
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    factor, unit = _error_unit(model)
    ax = axes(ax)
    runs = model.runs_
    measures = {"error": runs["training_error"]}
    if "detection_rate" in runs:
        measures["1 - detection rate"] = 1 - runs["detection_rate"]
        measures["false positive rate"] = runs["false_positive_rate"]
    rates = factor * np.array(list(measures.values()))
    places = np.arange(len(rates))[:, None] + np.linspace(-0.2, 0.2, rates.shape[1] + 2)[1:-1]
    ax.boxplot(
        rates.T,
        positions=range(len(rates)),
        widths=0.55,
        showfliers=False,
        medianprops={"color": "k"},
    )
    for shown, label, style in (
        (~runs["kept"] & ~runs["degenerate"], "not kept", {"color": "0.6"}),
        (runs["kept"], "kept", {"color": "C0"}),
        (runs["degenerate"], "degenerate", {"color": "C3", "marker": "x"}),
    ):
        if shown.any():
            ax.scatter(places[:, shown], rates[:, shown], s=20, label=label, zorder=3, **style)
    ax.set_xticks(range(len(rates)), list(measures))
    ax.legend(frameon=False)
    return _label_axes(ax, f"Spread over {rates.shape[1]} runs", "", f"{unit} on the training rows")


def _error(model: Any, y: Any, predicted: Any) -> float:
    """Return the error of some predictions, as the fit records it."""
    if model_of(model).link.is_regression:
        return root_mean_squared_error(y, predicted)
    return np.mean(predicted != np.ravel(y))


def size_vs_quality(model: Any, X: Any = None, y: Any = None, *, ax: Any = None) -> Any:
    """Draw error against size: the ``front_`` of a model that has one, or else its runs.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted.
    X : table, default=None
        Held-out rows on which to measure the ``front_`` too.
    y : array-like, default=None
        Their labels or values.
    ax : matplotlib.axes.Axes, default=None
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    factor, unit = _error_unit(model)
    if (X is None) != (y is None) or (X is not None and not hasattr(model, "front_")):
        raise ValueError("X and y go together, and only with a model that has a front_.")
    ax = axes(ax)
    if hasattr(model, "front_"):
        sizes = model.front_["n_instructions"]
        recorded = factor * model.front_["error"]
        ax.plot(sizes, recorded, "o-", markersize=4, label="as recorded in the fit")
        if X is not None:
            errors = [factor * _error(model, y, stage) for stage in model.staged_predict(X)]
            ax.plot(sizes, errors, "s-", markersize=4, label="on the rows given")
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xticks([0, 1, 3, 10, 30, 100, 300, 1000, 3000])
        ax.set_xlim(-0.3, 1.2 * sizes[-1] + 1)
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        sizes = model.runs_["n_instructions"]
        errors = 100 * model.runs_["training_error"]
        kept = model.runs_["kept"]
        ax.scatter(sizes[~kept], errors[~kept], color="0.6", label="not kept")
        ax.scatter(sizes[kept], errors[kept], color="C0", label="kept")
    ax.legend(frameon=False)
    return _label_axes(ax, "Size against quality", "instructions", f"error, {unit}")


def hardness(model: Any, *, ax: Any = None) -> Any:
    """Draw the blocks and the rows that the selection found hard, from ``hardness_``.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted.
    ax : pair of matplotlib.axes.Axes, default=None
        Where to draw the blocks, and the rows.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The two axes drawn on.
    """
    model_of(model)
    pair = np.ravel(axes(ax, size=(10, 4.2), n_columns=2))
    summary = model.hardness_
    if len(pair) != 2:
        raise ValueError("ax must be two axes: one for the blocks and one for the rows.")
    blocks_ax, rows_ax = pair
    errors = 100 * summary["block_error"]
    visits = blocks_ax.scatter(summary["block"], errors, c=np.linspace(0, 1, len(errors)), s=16)
    blocks_ax.figure.colorbar(visits, ax=blocks_ax, label="progress of the run")
    blocks_ax.locator_params(axis="x", integer=True)
    _label_axes(blocks_ax, "Blocks", "block, numbered as first seen", "error on a visit, %")
    rows = summary["row"][:_N_HARDEST_ROWS]
    totals = summary["row_difficulty"][:_N_HARDEST_ROWS]
    rows_ax.barh(range(len(rows)), totals, tick_label=rows.astype(str))
    rows_ax.invert_yaxis()
    _label_axes(rows_ax, "Hardest rows", "difficulty, summed over the recorded subsets", "row of X")
    return pair
