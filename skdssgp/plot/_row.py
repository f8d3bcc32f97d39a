"""What each term adds to one row's score."""

from typing import Any

import numpy as np

from .._estimators.fitted import model_of
from .._formula.evaluation import evaluate_nodes
from .._formula.readable import FoldedModel
from .._utils.validation import check_integer
from ._canvas import LITERAL, ShortNotation, axes, function_index, open_frame, score_name, shortened


def contributions(
    model: Any, X: Any, row: int = 0, *, label: Any = None, max_terms: int = 12, ax: Any = None
) -> Any:
    """Draw a waterfall from the constant to one row's score, a step for each term.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted.
    X : table
        The columns that were given to ``fit``.
    row : int, default=0
        The position of the row in ``X``.
    label : class label, default=None
        With more than two classes, whose score to explain; by default the predicted one's.
    max_terms : int, default=12
        How many of the largest terms get a step of their own.
    ax : matplotlib.axes.Axes, default=None
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on. The bars add up to the decision function.
    """
    fitted = model_of(model)
    table = model._read(X)
    if not table.n_rows:
        raise ValueError("X has no rows.")
    check_integer("row", row, -table.n_rows, table.n_rows - 1)
    check_integer("max_terms", max_terms, 1)
    table = table.take(np.array([row % table.n_rows]))
    used = model._predictor.used_columns
    scores = model._predictor.scores(table).ravel()
    k = int(scores.argmax()) if label is None else function_index(fitted, label)
    (cells,) = table.cells(np.array([0]), np.array(used, np.int64)).tolist()
    formula = FoldedModel(fitted)
    values = evaluate_nodes(formula.nodes, dict(zip(used, cells, strict=True)))

    score = formula.sums[k]
    notation = ShortNotation.of(formula)
    terms = []
    for _, weight, node in score.terms:
        size = weight * values[node]
        if size:
            sign = "-" if weight < 0 else ""
            terms.append((sign + notation.scaled(weight, node), size))
    terms.sort(key=lambda term: -abs(term[1]))
    steps = [("constant", score.intercept), *terms[:max_terms]]
    if rest := terms[max_terms:]:
        steps.append((f"{len(rest)} other terms", sum(size for _, size in rest)))
    if score.calibration:
        steps.append(("calibration", scores[k] - sum(size for _, size in steps)))
    names, sizes = zip(*steps, strict=True)
    ax = axes(ax, (9.5, 1.4 + 0.3 * len(steps)))
    colours = ["C3" if size > 0 else "C0" for size in sizes]
    bars = ax.barh(range(len(steps)), sizes, left=np.cumsum([0, *sizes[:-1]]), color=colours)
    ax.bar_label(bars, [f"{size:+.3g}" for size in sizes], padding=3, fontsize="small")
    ax.set_yticks(
        range(len(steps)), [shortened(name, 64) for name in names], fontsize="small", **LITERAL
    )
    ax.axvline(scores[k], color="0.3", linestyle=":", linewidth=1, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    ax.invert_yaxis()
    open_frame(ax)
    ax.set_title(f"Row {row}: score {scores[k]:.4g} for {score_name(fitted, k)}", **LITERAL)
    ax.set_xlabel("score")
    return ax
