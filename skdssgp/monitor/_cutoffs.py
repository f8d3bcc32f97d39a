"""What follows from flagging the riskiest rows, for each of some shares of them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._estimators.wrappers.unwrapping import unwrap
from .._glm.losses.links import probabilities
from .._model.model import Link, Model, checked_event
from .._utils.decimals import roundest_within
from .._utils.statistics import ratios
from .._utils.typing import Floats
from ._histogram import Histogram, max_bins
from ._scan import Columns, Scan, ScoredRows

DEFAULT_RATES = 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9
# What rounding may add to a sum of weights.
_SLACK = 1e-9


def _flagged_classes(model: Model) -> Sequence[int]:
    if model.link is Link.LOGIT:
        return [checked_event(model.event, model.classes, "A cut-off")]
    return model.class_indices if model.event is None else [model.event]


def _caught(rows: ScoredRows, outcomes: Floats) -> Floats:
    """Return the amount of each row that is an event, and else zero."""
    amounts = np.where(outcomes != 0, rows.amounts, 0.0)
    if not (np.isfinite(amounts) & (amounts >= 0)).all():
        raise ValueError("amounts must be finite and not negative on every row that is an event.")
    return amounts


def _rankings(
    model: Model, classes: Sequence[int], limit: float, rows: ScoredRows
) -> dict[int, Histogram]:
    (results,) = rows.results
    is_regression = model.link.is_regression
    predicted = results[:, None] if is_regression else probabilities(results)
    histograms = {}
    for k in classes:
        outcomes = rows.y if is_regression else (rows.y == k).astype(float)
        figures = [np.ones(len(outcomes)), outcomes, predicted[:, k]]
        if len(rows.amounts):
            figures.append(_caught(rows, outcomes))
        histograms[k] = Histogram.of(
            predicted[:, k],
            figures * rows.weights,
            are_probabilities=not is_regression,
            limit=limit,
        )
    return histograms


def rankings(scan: Scan, classes: Sequence[int]) -> dict[int, Histogram]:
    """Return for each class a histogram of the weights, outcomes, predictions and any amounts.

    The scan has no segments.
    """
    return scan.totals(partial(_rankings, scan.models[0], classes, max_bins(scan)))[None]


def _thresholds(below: Floats, lowest: Floats) -> Floats:
    """Return round numbers that the lowest flagged scores reach, and those below do not.

    They keep clear of both, since a pipeline or a database may round a score otherwise.
    """
    margins = (lowest - below) / 4
    thresholds = roundest_within(below + margins, lowest - margins)
    return np.where((below < thresholds) & (thresholds <= lowest), thresholds, lowest)


def cutoff_table(model: Model, histogram: Histogram, rates: Floats) -> Columns:
    """Return the table of `cutoffs` for one class."""
    from_top = histogram.sums[:, ::-1].cumsum(axis=1)
    all_weight, all_events, _, *all_amounts = from_top[:, -1]
    n_bins_in_budget = from_top[0].searchsorted(rates * all_weight * (1 + _SLACK), "right")
    last = np.maximum(n_bins_in_budget - 1, 0)
    weight, events, predicted, *amounts = from_top[:, last]
    lowest = histogram.lows[::-1][last]
    floor = histogram.lows[0] - abs(histogram.lows[0])
    below = np.append(histogram.highs[-2::-1], floor)[last]
    others = np.nan if model.link.is_regression else all_weight - all_events
    table = {
        "rate": weight / all_weight,
        "threshold": _thresholds(below, lowest),
        "precision": events / weight,
        "recall": ratios(events, all_events),
        "false_positive_rate": ratios(weight - events, others),
        "lift": ratios(events / weight, all_events / all_weight),
        "expected_precision": predicted / weight,
    }
    if amounts:
        table["amount_recall"] = ratios(amounts[0], all_amounts[0])
    if card := model.card:
        totals = np.array(card.totals)
        risks = probabilities(card.intercept + card.slope * totals)[:, model.event]
        order = risks.argsort(kind="stable")
        table["points"] = totals[order][risks[order].searchsorted(lowest)]
    return table


def _checked_rates(rates: Any) -> Floats:
    given = np.atleast_1d(DEFAULT_RATES if rates is None else rates)
    is_numeric = given.ndim == 1 and given.size and given.dtype.kind in "iuf"
    if not (is_numeric and ((given > 0) & (given <= 1)).all()):
        raise ValueError(f"rates must be shares above 0 and at most 1; got {rates!r:.200}.")
    return given.astype(float)


def cutoffs(
    model: Any, X: Any, y: Any, sample_weight: Any = None, amounts: Any = None, rates: Any = None
) -> dict[str, Any]:
    """Measure what it brings to flag the riskiest rows, for each of some shares of the rows.

    Each rate is a budget: as many rows are flagged as fit in it without parting equal scores, but
    always the riskiest. The event is the model's :ref:`pos_label <pos_label>`. Without one, each of
    more than two classes is flagged in turn. A regressor flags its highest predictions, and a row's
    value counts as that many events.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.
    X : table of shape (n_samples, n_features)
        Rows that the fit has not seen, in memory or lazy.
    y : array-like of shape (n_samples,) or str
        Their labels or values, or the name of their column.
    sample_weight : array-like of shape (n_samples,) or str, default=None
        Their weights, which every share follows, or the name of their column.
    amounts : array-like of shape (n_samples,) or str, default=None
        What each event costs, or the name of that column. Other rows need no amount.
    rates : sequence of float, default=None
        The shares of the rows to flag. None means fifteen, from 0.001 to 0.9.

    Returns
    -------
    dict
        A table for ``pd.DataFrame``, with a row for each rate:

        - ``rate``, the share that is in fact flagged;
        - ``threshold``, a probability of the event that just the flagged rows reach. Give it to
          ``FixedThresholdClassifier``, with the model's ``pos_label`` if it has one;
        - ``precision``, ``recall``, ``false_positive_rate``, and ``lift``, which is the precision
          over the rate of events;
        - ``expected_precision``, the mean probability of the flagged rows;
        - with ``amounts``, ``amount_recall``, the share of the events' amounts that is caught;
        - for a scorecard, ``points``, the total of the least risky row that is flagged;
        - if several classes are flagged in turn, ``class``.
    """
    unwrapped = unwrap(model)
    checked = _checked_rates(rates)
    classes = _flagged_classes(unwrapped.model)
    scan = Scan([unwrapped], X, y=y, sample_weight=sample_weight, amounts=amounts)
    histograms = rankings(scan, classes)
    table = scan.joined({k: cutoff_table(unwrapped.model, histograms[k], checked) for k in classes})
    if len(classes) == 1:
        return table
    return {"class": unwrapped.estimator.classes_.repeat(len(checked)), **table}
