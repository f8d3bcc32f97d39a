"""Category effects: a constant or a curve for each category, shrunk as in a mixed model.

An effect is a value for each of its cells. A cell is a category, perhaps together with a category
of a second column, and perhaps with a knot of a numeric feature. Between knots the effect is a
straight line. Its values follow from sums of derivatives, which any batch of rows can add to.
"""

import math
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from ..._glm.rows import Rows
from ..._kernels.losses import GRADIENTS, HESSIANS
from ..._kernels.totals import COUPLING, GRADIENT, HESSIAN, fit_curves, sum_by_cell
from ..._model.features import Column
from ..._model.size import NAMES_PER_INSTRUCTION
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.target_encoding import N_FOLDS
from ..._training.sums import read_features
from ..._utils.floats import TINY
from ..._utils.typing import Floats, Floats32, Indices, Mask
from .limits import Cost

# One fold of the rows chooses the ridge and the knots.
HELD_OUT_SHARE = 1 / N_FOLDS
# The ridges that are tried, in Hessians of an average row.
_RIDGES = np.geomspace(1e-4, 1e4, 17)
# The ridge is on a curve's mean square, plus this share of that of its slope across the knots.
_ROUGHNESS = 0.1
# Values that differ by less are the same in float32 scores.
_LEAST_PRECISION = 1e-7


def n_slots(column: Column) -> int:
    """Return the number of a column's slots: one for unseen cells, each category, and missing."""
    return len(column.categories or ()) + 2


class Grid(NamedTuple):
    """The cells of an effect: a ``column``, any ``partner`` column, and any feature's ``knots``."""

    column: int
    partner: int | None = None
    feature: int | None = None
    knots: tuple[float, ...] = (0.0,)

    @property
    def is_main(self) -> bool:
        """Whether the cells are only the column's categories."""
        return self.partner is None and self.feature is None

    def shape(self, columns: tuple[Column, ...]) -> tuple[int, int, int]:
        """Return the numbers of the column's slots, of the partner's, and of knots."""
        n_levels = 1 if self.partner is None else n_slots(columns[self.partner])
        return n_slots(columns[self.column]), n_levels, len(self.knots)

    def cost(self, columns: tuple[Column, ...], n_outputs: int) -> Cost:
        """Return the most that the effect's terms may take."""
        n_categories, n_levels, n_knots = self.shape(columns)
        n_factors = sum(part is not None for part in (self.column, self.partner, self.feature))
        n_terms = n_outputs * n_levels * n_knots
        return Cost(n_terms * (n_factors + n_categories // NAMES_PER_INSTRUCTION), n_terms)


class Places(NamedTuple):
    """Each row's cell on a grid of some ``shape``, and its share of the way to the next knot."""

    shape: tuple[int, int, int]
    cells: Indices
    shares: Floats32

    def read(self, values: Floats) -> Floats32:
        """Return the effect on each output and row, given the values by output and cell."""
        flat = values.reshape(len(values), -1).astype(np.float32)
        lower = flat.take(self.cells, axis=1)
        if self.shape[2] == 1:
            return lower
        return lower + np.diff(flat).take(self.cells, axis=1) * self.shares

    def sums(self, gradients: Floats32, hessians: Floats32, is_held_out: Mask) -> Floats:
        """Return `sum_by_cell` by training or held-out part, output, slot, level and knot."""
        n_cells = math.prod(self.shape)
        sums = np.zeros((len(gradients), 2 * n_cells + 1, 3))
        cells = is_held_out * n_cells
        cells += self.cells
        for of_output in zip(gradients, hessians, sums, strict=True):
            sum_by_cell(cells, self.shares, *of_output)
        by_part = sums[:, :-1].reshape(len(sums), 2, *self.shape, 3).swapaxes(0, 1)
        # Categories that the model does not know can have no effect.
        by_part[:, :, 0] = 0
        return by_part


class Locator:
    """Finds some rows' places on grids, and reads each column only once for that."""

    def __init__(self, problem: Problem, rows: Indices) -> None:
        self.columns = problem.table.columns
        self._problem = problem
        self._rows = rows
        self._slots = dict[int, Indices]()
        self._values = dict[int, Floats32]()
        self._positions: dict[tuple[int, tuple[float, ...]], tuple[Any, Floats32]] = {}
        self._no_shares = np.zeros(len(rows), np.float32)

    def slots(self, column: int) -> Indices:
        """Return each row's slot in a categorical column."""
        if column not in self._slots:
            codes = self._problem.table.cells(self._rows, np.array([column]))[:, 0]
            self._slots[column] = np.fmin(codes + 1, n_slots(self.columns[column]) - 1).astype(int)
        return self._slots[column]

    def values(self, feature: int) -> Floats32:
        """Return each row's value of a feature."""
        if feature not in self._values:
            self._values[feature] = read_features(self._problem, [feature], self._rows)[0]
        return self._values[feature]

    def _position(self, feature: int, knots: tuple[float, ...]) -> tuple[Any, Floats32]:
        """Return the knot before each row's value, and the share of the way to the next."""
        if (feature, knots) not in self._positions:
            position = np.interp(self.values(feature), knots, np.arange(len(knots)))
            lower = np.minimum(position, len(knots) - 2).astype(np.uint8)
            self._positions[feature, knots] = lower, (position - lower).astype(np.float32)
        return self._positions[feature, knots]

    def places(self, grid: Grid) -> Places:
        """Return each row's place on a grid."""
        shape = grid.shape(self.columns)
        cells = self.slots(grid.column)
        shares = self._no_shares
        if grid.partner is not None:
            cells = cells * shape[1] + self.slots(grid.partner)
        if grid.feature is not None:
            lower, shares = self._position(grid.feature, grid.knots)
            cells = cells * shape[2] + lower
        return Places(shape, cells, shares)


def derivatives(rows: Rows, scores: Floats32) -> tuple[Floats32, Floats32]:
    """Return the weighted gradients and Hessians by which all outputs can step at once."""
    by_row = rows.loss.evaluate(rows.y, scores, rows.weights)[1]
    # Under softmax, what one class gains the others lose.
    return by_row[GRADIENTS], by_row[HESSIANS] * np.float32(len(scores) / max(len(scores) - 1, 1))


def times_hessian(sums: Floats, values: Floats) -> Floats:
    """Return the Hessian in some sums times some values. It is tridiagonal along the knots."""
    product = sums[..., HESSIAN] * values
    coupling = sums[..., :-1, COUPLING]
    product[..., :-1] += coupling * values[..., 1:]
    product[..., 1:] += coupling * values[..., :-1]
    return product


def loss_change(sums: Floats, values: Floats) -> float:
    """Return how much adding the values changes the loss, by the quadratic model in some sums."""
    return float(np.vdot(sums[..., GRADIENT] + times_hessian(sums, values) / 2, values))


@cache
def prior(n_knots: int) -> Floats:
    """Return the Hessian of a unit ridge on one curve, in the form of sums."""
    sums = np.zeros((n_knots, 3))
    sums[:-1, COUPLING] = -_ROUGHNESS * (n_knots - 1)
    sums[:, HESSIAN] = 1 / n_knots - sums[:, COUPLING] - np.roll(sums[:, COUPLING], 1)
    sums.flags.writeable = False
    return sums


def _by_curve(sums: Floats) -> Floats:
    return np.ascontiguousarray(sums).reshape(-1, *sums.shape[-2:])


def best_values(sums: Floats, ridge: float) -> Floats:
    """Return the values that minimise `loss_change` plus a ridge."""
    curves = _by_curve(sums)
    n_knots = sums.shape[-2]
    values = np.empty(curves.shape[:-1])
    fit_curves(curves, prior(n_knots), float(ridge), curves, values, np.empty(n_knots))
    return values.reshape(sums.shape[:-1])


def best_ridge(sums: Floats, row_hessian: float) -> tuple[float, float]:
    """Return the ridge whose fit to the training part gains most when held out, and that gain."""
    training, held_out = map(_by_curve, sums)
    n_knots = sums.shape[-2]
    chosen = np.inf
    best_gain = -np.inf
    scratch = np.empty(training.shape[:-1]), np.empty(n_knots)
    for ridge in (_RIDGES[::-1] * (row_hessian + TINY)).tolist():
        gain = -fit_curves(training, prior(n_knots), ridge, held_out, *scratch)
        # The gain has one peak, but for noise near zero.
        if best_gain > 0 and gain < best_gain / 2:
            break
        if gain > best_gain:
            chosen, best_gain = ridge, gain
    return chosen, best_gain


class GridEffect(NamedTuple):
    """The ``values`` of a grid's cells by output, and the ``ridge`` on them.

    A main effect may stand for what other terms say of its column, so as to shrink all of it. The
    model then gains only the difference from those ``replaced`` values. The ``precision`` is half
    the standard error of a typical row's value, so rounding to it adds little error.
    """

    grid: Grid
    ridge: float
    values: Floats
    replaced: Floats | float = 0.0
    precision: float = _LEAST_PRECISION

    @property
    def added(self) -> Floats:
        """What the effect adds to the model."""
        return self.values - self.replaced

    def without(self, sums: Floats) -> Floats:
        """Return the sums that the rows would have without the effect, given those with it."""
        result = sums.copy()
        result[..., GRADIENT] -= times_hessian(sums, self.values)
        return result

    def gain_from_refit(self, without: Floats, dispersion: float) -> float:
        """Return the log-likelihood that the best values would gain on new rows, from both parts.

        The present values may have seen the held-out part, which therefore cannot judge between the
        two. But if the ridge is right, any values lose their squared distance from the best. The
        held-out part only checks that: having seen it is worth a fraction of a unit a cell.
        """
        training, held_out = without
        whole = training + held_out
        change = best_values(whole, self.ridge) - self.values
        lead = loss_change(held_out, best_values(training, self.ridge))
        lead -= loss_change(held_out, self.values)
        n_cells = np.count_nonzero(whole[..., HESSIAN])
        if lead > dispersion * HELD_OUT_SHARE / (1 - HELD_OUT_SHARE) * n_cells:
            return 0.0
        return float(np.vdot(times_hessian(whole, change), change)) / (2 * dispersion)

    def refitted(self, sums: Floats, max_step: float, dispersion: float) -> Self:
        """Return the effect after a step of Newton's method, from the sums of rows that have it."""
        step = best_values(self.without(sums), self.ridge) - self.values
        hessians = sums[..., HESSIAN]
        ridges = self.ridge * prior(sums.shape[-2])[:, HESSIAN]
        n_parameters = (hessians / (hessians + ridges)).sum()
        error = math.sqrt(dispersion * n_parameters / (hessians.sum() + TINY))
        values = self.values + step.clip(-max_step, max_step)
        return self._replace(values=values, precision=max(error / 2, _LEAST_PRECISION))
