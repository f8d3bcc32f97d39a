"""Simplifying a formula by making those of its numbers exact that are simple within their errors.

A coefficient or an exponent of zero drops its term or factor.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats
from ..formulas.algebra import normalised
from ..formulas.costs import EXACT_COST, MAX_DENOMINATOR, MAX_NUMERATOR, POWER_COST, Costs
from ..formulas.formula import Factor, Formula, Term, free_parts
from .least_squares import TINY, Fit, FittingRows
from .uncertainty import is_usable

_MAX_STEPS = 40
# A snap is small if it moves an exponent by less than this, or a coefficient by this share.
_SMALL_MOVE = 0.1
# This saving outweighs any loss.
_FORCED = 1e9
# Under this curvature, rounding hides whether the errors change at all.
_MIN_CURVATURE = 1e-14
_DENOMINATORS = np.arange(1.0, MAX_DENOMINATOR + 1)


class _Snap(NamedTuple):
    """The ``place`` of a number to make exact, all ``values`` after that, and the nats lost."""

    place: int
    values: Floats
    loss: float


def _covariance(fit: Fit, sample: FittingRows, n_rows: int) -> Floats:
    """Return the covariance of a fit's values, with zeros for those that have no gradient."""
    jacobian, residuals = fit.linearised(n_rows)
    gram = jacobian @ jacobian.T
    if not is_usable(gram):
        return np.zeros_like(gram)
    norms = np.sqrt(gram.diagonal())
    scales = np.divide(1, norms, np.zeros_like(norms), where=norms > 1e-150)
    curvatures, directions = np.linalg.eigh(gram * np.outer(scales, scales))
    variance = (sample.noise.variance(residuals) + sample.exact_loss) / sample.row_worth
    variance *= len(residuals) / max(len(residuals) - len(gram), 1)
    # In a direction that has no effect, the values may move by as much as their own size.
    sizes = fit.values * norms
    flat_variance = max(float(sizes @ sizes), variance / _MIN_CURVATURE)
    variances = np.where(curvatures > _MIN_CURVATURE, variance / np.abs(curvatures), flat_variance)
    directions *= scales[:, None]
    return (directions * variances) @ directions.T


def _dropped_cost(part: Term | Factor, costs: Costs) -> float:
    """Return the cost of what goes with a number if that becomes 0."""
    if isinstance(part, Factor):
        return costs.of_base(part.base) + POWER_COST
    return costs.of_product(part.factors)


def _snaps(
    fit: Fit, covariance: Floats, costs: Costs, has_power: bool, reach: float
) -> Iterator[_Snap]:
    """Yield the snaps that shorten the description, the best first, as a linear model sees them.

    Each moves the other values to where they make up for it best. It moves an exponent by less than
    ``reach``, and a coefficient by less than that share.
    """
    parts = list(free_parts(fit.start))
    values = fit.values
    is_exponent = np.array([isinstance(part, Factor) for part in parts], bool)
    # A value's options are 0 in the first column, and then the nearest fraction of each denominator
    # that is not 0.
    options = np.zeros((len(values), 1 + MAX_DENOMINATOR))
    savings = np.zeros_like(options)
    savings[:, 0] = [_dropped_cost(part, costs) + costs.number for part in parts]
    # A centred coefficient is in other units than the formula's, so no fraction suits it.
    savings[[coefficient for coefficient, _, _ in fit.centres], 1:] = -np.inf
    if not has_power:
        savings[is_exponent, :3] += _FORCED
    reaches = reach * np.where(is_exponent, 1.0, np.abs(values) + TINY)[:, None]
    surcharges = np.where(is_exponent, 0.0, EXACT_COST)[:, None]
    is_free = np.ones(len(values), bool)
    waiting = list[_Snap]()
    balance = 0.0
    while is_free.any():
        variances = np.maximum(covariance.diagonal(), TINY)[:, None]
        numerators = np.maximum(np.rint(np.abs(values)[:, None] * _DENOMINATORS), 1)
        options[:, 1:] = np.copysign(numerators / _DENOMINATORS, values[:, None])
        moves = options - values[:, None]
        losses = moves**2 / (2 * variances)
        gains = savings - losses
        # Even a long fraction is no coincidence if the error is far under the gaps between such.
        gains[:, 1:] += np.maximum(
            costs.number - np.log(numerators * _DENOMINATORS**2) - surcharges,
            -1 - np.log(variances * _DENOMINATORS**6) / 2,
        )
        gains[:, 1] += POWER_COST * is_exponent * (numerators[:, 0] == 1)
        is_too_long = numerators > MAX_NUMERATOR
        is_too_long[is_exponent, 0] = False
        gains[:, 1:][is_too_long] = -np.inf
        gains[~is_free[:, None] | (np.abs(moves) > reaches)] = -np.inf
        k, choice = divmod(int(gains.argmax()), gains.shape[1])
        # A snap that costs a little may make the next ones pay, so it waits for them.
        balance += gains[k, choice]
        if not balance > -costs.number / 2:
            return
        slopes = covariance[k] / variances[k]
        values = np.where(is_free, values + slopes * moves[k, choice], values)
        values[k] = options[k, choice]
        is_free[k] = False
        covariance = covariance - np.outer(slopes, covariance[k])
        waiting.append(_Snap(k, values, losses[k, choice]))
        if balance > 0:
            yield from waiting
            waiting = []
            balance = 0.0


def _batches(fit: Fit, covariance: Floats, costs: Costs, has_power: bool) -> Iterator[list[_Snap]]:
    """Yield snaps to try together: all of them, only the small ones, and then ever fewer."""
    every = list(_snaps(fit, covariance, costs, has_power, reach=np.inf))
    if not every:
        return
    yield every
    small = list(_snaps(fit, covariance, costs, has_power, reach=_SMALL_MOVE))
    batches = every, small, every[: len(every) // 2], small[: len(small) // 2], every[:1], small[:1]
    distinct = {
        frozenset((snap.place, snap.values[snap.place]) for snap in batch): batch
        for batch in batches
        if batch
    }
    yield from list(distinct.values())[1:]


def snapped(
    formula: Formula, sample: FittingRows, n_rows: int, *, has_power: bool, caution: float = 1.0
) -> Fit:
    """Return the fit to the first rows of a formula in which no more numbers are worth snapping.

    A ``caution`` over 1 counts the rows as that many times fewer, which leaves a shorter formula.
    Without ``has_power``, an exponent must become a multiple of a half.
    """
    fit = Fit(sample, formula)
    fit.improve(_MAX_STEPS, n_rows)
    fit = Fit(sample, normalised(fit.formula()))
    loss = fit.improve(max_steps=1, n_rows=n_rows)
    while np.isfinite(loss):
        costs = sample.costs(n_rows, loss)
        covariance = _covariance(fit, sample, n_rows) * caution
        # The linear model may be wrong, so a refit must confirm what it promises.
        for snaps in _batches(fit, covariance, costs, has_power):
            exact = {snap.place for snap in snaps}
            trial = Fit(sample, normalised(fit.formula(snaps[-1].values, exact)))
            trial_loss = trial.improve(_MAX_STEPS // 2, n_rows)
            rise = (sample.misfit(trial_loss, n_rows) - sample.misfit(loss, n_rows)) / caution
            # The normal form may free a number again, such as a phase beyond a quarter turn.
            has_fewer = len(trial.values) < len(fit.values)
            if has_fewer and rise < sum(snap.loss for snap in snaps) + costs.number:
                fit = trial
                loss = trial_loss
                break
        else:
            break
    return fit
