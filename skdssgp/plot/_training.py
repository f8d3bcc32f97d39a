"""Pictures of the search."""

from typing import Any

import numpy as np
from sklearn.metrics import root_mean_squared_error

from .._estimators.fitted import model_of
from ._canvas import axes


def _label_axes(ax: Any, title: str, xlabel: str, ylabel: str) -> Any:
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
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
    for run, kept in enumerate(model.runs_["kept"].tolist()):
        own = history["run"] == run
        style = {"color": "C0", "zorder": 3} if kept else {"color": "0.7", "linewidth": 1}
        label = None if kept in labelled else "kept" if kept else "not kept"
        ax.plot(history["row_evaluations"][own] / 1e6, history["loss"][own], label=label, **style)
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
    (factor, unit), ax, runs = _error_unit(model), axes(ax), model.runs_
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
    for own, label, style in (
        (~runs["kept"] & ~runs["degenerate"], "not kept", {"color": "0.6"}),
        (runs["kept"], "kept", {"color": "C0"}),
        (runs["degenerate"], "degenerate", {"color": "C3", "marker": "x"}),
    ):
        if own.any():
            ax.scatter(places[:, own], rates[:, own], s=20, label=label, zorder=3, **style)
    ax.set_xticks(range(len(rates)), list(measures))
    ax.legend(frameon=False)
    return _label_axes(ax, f"Spread over {rates.shape[1]} runs", "", f"{unit} on the training rows")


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
        ax.plot(
            sizes,
            factor * model.front_["error"],
            "o-",
            markersize=4,
            label="as recorded in the fit",
        )
        if X is not None:
            errors = [
                100 * np.mean(own != np.ravel(y))
                if unit == "%"
                else root_mean_squared_error(y, own)
                for own in model.staged_predict(X)
            ]
            ax.plot(sizes, errors, "s-", markersize=4, label="on the rows given")
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xticks([0, 1, 3, 10, 30, 100, 300, 1000, 3000])
        ax.set_xlim(-0.3, 1.2 * sizes[-1] + 1)
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        runs = model.runs_
        for own, label, colour in (~runs["kept"], "not kept", "0.6"), (runs["kept"], "kept", "C0"):
            ax.scatter(
                runs["n_instructions"][own],
                100 * runs["training_error"][own],
                color=colour,
                label=label,
            )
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
    pair = np.ravel(axes(ax, (10, 4.2), 2))
    summary = model.hardness_
    if len(pair) != 2:
        raise ValueError("ax must be two axes: one for the blocks and one for the rows.")
    errors = 100 * summary["block_error"]
    visits = pair[0].scatter(summary["block"], errors, c=np.linspace(0, 1, len(errors)), s=16)
    pair[0].figure.colorbar(visits, ax=pair[0], label="progress of the run")
    pair[0].locator_params(axis="x", integer=True)
    _label_axes(pair[0], "Blocks", "block, numbered as first seen", "error on a visit, %")
    rows = summary["row"][:15]
    totals = summary["row_difficulty"][:15]
    pair[1].barh(range(len(rows)), totals, tick_label=[str(row) for row in rows])
    pair[1].invert_yaxis()
    _label_axes(pair[1], "Hardest rows", "difficulty, summed over the recorded subsets", "row of X")
    return pair
