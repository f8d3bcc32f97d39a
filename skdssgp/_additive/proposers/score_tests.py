"""Score tests: how much a gate or a straight line in some values says about a gradient."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..._kernels.bins import N_EDGES, sum_in_bins
from ..._model.arithmetic import run_program
from ..._model.program import Program
from ..._utils.floats import TINY
from ..._utils.statistics import chance_gain
from ..._utils.typing import Floats, Floats32, Indices

# The quantiles at which gates are tried, closer together in the tails.
_LEVELS = expit(np.linspace(-1, 1, 25) * 5)


class GradientSample(NamedTuple):
    """Some rows: their inputs, weights, and gradients that sum to zero and have unit variance."""

    inputs: Mapping[int, Floats32]
    gradients: Floats
    weights: Floats

    @classmethod
    def of(
        cls, inputs: Mapping[int, Floats32], gradients: Any, weights: Floats, rows: Any
    ) -> "GradientSample":
        g = gradients[:, rows] * weights[rows]
        w = weights[rows] / (weights[rows].sum() + TINY)
        g -= g.sum(axis=1, keepdims=True) * w
        return cls({k: x[rows] for k, x in inputs.items()}, g / (np.linalg.norm(g) + TINY), w)

    def linear_gains(self, left: Floats, right: Floats) -> Floats:
        """Return the score statistic of each product of a row of ``left`` and one of ``right``."""
        with np.errstate(all="ignore"):
            mean = (left * self.weights) @ right.T
            square = (left**2 * self.weights) @ right.T**2
            covariances = sum(((left * g) @ right.T) ** 2 for g in self.gradients)
            gains = covariances / (square * (1 + 1e-9) - mean**2)
        return np.where(np.isfinite(gains), gains, 0)

    def gate_gains(self, values: Any) -> Floats:
        """Return for each row of values the statistic of its best gate, among some quantiles."""
        values = np.ascontiguousarray(values, np.float32)
        edges = np.full((len(values), N_EDGES), np.inf, np.float32)
        ranks = (_LEVELS * values.shape[1]).astype(int)
        edges[:, : len(_LEVELS)] = np.sort(values, axis=1)[:, ranks]
        addends = np.vstack([self.weights, self.gradients]).T.copy()
        in_bins = np.zeros((len(values), len(_LEVELS) + 1, addends.shape[1]))
        sum_in_bins(values, edges, addends, in_bins)
        shares, *sums = in_bins.cumsum(axis=1).transpose(2, 0, 1)
        variances = shares * (1 - shares) + 2 / values.shape[1]
        return (np.square(sums).sum(axis=0) / variances).max(axis=1)

    def best_split(self, values: Any, cuts: Floats) -> Indices:
        """Return the two rows on either side of the best threshold; none if ``cuts`` do as well."""
        order = values.argsort()
        ordered = values[order]
        shares = self.weights[order].cumsum()
        squares = np.square(self.gradients[:, order].cumsum(axis=1)).sum(axis=0)
        variances = np.abs(shares * (1 - shares)) + np.finfo(float).eps
        gains = np.where(ordered[1:] > ordered[:-1], (squares / variances)[:-1], 0)
        if not gains.any():
            return order[:0]
        at = int(gains.argmax())
        signs = self.gradients[0, order] > 0
        is_exact = np.flatnonzero(np.diff(signs)).tolist() == [at]
        known = ordered.searchsorted(cuts.astype(ordered.dtype), "right").clip(1, len(gains)) - 1
        # The known cuts are round, so one of more digits must beat them by more than chance.
        is_better = is_exact or gains[at] > gains[known].max() + chance_gain(len(gains))
        return order[at : at + 2] if is_better else order[:0]

    def gains(self, values: Any) -> Floats:
        """Return for each row of values the statistics of its best gate, and of a straight line."""
        values = np.reshape(values, (-1, len(self.weights)))
        lines = self.linear_gains(values.astype(float), np.ones((1, len(self.weights))))[:, 0]
        return np.array([self.gate_gains(values), lines])

    def outputs(self, programs: Sequence[Program]) -> Floats:
        outputs = np.array([run_program(program, self.inputs) for program in programs])
        return np.where(np.isfinite(outputs), outputs, 0)

    def values(self, source: int | Program) -> Any:
        return self.inputs[source] if isinstance(source, int) else self.outputs([source])[0]

    def residual(self, program: Program) -> "GradientSample":
        """Return the rows, less what a straight line in the program explains."""
        (x,) = self.outputs([program])
        x = x - x @ self.weights
        g = self.gradients - np.outer(self.gradients @ x / (x**2 @ self.weights), x * self.weights)
        # The floor keeps what rounding leaves of an exact law from looking like a signal.
        return self._replace(gradients=g / max(np.linalg.norm(g), 1e-3))
