"""Choosing category effects on rows in memory: backfitting, judged on a held-out fifth."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from ..._model.features import Column
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem
from ..._utils.typing import Floats, Floats32, Mask
from ..params import PRICE
from .effects import (
    HELD_OUT_SHARE,
    Grid,
    GridEffect,
    Places,
    best_ridge,
    best_values,
    derivatives,
    n_slots,
)
from .limits import Cost, Limits
from .sample import ScoredSample
from .tables import table_term

# Ordinary terms can tell this many categories apart well enough.
_FEW_CATEGORIES = 8
# The most categories of a partner, each of which takes terms of its own.
_MAX_LEVELS = 16
# The most columns whose effects may vary with another column.
_MAX_COLUMNS = 8
# The most numeric features, and the most categorical columns, that they may vary with.
_MAX_PARTNERS = 16
# The numbers of knots that are tried for a curve.
_N_KNOTS = 2, 3, 5, 9, 17, 33, 65
# The knots on which candidates are screened.
_SCREENING_KNOTS = 9
# The most sweeps of backfitting.
_MAX_SWEEPS = 3
# The most new effects that are fitted in one sweep.
_N_TRIED = 6


def has_many_categories(column: Column) -> bool:
    return len(column.categories or ()) > _FEW_CATEGORIES


def is_allowed(grid: Grid, problem: Problem, limits: Limits) -> bool:
    """Return whether the constraints allow a grid's terms, whatever their values."""
    # Along an order of categories, tables of free values keep to no shape.
    if {grid.column, grid.partner} & limits.constraints.shapes.keys():
        return False
    table = np.resize([0.0, 1.0, -1.0], n_slots(problem.table.columns[grid.column]))
    term = table_term(grid, problem, table, level=0, knot=1, weights=np.zeros(1))
    # Of a main effect, the rare categories can be left out. A curve has too many conditions.
    return limits.allows(term) and (grid.is_main or limits.constraints.min_support == 1)


class EffectSearch:
    """Adds ``effects`` to a sample's ``scores``, fitted on the rows that are not held out.

    An effect is known by its grid without knots. ``cuts`` has the thresholds of the numeric
    features, from the most important down.
    """

    def __init__(
        self, sample: ScoredSample, is_held_out: Mask, cuts: Mapping[int, Floats], limits: Limits
    ) -> None:
        self._problem, self._rows, _, self._locator = sample
        self._is_held_out = is_held_out
        self._cuts = cuts
        self.limits = limits
        self.held_out = sample.rows.with_weights(sample.rows.weights * is_held_out)
        self.effects: dict[Grid, GridEffect] = {}
        self._set_scores(sample.scores)

    def _set_scores(self, scores: Floats32) -> None:
        self.scores = scores
        self._losses = self._rows.losses(scores)
        self._gradients, self._hessians = derivatives(self._rows, scores)
        self._row_hessian = float(self._hessians.mean())
        self._dispersion = self._rows.dispersion(scores)

    def run(self, columns: Sequence[int], replaced: Mapping[int, Floats], stop: StopToken) -> None:
        """Try a main effect for each column that has ``replaced`` values, and then crossed ones.

        ``columns`` are all the categorical ones, from the most important down.
        """
        for column, values in replaced.items():
            self._try(Grid(column), values)
        sizes = {k: len(self._locator.columns[k].categories or ()) for k in columns}
        crossed = list(replaced)[:_MAX_COLUMNS]
        features = list(self._cuts)[:_MAX_PARTNERS]
        partners = [k for k in columns if sizes[k] <= _MAX_LEVELS][:_MAX_PARTNERS]
        grids = [Grid(k, feature=feature) for k, feature in product(crossed, features)]
        # Of two categorical columns, the one with fewer categories is the partner.
        pairs = product(crossed, partners)
        grids += [Grid(k, partner=p) for k, p in pairs if (sizes[p], p) < (sizes[k], k)]
        for _ in range(_MAX_SWEEPS):
            before = len(self.effects), len(grids)
            for grid in self._most_promising(grids):
                if stop.expired:
                    return
                self._try(grid)
                # Where a pair of categories shows promise, its effect may vary too.
                if grid.feature is None:
                    varying = (grid._replace(feature=feature) for feature in features)
                    grids = list(dict.fromkeys([*grids, *varying]))
            if (len(self.effects), len(grids)) == before:
                return
            for grid in list(self.effects):
                self._try(grid)

    def _with_knots(self, grid: Grid, n_knots: int) -> Grid:
        """Return the grid with up to so many knots: the ends of its feature, and cuts between."""
        if grid.feature is None:
            return grid
        cuts = self._cuts[grid.feature]
        values = self._locator.values(grid.feature)
        inner = np.unique(cuts[np.arange(1, n_knots - 1) * len(cuts) // (n_knots - 1)])
        low = float(values.min())
        high = float(values.max())
        as_read = inner.astype(np.float32)
        inner = inner[(low < as_read) & (as_read < high)]
        return grid._replace(knots=(low, *inner.tolist(), high if high > low else abs(low) + 1))

    def _cost(self, grid: Grid) -> Cost:
        return grid.cost(self._locator.columns, len(self.scores))

    def _price(self, grid: Grid) -> float:
        """Return the held-out loss that a grid's instructions must save."""
        per_instruction = PRICE * self._dispersion * HELD_OUT_SHARE
        return per_instruction * self._cost(grid).n_instructions

    def _most_promising(self, grids: Sequence[Grid]) -> list[Grid]:
        """Return the new grids that gain most as steps between a few knots, which is quick."""
        gains = {}
        for grid in grids:
            is_new = grid not in self.effects and self.limits.has_room(self._cost(grid))
            if is_new and is_allowed(grid, self._problem, self.limits):
                coarse = self._with_knots(grid, _SCREENING_KNOTS)
                shape, cells, shares = self._locator.places(coarse)
                steps = Places((shape[0], shape[1] * shape[2], 1), cells, np.zeros_like(shares))
                sums = steps.sums(self._gradients, self._hessians, self._is_held_out)
                gains[grid] = best_ridge(sums, self._row_hessian)[1] - self._price(grid)
        best = sorted(gains, key=gains.__getitem__, reverse=True)
        return [grid for grid in best if gains[grid] > self._dispersion][:_N_TRIED]

    def _best_fit(self, key: Grid, gradients: Floats32, limits: Limits) -> GridEffect | None:
        """Return the effect with the knots that gain most for their price, if any has room."""
        best = None
        best_profit = -np.inf
        for grid in dict.fromkeys(self._with_knots(key, n_knots) for n_knots in _N_KNOTS):
            if limits.has_room(self._cost(grid)):
                sums = self._locator.places(grid).sums(gradients, self._hessians, self._is_held_out)
                ridge, gain = best_ridge(sums, self._row_hessian)
                profit = gain - self._price(grid)
                if profit > best_profit:
                    best = GridEffect(grid, ridge, best_values(sums[0], ridge))
                    best_profit = profit
        return best

    def _try(self, key: Grid, replaced: Floats | None = None) -> None:
        """Fit an effect anew with its best knots and ridge, and keep it if it is clearly better."""
        if not is_allowed(key, self._problem, self.limits):
            return
        old = self.effects.get(key)
        limits = self.limits
        paid = 0.0
        # The part of the scores that the effect takes over.
        taken = np.zeros_like(self.scores)
        if old:
            taken = self._locator.places(old.grid).read(old.values)
            limits = limits.plus(self._cost(old.grid))
            paid = self._price(old.grid)
        elif replaced is not None:
            taken = self._locator.places(key).read(replaced)
        best = self._best_fit(key, self._gradients - self._hessians * taken, limits)
        if not best:
            return
        scores = self.scores - taken + self._locator.places(best.grid).read(best.values)
        gains = self._losses - self._rows.losses(scores)
        # Of the many effects that are tried, some would pass a weaker test by luck.
        doubt = 0.0 if old else 2 * self.held_out.standard_error(gains)
        if self.held_out.total(gains) > max(doubt, self._price(best.grid) - paid):
            self.effects[key] = best
            self.limits = limits.less(self._cost(best.grid))
            self._set_scores(scores)
