"""Refining a pruned model: category effects, rare flags, and the weights that suit all the rows."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ..._formula.signs import weight_sign
from ..._glm.pruning import Figures
from ..._model.features import CategoryFeature, NumericFeature
from ..._model.model import Link
from ..._training.checking import all_rows
from ..._training.context import FitContext
from ..._training.passes import total_over_all_rows
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.screening import MAX_COLUMNS
from ..._utils.floats import TINY
from ..._utils.memory import rows_in_budget
from ..._utils.typing import Floats
from .cross_fitting import first_fold, has_seen_targets, without_first_fold
from .effects import Grid, GridEffect, Locator, best_ridge, derivatives
from .flags import FlagLevels, flag_terms
from .formula import NewTerm, WeightedTerms
from .limits import Limits
from .measuring import PassTotals, add_totals, effect_scores, gather, joined, measure
from .newton import newton_step
from .sample import ScoredSample
from .search import EffectSearch, has_many_categories, is_allowed
from .tables import effect_terms

# The most rows from which the Hessian of the weights is summed, and the least.
_HESSIAN_ROWS, _MIN_HESSIAN_ROWS = 2**16, 2**10
# The most that one step of Newton's method may change a logit or a logarithm.
_MAX_STEP = 2.0


class Refiner:
    """Improves a formula on the model features of the ``searched`` problem, within some limits.

    ``gain`` has the ratios of the held-out loss and error with the effects to those without.
    """

    def __init__(
        self, context: FitContext, searched: Problem, formula: WeightedTerms, limits: Limits
    ) -> None:
        self._context = context
        self._searched = searched
        self._loss = context.loss
        self._formula = formula
        self._limits = limits
        self._effects = list[GridEffect]()
        self._max_step = math.inf if context.loss.link is Link.IDENTITY else _MAX_STEP
        self.gain = Figures(1.0, 1.0)
        problem = searched.as_predicted()
        self._table = problem.table
        rows = all_rows(problem, context.loss, context.pool.stop)
        self._sample = ScoredSample.of(problem, rows, formula, context.rng)
        self._is_small_sample = 2 * len(self._sample.rows) < self._table.n_represented
        self._dispersion = self._sample.rows.dispersion(self._sample.scores) + TINY
        # Features in the order in which the terms read them, which is roughly by importance.
        first_read = (k for program in formula.programs for k in sorted(program.inputs))
        self._ranked = {
            k: formula.features[k] for k in (*first_read, *range(len(formula.features)))
        }
        columns = (f.column for f in self._ranked.values() if isinstance(f, CategoryFeature))
        self._categorical = [*dict.fromkeys(columns)]
        self._many = [k for k in self._categorical if has_many_categories(self._table.columns[k])]

    def choose_effects(self, cuts: Mapping[int, Floats]) -> bool:
        """Search for effects, which may vary with features that have cuts. Return if any pays."""
        if not self._many:
            return False
        sample = self._sample
        honest = without_first_fold(self._formula, self._searched)
        if honest.features != self._formula.features:
            sample = sample._replace(scores=honest.scores(sample.problem, sample.rows))
        numeric = (k for k, f in self._ranked.items() if isinstance(f, NumericFeature))
        is_held_out = first_fold(self._searched)[sample.rows.indices]
        search = EffectSearch(
            sample, is_held_out, {k: cuts[k] for k in numeric if k in cuts}, self._limits
        )
        replaced = {column: self._sample.column_values(honest, column) for column in self._many}
        search.run(self._categorical, replaced, self._context.pool.stop)
        if not search.effects:
            return False
        figures = [Figures.of(each, search.held_out) for each in (search.scores, sample.scores)]
        self.gain = Figures(*np.divide(*np.add(figures, TINY)))
        self._limits = search.limits
        self._effects = [
            e._replace(replaced=self._sample.column_values(self._formula, e.grid.column))
            if e.grid.is_main
            else e
            for e in search.effects.values()
        ]
        self._backfit()
        return True

    def _backfit(self) -> None:
        """Refit each effect in turn, twice, and now on the held-out rows too."""
        _, rows, scores, locator = self._sample
        scores = scores + effect_scores(self._effects, locator)
        nothing = np.zeros(len(rows), bool)
        for k in [*range(len(self._effects))] * 2:
            old = self._effects[k]
            places = locator.places(old.grid)
            sums = places.sums(*derivatives(rows, scores), nothing)[0]
            self._effects[k] = old.refitted(sums, self._max_step, self._dispersion)
            scores += places.read(self._effects[k].values - old.values)
        self._sample = self._sample._replace(scores=scores)

    def use_all_rows(self) -> bool:
        """Add rare flags and refit, by passes over the table. Return whether time allowed that."""
        levels = self._levels()
        effects = [*self._effects, *self._untried_effects()]

        def current_totals() -> PassTotals | None:
            function = partial(measure, self._formula, effects, levels, self._loss)
            return total_over_all_rows(self._context, function, add_totals)

        if not (totals := current_totals()):
            return False
        kept = self._paying(effects, totals)
        if terms := self._flag_terms(levels, totals, [*kept.values()]):
            self._formula = self._formula.with_terms(terms)
            problem, rows, _, locator = self._sample
            scores = self._formula.scores(problem, rows) + effect_scores(self._effects, locator)
            self._sample = ScoredSample(self._formula.on(problem), rows, scores, locator)
            if not (totals := current_totals()):
                return False
        self._step([*kept.values()], totals._replace(effects=[totals.effects[k] for k in kept]))
        return True

    def _levels(self) -> FlagLevels:
        """Return the levels of the columns that have no main effect and are no part of an offset.

        Of a very wide table, only those that the search has read count.
        """
        columns = set(range(len(self._table.columns)))
        offset = self._context.offset
        if len(columns) > MAX_COLUMNS:
            columns = {feature.column for feature in self._formula.features}
        columns -= set(offset.required if offset else ())
        columns -= {effect.grid.column for effect in self._effects if effect.grid.is_main}
        return FlagLevels.of(self._table, np.array(sorted(columns), np.int64))

    def _untried_effects(self) -> list[GridEffect]:
        """Return main effects that add nothing yet, as all the rows may show that they pay."""
        # A pass holds out rows one by one, which would split the user's groups.
        grids = map(Grid, self._many if self._searched.groups is None else ())
        chosen = {effect.grid for effect in self._effects}
        problem = self._sample.problem
        return [
            GridEffect(
                grid, 0.0, old := self._sample.column_values(self._formula, grid.column), old
            )
            for grid in grids
            if grid not in chosen and is_allowed(grid, problem, self._limits)
        ]

    def _paying(self, effects: Sequence[GridEffect], totals: PassTotals) -> dict[int, GridEffect]:
        """Return by place the chosen effects and the new ones that pay, with their best ridges."""
        kept = {}
        row_hessian = totals.terms[1, :, 0].mean() / self._table.n_represented
        for k, (effect, sums) in enumerate(zip(effects, totals.effects, strict=True)):
            without = effect.without(sums)
            is_new = k >= len(self._effects)
            # The other effects have seen the held-out rows, unless most rows are new to them.
            if is_new or (self._is_small_sample and self._searched.groups is None):
                effect = effect._replace(ridge=best_ridge(without, row_hessian)[0])
            if is_new:
                cost = effect.grid.cost(self._table.columns, self._loss.n_outputs)
                if not self._limits.pays(effect.gain_from_refit(without, self._dispersion), cost):
                    continue
                self._limits = self._limits.less(cost)
            kept[k] = effect
        return kept

    def _flag_terms(
        self, levels: FlagLevels, totals: PassTotals, effects: Sequence[GridEffect]
    ) -> list[NewTerm]:
        """Return the terms of rare flags, outside the columns that have a main effect."""
        skipped = [effect.grid.column for effect in effects if effect.grid.is_main]
        flags = levels.suspects(totals.levels, self._dispersion, skipped)
        if not (flags and self._limits.n_terms and self._limits.n_instructions):
            return []
        function = partial(gather, self._formula, self._effects, levels, flags, self._loss)
        if not (parts := total_over_all_rows(self._context, function, operator.add)):
            return []
        flagged = joined(parts)
        columns = self._table.columns
        return [*flag_terms(flags, flagged, levels, columns, self._limits, self._dispersion)]

    def _step(self, effects: Sequence[GridEffect], totals: PassTotals) -> None:
        """Refit the weights and the effects from their totals."""
        formula = self._formula
        constraints = self._limits.constraints
        targets = [
            effect.refitted(sums.sum(axis=0), self._max_step, self._dispersion)
            for effect, sums in zip(effects, totals.effects, strict=True)
        ]
        n_outputs, n_weights = formula.weights.shape
        size = min(rows_in_budget(n_weights, 1), _HESSIAN_ROWS) // n_outputs
        sample = self._sample.thinned(max(size, _MIN_HESSIAN_ROWS), self._context.rng)
        is_free = ~has_seen_targets(formula, self._searched)
        signs = [weight_sign(p, formula.features, constraints) or 0 for p in formula.programs]
        self._formula, self._effects = newton_step(
            formula, effects, targets, totals, sample, is_free, np.array(signs)
        )

    def result(self) -> WeightedTerms:
        """Return the formula with the terms of the effects."""
        table = self._table
        terms = list[NewTerm]()
        least = self._limits.constraints.min_support
        for effect in self._effects:
            values = effect.added
            if least > 1:
                held = Locator(self._sample.problem, np.arange(table.n_rows))
                counts = np.bincount(held.slots(effect.grid.column), minlength=values.shape[1])
                values[:, counts < least] = 0
            features = self._formula.features
            terms += effect_terms(effect.grid, values, effect.precision, table.columns, features)
        return self._formula.with_terms(terms)
