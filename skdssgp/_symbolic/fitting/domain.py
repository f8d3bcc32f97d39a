"""Whether a formula stays sane between its rows: no poles, wild swings or aliased waves."""

import math
from functools import cached_property

import numpy as np

from ..._utils.typing import Floats, Indices
from ..formulas.algebra import COS, SIN
from ..formulas.formula import Call, Formula, Term, all_factors, free, from_base, n_free
from .least_squares import Fit, FittingRows
from .uncertainty import is_usable, left_out_residuals, whitening

_PROBES_PER_ROW = 4
_MIN_PROBES = 512
_MAX_PROBES = 8192
# A formula with a pole among its rows may leave at most this share of the variance.
_MAX_LOSS_WITH_POLE = 0.02


def _jittered(x: Floats, draws: Indices, reach: Floats) -> Floats:
    """Return the cells of some rows, moved in rank by a share of the gap between two others.

    For each new cell, ``draws`` has the row that it starts from, and those two others.
    """
    sources, firsts, seconds = draws
    distinct, places, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(distinct) <= 2:
        return x[sources]
    levels = (counts.cumsum() - counts / 2) / len(x)
    ranks = levels[places]
    moved = ranks[sources] + reach * (ranks[firsts] - ranks[seconds])
    reflected = 1 - np.abs(1 - np.abs(moved))
    # The next row may lie beyond a lone extreme, by about the gap that leads up to that.
    low, high = distinct[0], distinct[-1]
    if counts[0] == 1:
        low -= (distinct[1] - low) / 2
    if counts[-1] == 1:
        high += (high - distinct[-2]) / 2
    if distinct[0] >= 0:
        low = max(low, distinct[0] / 2)
    return np.interp(reflected, [0, *levels, 1], [low, *distinct, high])


def probes(inputs: Floats) -> Floats:
    """Return rows such as may come next: near the given ones, and with the same correlations."""
    n_inputs, n_rows = inputs.shape
    rng = np.random.default_rng(0)
    size = min(max(_PROBES_PER_ROW * n_rows, _MIN_PROBES), _MAX_PROBES)
    draws = rng.integers(n_rows, size=(3, size))
    # Scott's bandwidth. Each probe has a share of it, so that few rows do not make a lattice.
    reach = n_rows ** (-1 / (n_inputs + 4)) * rng.random(size)
    return np.reshape([_jittered(x, draws, reach) for x in inputs], (n_inputs, size))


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
        n_probes = inputs.shape[1]
        return self._sample.packed(inputs, y=np.zeros(n_probes), weights=np.ones(n_probes))

    def linearised(self, formula: Formula) -> tuple[Floats, Floats]:
        """Return a formula's Jacobian on the probes, without weights, and its values there."""
        return Fit(self._sample, formula).linearised_at(self._columns)

    def _leverage(self, formula: Formula) -> float:
        """Return the mean variance of a fitted formula on the probes, over that of the errors.

        It is about its numbers over its rows, and far more if it has a pole between two rows, or
        swings freely where no row holds it.
        """
        if not formula:
            return 0.0
        sample = self._sample
        freed = tuple(Term(free(coefficient.value), factors) for coefficient, factors in formula)
        jacobian, _ = Fit(sample, freed).linearised()
        at_probes, values = self.linearised(freed)
        if not (is_usable(jacobian) and is_usable(at_probes)):
            return math.inf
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
                _, values = self.linearised(from_base(base))
                if values.min() < 0 < values.max():
                    return True
        return False

    def _pole_inflation(self, formula: Formula) -> float:
        """Return by what factor the loss grows if each row is left out of its own prediction.

        Few probes come near a pole, so its leverage may not show that it rests on one row. And
        beside a pole the error is unbounded, which only the evidence for a law makes up for.
        """
        sample = self._sample
        _, residuals = Fit(sample, formula).linearised()
        loss = sample.noise.variance(residuals) + sample.exact_loss
        if not loss < _MAX_LOSS_WITH_POLE * sample.variance:
            return math.inf
        left_out = sample.noise.variance(left_out_residuals(sample, formula))
        return (left_out + sample.exact_loss) / loss

    def cost(self, formula: Formula) -> float:
        """Return the nats by which a formula makes new rows costlier to describe than is usual."""
        sample = self._sample
        inflation = 1 + self._leverage(formula)
        if self._has_pole(formula):
            inflation = max(inflation, self._pole_inflation(formula))
        usual = 1 + (n_free(formula) + 1) / sample.n_rows
        return sample.n_rows * sample.row_worth / 2 * max(math.log(inflation / usual), 0.0)
