"""Fitting the map from a raw output to an honest logit."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ._champion import best_thresholds
from ._model import Calibration
from ._prediction import Floats
from ._problem import Sample

_QUANTILES = (0.005, 0.15, 0.5, 0.85, 0.995)
_LEAST_RISE = 1e-3
_N_BINS = 200


def _quantiles(ascending: Floats, weights: Floats, levels: Floats | tuple[float, ...]) -> Floats:
    cumulative = weights.cumsum()
    return ascending[cumulative.searchsorted(np.multiply(levels, cumulative[-1]))]


def _knots(raw: Floats, positive: Floats, negative: Floats, threshold: float) -> Floats:
    """Quantiles of each class, so that a rare one is resolved too, and the threshold."""
    knots = [_quantiles(raw, weights, _QUANTILES) for weights in (positive, negative)]
    if np.isfinite(threshold):
        # Knots close on both sides let the map be steep there, and nowhere else.
        at = raw.searchsorted(threshold)
        reach = max(min(at, len(raw) - at) // 16, 1)
        knots.append(np.array([raw[at - reach], threshold, raw[at + reach - 1]]))
    knots = np.unique(np.concatenate(knots))
    return knots if len(knots) > 1 else knots[0] + np.array([0.0, abs(knots[0]) + 1.0])


def fit_calibration(raw: Floats, sample: Sample, *, one_of_many: bool) -> Calibration:
    """Maximum likelihood over increasing maps that cross zero at the threshold of least error.

    A free fit moves that threshold, and gives up error for likelihood. For ``one_of_many``
    classes the scores are log-probabilities, so that their softmax normalises them.
    """
    order = raw.argsort()
    raw, is_positive, weights = raw[order], sample.positive[order], sample.weights[order]
    positive, negative = weights * is_positive, weights * ~is_positive
    threshold = float(best_thresholds(raw[None], positive - negative)[0][0])
    knots = _knots(raw, positive, negative, threshold)

    # Half a row of each class, spread over the other, keeps separable data from certainty.
    n_positive = np.count_nonzero(is_positive)
    odds = positive.sum() / negative.sum()
    positive, negative = (
        positive + negative * odds * 0.5 / (n_positive + 1),
        negative + positive / odds * 0.5 / (len(raw) - n_positive + 1),
    )

    # The fit needs only the totals of narrow bins, none of which spans a knot.
    levels = np.linspace(0, 1, _N_BINS, endpoint=False)
    edges = np.concatenate([knots, *(_quantiles(raw, w, levels) for w in (positive, negative))])
    starts = np.unique(np.append(raw.searchsorted(edges), 0))
    starts = starts[starts < len(raw)]
    middles = raw[(starts + np.append(starts[1:], len(raw))) // 2]
    unit = min(positive.sum(), negative.sum())
    positive, negative = (np.add.reduceat(w, starts) / unit for w in (positive, negative))

    def design(x: Floats) -> Floats:
        """A column for the rise of each segment; then one for the level, unless that is pinned."""
        ramps = (np.clip(x[:, None], knots[:-1], knots[1:]) - knots[:-1]) / np.diff(knots)
        if np.isfinite(threshold):
            return ramps - (knots[1:] <= threshold)
        return np.column_stack([ramps, np.ones(len(x))])

    basis = design(middles)
    tails = Calibration(tuple(knots), (0.0,) * len(knots))(middles)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logits = basis @ parameters + tails
        value = -positive @ log_expit(logits) - negative @ log_expit(-logits)
        return value, (negative * expit(logits) - positive * expit(-logits)) @ basis

    n_rises = len(knots) - 1
    start = np.append(np.full(n_rises, 0.5), np.log(odds))[: basis.shape[1]]
    bounds = ([(_LEAST_RISE, 30.0)] * n_rises + [(-200.0, 200.0)])[: basis.shape[1]]
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    logits = design(knots) @ fitted
    scores = log_expit(logits) if one_of_many else logits
    # Far out, log-probabilities round to the same number.
    scores = scores + 1e-9 * np.arange(len(scores)) * one_of_many
    return Calibration(tuple(knots.tolist()), tuple(scores.tolist()))
