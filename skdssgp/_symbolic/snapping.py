"""Simplifying a formula by fixing those of its numbers that are simple within their errors.

A coefficient or an exponent of zero drops its term or factor.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils.typing import Floats
from .algebra import normalised
from .fitting import Fit, FittingRows
from .formula import MAX_DENOMINATOR, MAX_NUMERATOR, Costs, Factor, Formula, free_numbers

_MAX_STEPS = 40
_DENOMINATORS = np.arange(1.0, MAX_DENOMINATOR + 1)
# Under this curvature, rounding hides whether the errors change at all.
_FLAT = 1e-14


class _Snap(NamedTuple):
    """The ``place`` of a number to fix, all ``values`` after that, and the nats that it loses."""

    place: int
    values: Floats
    loss: float


def _covariance(fit: Fit, sample: FittingRows, n_rows: int, loss: float) -> Floats:
    """Return the covariance of a fit's values, with zeros for those that have no gradient."""
    jacobian, _ = fit.linearised(n_rows)
    gram = jacobian @ jacobian.T
    if not (len(gram) and np.isfinite(gram).all()):
        return np.zeros_like(gram)
    norms = np.sqrt(gram.diagonal())
    scales = np.divide(1, norms, np.zeros_like(norms), where=norms > 1e-150)
    curvatures, directions = np.linalg.eigh(gram * np.outer(scales, scales))
    variance = (loss + sample.exact_loss) / sample.worth
    # In a direction that has no effect, the values may move by as much as their own size.
    free = max(float((fit.values * norms) @ (fit.values * norms)), variance / _FLAT)
    variances = np.where(curvatures > _FLAT, variance / np.abs(curvatures), free)
    directions *= scales[:, None]
    return (directions * variances) @ directions.T


def _snaps(
    fit: Fit, spread: Floats, costs: Costs, has_power: bool, banned: set[int]
) -> Iterator[_Snap]:
    """Yield the snaps that shorten the description, the best first, as a linear model sees them.

    Each moves the other values to where they make up for it best.
    """
    owners, values = [*free_numbers(fit.start)], fit.values
    is_exponent = np.array([isinstance(owner, Factor) for owner in owners])
    dropped = [
        costs.of_base(own.base) if isinstance(own, Factor) else costs.of_product(own.factors)
        for own in owners
    ]
    is_open = np.isin(np.arange(len(values)), [*banned], invert=True)
    while is_open.any():
        variances = np.maximum(spread.diagonal(), 1e-300)[:, None]
        numerators = np.rint(values[:, None] * _DENOMINATORS)
        numerators[numerators == 0] = np.sign(values)[(numerators == 0).nonzero()[0]]
        sizes = np.maximum(np.abs(numerators), 1)
        # Even a long fraction is no coincidence if the error is far under the gaps between such.
        savings = np.maximum(
            costs.number - np.log(sizes * _DENOMINATORS),
            -1 - np.log(variances * _DENOMINATORS**4) / 2,
        )
        savings[(sizes > MAX_NUMERATOR) & (_DENOMINATORS > 1) | fit.is_centred[:, None]] = -np.inf
        if not has_power:
            savings[is_exponent, :2] += 1e6
        savings = np.column_stack([costs.number + np.array(dropped), savings])
        if not has_power:
            savings[is_exponent, 0] += 1e6
        options = np.column_stack([np.zeros(len(values)), numerators / _DENOMINATORS])
        losses = (options - values[:, None]) ** 2 / (2 * variances)
        gains = np.where(is_open[:, None], savings - losses, -np.inf)
        k, choice = divmod(int(gains.argmax()), gains.shape[1])
        if not gains[k, choice] > 0:
            return
        slopes = spread[k] / variances[k]
        values = np.where(is_open, values + slopes * (options[k, choice] - values[k]), values)
        values[k], is_open[k] = options[k, choice], False
        spread = spread - np.outer(slopes, spread[k])
        yield _Snap(k, values, losses[k, choice])


def snapped(
    formula: Formula, sample: FittingRows, n_rows: int, has_power: bool, caution: float = 1.0
) -> Fit:
    """Return the fit to the first rows of a formula in which no more numbers are worth fixing.

    A ``caution`` over 1 counts the rows as that many times fewer, which leaves a shorter formula.
    """
    fit, costs, banned = Fit(sample, formula), sample.costs(n_rows), set[int]()
    loss, is_normal = fit.improve(n_rows, _MAX_STEPS), False
    while np.isfinite(loss) and len(banned) < 3:
        spread = _covariance(fit, sample, n_rows, loss) * caution
        snaps = [*_snaps(fit, spread, costs, has_power, banned)]
        if not snaps:
            break
        # The linear model may be wrong, so a refit must confirm it. Else half the snaps are tried.
        while snaps:
            fixed = {snap.place for snap in snaps}
            trial = Fit(sample, normalised(fit.formula(snaps[-1].values, fixed)))
            new = trial.improve(n_rows, _MAX_STEPS // 2)
            rise = (sample.misfit(new, n_rows) - sample.misfit(loss, n_rows)) / caution
            if rise < sum(snap.loss for snap in snaps) + costs.number:
                fit, loss, banned, is_normal = trial, new, set(), True
                break
            banned |= fixed if len(snaps) == 1 else set()
            snaps = snaps[: len(snaps) // 2]
    return fit if is_normal else Fit(sample, normalised(fit.formula()))
