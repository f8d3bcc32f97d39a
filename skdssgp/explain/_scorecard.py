"""A model without interactions as a table of points."""

import math
from functools import partial
from typing import Any

import numpy as np

from .._formula.attribution import Attribution
from .._formula.evaluation import evaluate_nodes
from .._formula.graph import Node, reachable
from .._formula.readable import Formula
from .._model.model import Link, Model
from .._utils.typing import Floats
from .._utils.validation import check_integer, check_number
from .._utils.warnings import listing
from .._wrappers.unwrapping import unwrap_sum
from ._bins import category_bins, numeric_bins


def _check_additive(model: Model) -> None:
    if model.link is Link.SOFTMAX:
        raise ValueError(
            f"A scorecard has one score, and this model has {len(model.classes)} classes."
        )
    (function,) = model.functions
    for number, program in enumerate(function.programs, start=1):
        if len(columns := function.columns_of(program)) > 1:
            names = listing([model.columns[k].name for k in sorted(columns)])
            raise ValueError(
                f"A scorecard needs a model without interactions, but term_{number} reads {names}. "
                "Fit with interaction_cst='no_interactions'."
            )


def _scaling(link: Link, y: Floats, pdo: float, base_odds: float) -> tuple[float, float]:
    """Return the points of one unit of the score, and the score that gets the base points."""
    if link is Link.LOGIT:
        return -pdo / math.log(2), -math.log(base_odds)
    if link is Link.LOG:
        return pdo / math.log(2), math.log(max(y.mean(), 1e-300))
    return pdo / (y.std() or 1), y.mean()


def _points(part: Node, column: int, factor: float, offset: float, cells: Floats) -> Floats:
    effects = evaluate_nodes(reachable([part]), {column: cells})[part]
    return np.broadcast_to(offset + factor * effects, cells.shape)


def scorecard(
    model: Any,
    X: Any,
    y: Any,
    *,
    pdo: float = 20,
    base_points: float = 600,
    base_odds: float = 50,
    max_bins: int = 12,
) -> dict[str, Any]:
    """Turn a model without interactions into whole points for each bin of each column.

    A row's points add up to its score, and more points mean a lower chance of the event, which is
    ``classes_[1]``. Every step of the model is an edge. Where its effect slopes, a bin has the mean
    over its rows of ``X``, so the card is close to the model but not equal to it. A model fitted
    with ``function_set=("compare",)`` has only steps, and differs only by rounding.

    A regressor's points rise with its prediction: ``base_points`` at the mean of ``y``, and ``pdo``
    more for each standard deviation of ``y``, or under a log link for each doubling.

    Parameters
    ----------
    model : estimator
        A fitted boosted estimator, which may be :ref:`wrapped <wrapped>`. Fit it with
        ``interaction_cst="no_interactions"``.
    X : table of shape (n_samples, n_features)
        The columns that were given to ``fit``.
    y : array-like of shape (n_samples,)
        Their labels or values.
    pdo : float, default=20
        The points that double the odds against the event.
    base_points : float, default=600
        The points at ``base_odds``. They are shared among the columns.
    base_odds : float, default=50
        Odds against the event: 50 means one event to 50 others.
    max_bins : int, default=12
        The most intervals into which a slope is cut.

    Returns
    -------
    dict
        A table for ``pd.DataFrame``, with ``column``, ``bin``, ``points``, ``count`` and
        ``event_rate``, which is a regressor's mean ``y``, and NaN without rows. Each column that
        the model reads has bins for every cell: intervals or categories and "other", and "missing".
    """
    unwrapped = unwrap_sum(model, "scorecard")
    _check_additive(own := unwrapped.model)
    check_number("pdo", pdo, 0, 1e9, strict=True)
    check_number("base_points", base_points, -1e9, 1e9)
    check_number("base_odds", base_odds, 0, math.inf, strict=True)
    check_integer("max_bins", max_bins, 1)
    table, targets = unwrapped.read_labelled(X, y)
    attribution, used = Attribution(own), own.used_columns
    factor, base_score = _scaling(own.link, targets, pdo, base_odds)
    offset = (base_points + factor * (attribution.bases[0] - base_score)) / max(len(used), 1)
    tests = [n for n in Formula(own).nodes if n.op == "test" and n.args[0].op == "input"]
    rows = []
    for k in used:
        column, cells = own.columns[k], table.cells(np.arange(table.n_rows), np.array([k]))[:, 0]
        points_of = partial(_points, attribution.parts[0][k], k, factor, offset)
        if column.categories is None:
            steps = {n.value for n in tests if n.args[0].value.column == k}
            bins = numeric_bins(column, cells, points_of, steps, max_bins)
        else:
            bins = category_bins(column, cells, points_of)
        counts, sums = (np.bincount(bins.of_rows, w, len(bins.labels)) for w in (None, targets))
        rates = sums / np.where(counts, counts, np.nan)
        rows += [
            (column.name, *row) for row in zip(bins.labels, bins.points, counts, rates, strict=True)
        ]
    types = {"column": object, "bin": object, "points": int, "count": int, "event_rate": float}
    return {
        name: np.array([row[k] for row in rows], kind)
        for k, (name, kind) in enumerate(types.items())
    }
