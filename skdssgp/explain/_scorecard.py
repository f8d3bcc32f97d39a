"""A model without interactions as a table of points."""

import math
from typing import Any

import numpy as np

from .._additive.scorecard.effects import AdditiveModel, check_additive
from .._additive.scorecard.levels import cut_slopes
from .._additive.scorecard.segments import RunLimits
from .._additive.scorecard.tables import bin_totals, card_table, points_table
from .._estimators.wrappers.unwrapping import unwrap_sum
from .._model.bins import simplified
from .._model.card import Characteristic
from .._model.model import Link
from .._utils.statistics import mean_and_spread
from .._utils.typing import Floats
from .._utils.validation import check_integer, check_number

# A cut must lower the mean squared error of the points by this much. Rounding alone costs 1/12.
_MIN_GAIN = 0.04


def _scaling(
    link: Link, y: Floats, weights: Any, pdo: float, base_odds: float
) -> tuple[float, float]:
    """Return the points of one unit of the score, and the score that gets the base points."""
    if link is Link.LOGIT:
        return -pdo / math.log(2), -math.log(base_odds)
    mean, spread = mean_and_spread(y, weights)
    if link is Link.LOG:
        return pdo / math.log(2), math.log(max(mean, 1e-300))
    return pdo / spread, mean


def scorecard(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    pdo: float = 20,
    base_points: float = 600,
    base_odds: float = 50,
    max_bins: int = 12,
) -> dict[str, Any]:
    """Turn a model without interactions into whole points for each bin of each column.

    A row's points add up to its score, and more points mean a lower chance of the event, which is
    the model's :ref:`pos_label <pos_label>`. Every step of the model is an edge. Where its effect
    slopes, a bin has the mean over its rows of ``X``, so the card is close to the model but not
    equal to it.

    For a card that is itself the model, fit a :class:`~skdssgp.ScorecardClassifier`. Given one,
    this counts the rows in its own bins, and the last four parameters do not apply.

    A regressor's points rise with its prediction: ``base_points`` at the mean of ``y``, and ``pdo``
    more for each standard deviation of ``y``, or under a log link for each doubling.

    Parameters
    ----------
    model : estimator
        A fitted :ref:`sum of terms <additive_model>`, which may be :ref:`wrapped <wrapped>`. Fit it
        with ``interaction_cst="no_interactions"``.
    X : table of shape (n_samples, n_features)
        The columns that were given to ``fit``.
    y : array-like of shape (n_samples,)
        Their labels or values.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows.
    pdo : float, default=20
        The points that double the odds against the event.
    base_points : float, default=600
        The points at ``base_odds``. They are shared among the columns.
    base_odds : float, default=50
        Odds against the event: 50 means one event to 50 others.
    max_bins : int, default=12
        The most intervals into which a column's slopes are cut. The model's steps come on top.

    Returns
    -------
    dict
        A table for ``pd.DataFrame``, with ``column``, ``bin``, ``points``, ``count``, which is the
        rows' weight, and ``event_rate``, which is a regressor's mean ``y``, and NaN without rows.
        Each column that the model reads has one bin for any cell: intervals or categories and
        "other", and "missing". A classifier's bins also have ``woe``, the log of their share of the
        other rows over their share of the events, and ``iv``, their part of the column's
        information value.
    """
    unwrapped = unwrap_sum(model, "scorecard").for_event("A scorecard")
    fitted = unwrapped.model
    check_additive(fitted, "A scorecard")
    check_number("pdo", pdo, 0, 1e9, strict=True)
    check_number("base_points", base_points, -1e9, 1e9)
    check_number("base_odds", base_odds, 0, math.inf, strict=True)
    check_integer("max_bins", max_bins, 1)
    characteristics = list(fitted.card.characteristics) if fitted.card else []
    table, targets, weights, *_ = unwrapped.read_labelled(X, y, sample_weight)
    if not characteristics:
        factor, base_score = _scaling(fitted.link, targets, weights, pdo=pdo, base_odds=base_odds)
        additive = AdditiveModel(fitted)
        limits = RunLimits(max_bins, fitted.constraints.min_support, _MIN_GAIN)
        columns = fitted.used_columns
        # The points of the model's base value are shared equally among the columns.
        base = base_points + factor * (additive.base - base_score)
        for k in columns:
            effect = additive.effect(k, table, weights)
            in_points = effect._replace(values=base / len(columns) + factor * effect.values)
            points = np.rint(cut_slopes(in_points, weights, limits)).astype(int)
            characteristics.append(Characteristic(*simplified(effect.bins, points)))
    all_bins = [characteristic.bins for characteristic in characteristics]
    counts, events = bin_totals(all_bins, table, (weights, weights * targets))
    tabulate = points_table if fitted.link.is_regression else card_table
    return tabulate(characteristics, fitted.columns, counts, events)
