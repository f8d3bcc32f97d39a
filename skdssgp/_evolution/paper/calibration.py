"""Calibration: fitting a monotone, piecewise linear map from a raw output to a logit."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ..._model.model import Calibration
from ..._training.preprocessing.problem import Sample
from ..._utils.decimals import shortest_between, significant
from ..._utils.typing import Floats
from .selection import best_threshold

# The quantiles of each class's outputs at which the map has knots.
_QUANTILES = (0.005, 0.15, 0.5, 0.85, 0.995)
# The least rise of the logit between two knots, which keeps the map strictly increasing.
_LEAST_RISE = 1e-3
# Validation rows may shrink the logits by this factor at most, so that their order is kept.
_LEAST_SLOPE = 0.01
# The bins of each class's outputs, on whose totals the map is fitted.
_N_BINS = 200
# Keeps the slope and the shift finite where the held-out rows leave no doubt.
_RIDGE = 0.1


def _quantiles(ascending: Floats, weights: Floats, levels: Floats | tuple[float, ...]) -> Floats:
    """Return weighted quantiles of sorted values."""
    cumulative = weights.cumsum()
    return ascending[cumulative.searchsorted(np.multiply(levels, cumulative[-1]))]


def _knots(raw: Floats, positive: Floats, negative: Floats, threshold: float) -> Floats:
    """Return knots at the threshold and at quantiles of each class, to resolve a rare one too."""
    knots = [_quantiles(raw, weights, _QUANTILES) for weights in (positive, negative)]
    if np.isfinite(threshold):
        # Knots close on both sides let the map be steep there, and nowhere else.
        at = int(raw.searchsorted(threshold))
        reach = max(min(at, len(raw) - at) // 16, 1)
        knots.append(raw[[at - reach, at + reach - 1]])
    # Short decimals are easier to read. Distances are rounded, since the outputs may sit far out.
    origin = threshold if np.isfinite(threshold) else significant(raw[len(raw) // 2], 12)
    distances = [significant(knot - origin, 3) for knot in np.concatenate(knots).tolist()]
    least = 1e-90 + 1e-13 * abs(origin)
    others = {significant(origin + distance, 15) for distance in distances if abs(distance) > least}
    if not others:  # The output is constant, but a map needs two knots.
        others = {origin + abs(origin) + 1}
    return np.array(sorted({origin, *others}))


def fit_calibration(raw: Floats, sample: Sample) -> Calibration:
    """Return the maximum-likelihood increasing map that is zero at the threshold of least error.

    A free fit would move that threshold, and give up error for likelihood.
    """
    order = raw.argsort()
    raw = raw[order]
    is_positive = sample.y[order]
    weights = sample.weights[order]
    positive = weights * is_positive
    negative = weights * ~is_positive

    # Half a row of each class, spread over the other, keeps separable data from certainty.
    n_positive = np.count_nonzero(is_positive)
    odds = positive.sum() / negative.sum()
    positive, negative = (
        positive + negative * odds * 0.5 / (n_positive + 1),
        negative + positive / odds * 0.5 / (len(raw) - n_positive + 1),
    )

    threshold, _ = best_threshold(raw, positive - negative)
    if np.isfinite(threshold):
        at = int(raw.searchsorted(threshold))
        threshold = shortest_between(*raw[at - 1 : at + 1].tolist())
    knots = _knots(raw, positive, negative, threshold)

    # The fit needs only the totals of narrow bins, none of which spans a knot.
    levels = np.linspace(0, 1, _N_BINS, endpoint=False)
    edges = np.concatenate(
        [knots, _quantiles(raw, positive, levels), _quantiles(raw, negative, levels)]
    )
    starts = np.unique(np.append(raw.searchsorted(edges), 0))
    starts = starts[starts < len(raw)]
    middles = raw[(starts + np.append(starts[1:], len(raw))) // 2]
    unit = min(positive.sum(), negative.sum())
    positive = np.add.reduceat(positive, starts) / unit
    negative = np.add.reduceat(negative, starts) / unit

    def design(x: Floats) -> Floats:
        """Return a column for the rise of each segment, and one for the level if that is free."""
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
    start = [0.5] * n_rises
    bounds = [(_LEAST_RISE, 30.0)] * n_rises
    if not np.isfinite(threshold):
        start.append(np.log(odds))
        bounds.append((-200.0, 200.0))
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return Calibration(tuple(knots.tolist()), tuple((design(knots) @ fitted).tolist()))


def tempered(calibration: Calibration, raw: Floats, sample: Sample) -> Calibration:
    """Return the map with its logits shrunk and shifted to suit rows that the program never saw.

    First they are clipped to the odds that so many rows could bear out.
    """
    totals = np.bincount(sample.y, sample.weights, minlength=2) + 1e-300
    counts = np.bincount(sample.y, minlength=2)
    base = np.log(totals[1] / totals[0])
    reach = np.log(len(raw))
    scores = np.clip(calibration.scores, min(base, 0) - reach, max(base, 0) + reach)
    logits = Calibration(calibration.knots, tuple(scores))(raw)
    signs = np.where(sample.y, 1.0, -1.0)
    weights = sample.weights * (counts.min() / totals.min())

    def loss(line: Floats) -> tuple[float, Floats]:
        margins = signs * (line[0] * logits + line[1])
        slopes = -weights * signs * expit(-margins)
        value = _RIDGE * line @ line / 2 - weights @ log_expit(margins)
        return value, np.array([slopes @ logits, slopes.sum()]) + _RIDGE * line

    bounds = [(_LEAST_SLOPE, 1.0), (-200.0, 200.0)]
    slope, shift = minimize(loss, [1.0, 0.0], jac=True, method="L-BFGS-B", bounds=bounds).x
    return _rising(calibration.knots, slope * scores + shift)


def as_log_probability(calibration: Calibration) -> Calibration:
    """Return the map to log-probabilities, whose softmax normalises those of one class each."""
    return _rising(calibration.knots, log_expit(calibration.scores))


def _rising(knots: tuple[float, ...], scores: Floats) -> Calibration:
    """Return the map with scores of four decimals, kept apart where they would be the same."""
    steps = np.arange(len(scores))
    units = np.maximum.accumulate(np.rint(scores * 1e4) - steps) + steps
    # Adding zero turns -0.0 into 0.0.
    return Calibration(knots, tuple((units / 1e4 + 0.0).tolist()))
