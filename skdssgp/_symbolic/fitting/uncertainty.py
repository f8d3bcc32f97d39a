"""How far the rows pin down a fit: its numbers, and its values between the rows."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._utils.typing import Floats, Indices
from ..formulas.algebra import COS, SIN, of_base
from ..formulas.formula import Call, Formula, Number, Term, all_factors, n_free
from .least_squares import Fit, FittingRows, new_tape

_PROBES_PER_ROW, _LEAST_PROBES, _MOST_PROBES = 4, 512, 8192
# Under this share of the greatest singular value of a Jacobian, a direction is rounding error.
_FLAT = 1e-11
# The least share of what is known about a direction that the other rows are taken to hold.
_LEAST_LEFT = 1e-6
# The most of the variance that a formula with a pole among its rows may leave.
_LOSS_OF_A_LAW = 0.02


def whitening(jacobian: Floats) -> Floats:
    """Return the matrix that makes the rows of a Jacobian orthonormal.

    Its transpose times itself is the covariance of the fitted values, under errors of variance 1.
    """
    norms = np.linalg.norm(jacobian, axis=1)
    norms[norms == 0] = 1.0
    triangle = np.linalg.qr(jacobian.T / norms, mode="r")
    _, singular, directions = np.linalg.svd(triangle)
    singular = np.pad(singular, (0, len(norms) - len(singular)))
    return directions / np.maximum(singular, _FLAT)[:, None] / norms


def standard_errors(sample: FittingRows, formula: Formula) -> Floats:
    """Return those of the `free_numbers` of a formula fitted to rows without logarithms."""
    jacobian, residuals = Fit(sample, formula).linearised(sample.n_rows)
    n_spare = sample.n_rows - len(jacobian)
    if n_spare < 1 or not (len(jacobian) and np.isfinite(jacobian).all()):
        return np.full(len(jacobian), np.inf)
    variance = sample.noise.variance(residuals) * sample.n_rows / n_spare / sample.worth
    return np.linalg.norm(whitening(jacobian), axis=0) * math.sqrt(variance)


def left_out_residuals(sample: FittingRows, formula: Formula, groups: Indices | None) -> Floats:
    """Return each row's residual in a fit without it or its group, to first order."""
    jacobian, residuals = Fit(sample, formula).linearised(sample.n_rows)
    if not (len(jacobian) and np.isfinite(jacobian).all()):
        return residuals
    basis = whitening(jacobian) @ jacobian
    result = residuals / np.maximum(1 - (basis**2).sum(axis=0), _LEAST_LEFT)
    if groups is not None:
        labels, counts = np.unique_counts(groups)
        for group in labels[counts > 1]:
            own = basis[:, rows := groups == group]
            others = (1 + _LEAST_LEFT) * np.eye(len(own)) - own @ own.T
            result[rows] = residuals[rows] + np.linalg.solve(others, own @ residuals[rows]) @ own
    return result


def _moved(x: Floats, sources: Indices, shifts: Sequence[Indices], reach: Floats) -> Floats:
    """Return the cells of some rows, moved in rank by a share of the gap between two others."""
    distinct, places, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(distinct) <= 2:
        return x[sources]
    levels = (counts.cumsum() - counts / 2) / len(x)
    ranks = levels[places]
    moved = ranks[sources] + reach * (ranks[shifts[0]] - ranks[shifts[1]])
    moved = 1 - np.abs(1 - np.abs(moved))
    # The next row may lie beyond a lone extreme, by about the gap that leads up to that.
    low = distinct[0] - (distinct[1] - distinct[0]) * (counts[0] == 1) / 2
    high = distinct[-1] + (distinct[-1] - distinct[-2]) * (counts[-1] == 1) / 2
    if distinct[0] >= 0:
        low = max(low, distinct[0] / 2)
    return np.interp(moved, [0, *levels, 1], [low, *distinct, high])


def probes(inputs: Floats) -> Floats:
    """Return rows such as may come next: near the given ones, and with the same correlations."""
    (n_inputs, n_rows), rng = inputs.shape, np.random.default_rng(0)
    size = min(max(_PROBES_PER_ROW * n_rows, _LEAST_PROBES), _MOST_PROBES)
    sources, *shifts = rng.integers(n_rows, size=(3, size))
    # Scott's bandwidth. Each probe has a share of it, so that few rows do not make a lattice.
    reach = n_rows ** (-1 / (n_inputs + 4)) * rng.random(size)
    return np.reshape([_moved(x, sources, shifts, reach) for x in inputs], (n_inputs, size))


def has_alias(sample: FittingRows, formula: Formula) -> bool:
    """Return whether a wave is so quick that a slower one would fit the rows as well."""
    for base, _ in all_factors(formula):
        if isinstance(base, Call) and base.function in (SIN, COS):
            angles = np.sort(sample.outputs(base.arguments[0]))
            gaps = np.diff(angles)
            if gaps.any() and np.median(gaps[gaps > 0]) > math.pi:
                return True
    return False


class Domain:
    """The region that the rows of a sample come from, as `probes`."""

    def __init__(self, sample: FittingRows) -> None:
        self._sample = sample

    @cached_property
    def _columns(self) -> Floats:
        inputs = probes(self._sample.inputs)
        return self._sample.packed(inputs, np.zeros(inputs.shape[1]), np.ones(inputs.shape[1]))

    def linearised(self, fit: Fit) -> tuple[Floats, Floats]:
        """Return a fit's Jacobian on the probes, without weights, and its values there."""
        return fit.at(self._columns, new_tape(self._columns.shape[1]))

    def leverage(self, formula: Formula) -> float:
        """Return the mean variance of a fitted formula on the probes, over that of the errors.

        It is about its numbers over its rows, and far more if it has a pole between two rows, or
        swings freely where no row holds it.
        """
        sample = self._sample
        fit = Fit(sample, tuple(Term(Number(c.value, True), factors) for c, factors in formula))
        jacobian, _ = fit.linearised(sample.n_rows)
        at_probes, values = self.linearised(fit)
        if not (np.isfinite(jacobian).all() and np.isfinite(at_probes).all()):
            return math.inf
        if not len(jacobian):
            return 0.0
        variances = ((whitening(jacobian) @ at_probes) ** 2).sum(axis=0)
        if np.ptp(sample.weights):
            # A probe is taken to be measured as precisely as the rows of about its value.
            order = np.argsort(sample.y)
            variances *= np.exp(np.interp(values, sample.y[order], np.log(sample.weights[order])))
        return float(np.nan_to_num(variances.mean(), nan=math.inf))

    def _has_pole(self, formula: Formula) -> bool:
        """Return whether a divisor changes its sign within the domain."""
        for base, exponent in all_factors(formula):
            is_positive = isinstance(base, int) and self._sample.inputs[base].min() >= 0
            if exponent.value < 0 and not is_positive:
                _, values = self.linearised(Fit(self._sample, of_base(base)))
                if values.min() < 0 < values.max():
                    return True
        return False

    def _pole_inflation(self, formula: Formula) -> float:
        """Return by what factor the loss grows if each row is left out of its own prediction.

        Few probes come near a pole, so its leverage may not show that it rests on one row. And
        beside a pole the error is unbounded, which only the evidence for a law makes up for.
        """
        sample = self._sample
        _, residuals = Fit(sample, formula).linearised(sample.n_rows)
        loss = sample.noise.variance(residuals) + sample.exact_loss
        if not loss < _LOSS_OF_A_LAW * sample.variance:
            return math.inf
        left_out = sample.noise.variance(left_out_residuals(sample, formula, None))
        return (left_out + sample.exact_loss) / loss

    def cost(self, formula: Formula) -> float:
        """Return the nats by which a formula makes new rows costlier to describe than is usual."""
        sample = self._sample
        inflation = 1 + self.leverage(formula)
        if self._has_pole(formula):
            inflation = max(inflation, self._pole_inflation(formula))
        usual = 1 + (n_free(formula) + 1) / sample.n_rows
        return sample.n_rows * sample.worth / 2 * max(math.log(inflation / usual), 0.0)
