"""Simplifying a formula by fixing those of its numbers that are simple within their errors.

A coefficient or an exponent of zero drops its term or factor.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats
from ..formulas.algebra import normalised
from ..formulas.formula import (
    EXACT_COST,
    MAX_DENOMINATOR,
    MAX_NUMERATOR,
    POWER_COST,
    Costs,
    Factor,
    Formula,
    free_numbers,
)
from .least_squares import Fit, FittingRows

_MAX_STEPS, _SMALL_MOVE = 40, 0.1
# The saving that outweighs any loss.
_FORCED = 1e9
# Under this curvature, rounding hides whether the errors change at all.
_FLAT = 1e-14


class _Snap(NamedTuple):
    """The ``place`` of a number to fix, all ``values`` after that, and the nats that it loses."""

    place: int
    values: Floats
    loss: float


def _covariance(fit: Fit, sample: FittingRows, n_rows: int) -> Floats:
    """Return the covariance of a fit's values, with zeros for those that have no gradient."""
    jacobian, residuals = fit.linearised(n_rows)
    gram = jacobian @ jacobian.T
    if not (len(gram) and np.isfinite(gram).all()):
        return np.zeros_like(gram)
    norms = np.sqrt(gram.diagonal())
    scales = np.divide(1, norms, np.zeros_like(norms), where=norms > 1e-150)
    curvatures, directions = np.linalg.eigh(gram * np.outer(scales, scales))
    variance = (sample.noise.variance(residuals) + sample.exact_loss) / sample.worth
    variance *= len(residuals) / max(len(residuals) - len(gram), 1)
    # In a direction that has no effect, the values may move by as much as their own size.
    free = max(float((fit.values * norms) @ (fit.values * norms)), variance / _FLAT)
    variances = np.where(curvatures > _FLAT, variance / np.abs(curvatures), free)
    directions *= scales[:, None]
    return (directions * variances) @ directions.T


def _snaps(
    fit: Fit, spread: Floats, costs: Costs, has_power: bool, reach: float
) -> Iterator[_Snap]:
    """Yield the snaps that shorten the description, the best first, as a linear model sees them.

    Each moves the other values to where they make up for it best. It moves an exponent by less than
    ``reach``, and a coefficient by less than that share.
    """
    owners = [*free_numbers(fit.start)]
    values = fit.values
    is_exponent = np.array([isinstance(owner, Factor) for owner in owners], bool)
    dropped = [
        costs.of_base(own.base) + POWER_COST
        if isinstance(own, Factor)
        else costs.of_product(own.factors)
        for own in owners
    ]
    # The options of each value are 0, and the nearest fraction of each denominator that is not 0.
    denominators = np.arange(1.0, MAX_DENOMINATOR + 1)
    savings = np.zeros((len(values), 1 + MAX_DENOMINATOR))
    savings[:, 0] = np.add(dropped, costs.number)
    savings[fit.is_centred, 1:] = -np.inf
    if not has_power:
        savings[is_exponent, :3] += _FORCED
    reaches = reach * np.where(is_exponent, 1.0, np.abs(values) + 1e-300)[:, None]
    rarities = np.where(is_exponent, 0.0, EXACT_COST)[:, None]
    is_open = np.ones(len(values), bool)
    options = np.zeros_like(savings)
    waiting = list[_Snap]()
    balance = 0.0
    while is_open.any():
        variances = np.maximum(spread.diagonal(), 1e-300)[:, None]
        numerators = np.maximum(np.rint(np.abs(values)[:, None] * denominators), 1)
        options[:, 1:] = np.copysign(numerators / denominators, values[:, None])
        moves = options - values[:, None]
        losses = moves**2 / (2 * variances)
        gains = savings - losses
        # Even a long fraction is no coincidence if the error is far under the gaps between such.
        gains[:, 1:] += np.maximum(
            costs.number - np.log(numerators * denominators**2) - rarities,
            -1 - np.log(variances * denominators**6) / 2,
        )
        gains[:, 1] += POWER_COST * is_exponent * (numerators[:, 0] == 1)
        is_long = numerators > MAX_NUMERATOR
        is_long[is_exponent, 0] = False
        gains[:, 1:][is_long] = -np.inf
        gains[~is_open[:, None] | (np.abs(moves) > reaches)] = -np.inf
        k, choice = divmod(int(gains.argmax()), gains.shape[1])
        # A snap that costs a little may make the next ones pay, so it waits for them.
        if not (balance := balance + gains[k, choice]) > -costs.number / 2:
            return
        slopes = spread[k] / variances[k]
        values = np.where(is_open, values + slopes * moves[k, choice], values)
        values[k] = options[k, choice]
        is_open[k] = False
        spread = spread - np.outer(slopes, spread[k])
        waiting.append(_Snap(k, values, losses[k, choice]))
        if balance > 0:
            yield from waiting
            waiting = []
            balance = 0.0


def _batches(fit: Fit, spread: Floats, costs: Costs, has_power: bool) -> Iterator[list[_Snap]]:
    """Yield snaps to try together: all of them, only the small ones, and then ever fewer."""
    if not (every := [*_snaps(fit, spread, costs, has_power, np.inf)]):
        return
    yield every
    small = [*_snaps(fit, spread, costs, has_power, _SMALL_MOVE)]
    batches = every, small, every[: len(every) // 2], small[: len(small) // 2], every[:1], small[:1]
    distinct = {frozenset((s.place, s.values[s.place]) for s in own): own for own in batches if own}
    yield from [*distinct.values()][1:]


def snapped(
    formula: Formula, sample: FittingRows, n_rows: int, has_power: bool, caution: float = 1.0
) -> Fit:
    """Return the fit to the first rows of a formula in which no more numbers are worth fixing.

    A ``caution`` over 1 counts the rows as that many times fewer, which leaves a shorter formula.
    Without ``has_power``, an exponent must become a multiple of a half.
    """
    (fit := Fit(sample, formula)).improve(n_rows, _MAX_STEPS)
    fit = Fit(sample, normalised(fit.formula()))
    loss = fit.improve(n_rows, 1)
    while np.isfinite(loss):
        costs = sample.costs(n_rows, loss)
        spread = _covariance(fit, sample, n_rows) * caution
        # The linear model may be wrong, so a refit must confirm what it promises.
        for snaps in _batches(fit, spread, costs, has_power):
            fixed = {snap.place for snap in snaps}
            trial = Fit(sample, normalised(fit.formula(snaps[-1].values, fixed)))
            new = trial.improve(n_rows, _MAX_STEPS // 2)
            rise = (sample.misfit(new, n_rows) - sample.misfit(loss, n_rows)) / caution
            # The normal form may free a number again, such as a phase beyond a quarter turn.
            has_fewer = len(trial.values) < len(fit.values)
            if has_fewer and rise < sum(snap.loss for snap in snaps) + costs.number:
                fit = trial
                loss = new
                break
        else:
            break
    return fit
