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
from .flags import FlagLevels
from .formula import NewTerm, WeightedTerms
from .limits import Limits
from .measuring import PassTotals, add_totals, effect_scores, gather, joined, measure
from .newton import newton_step
from .sample import ScoredSample
from .search import EffectSearch, has_many_categories, is_allowed
from .tables import effect_terms

# The fewest and the most rows from which the Hessian of the weights is summed.
_MIN_HESSIAN_ROWS, _MAX_HESSIAN_ROWS = 2**10, 2**16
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
        self._dispersion = self._sample.rows.dispersion(self._sample.scores) + TINY
        # Features in the order in which the terms read them, which is roughly by importance.
        order = [k for program in formula.programs for k in sorted(program.inputs)]
        order += range(len(formula.features))
        self._ranked = {k: formula.features[k] for k in order}
        columns = (f.column for f in self._ranked.values() if isinstance(f, CategoryFeature))
        self._categorical = list(dict.fromkeys(columns))
        self._high_cardinality = [
            k for k in self._categorical if has_many_categories(self._table.columns[k])
        ]

    def choose_effects(self, cuts: Mapping[int, Floats]) -> bool:
        """Search for effects, which may vary with features that have cuts. Return if any pays."""
        if not self._high_cardinality:
            return False
        sample = self._sample
        # Effects are judged on the first fold, so the scores must not have seen its targets.
        honest = without_first_fold(self._formula, self._searched)
        if honest.features != self._formula.features:
            sample = sample._replace(scores=honest.scores(sample.problem, sample.rows))
        is_held_out = first_fold(self._searched)[sample.rows.indices]
        numeric = (k for k, f in self._ranked.items() if isinstance(f, NumericFeature))
        ranked_cuts = {k: cuts[k] for k in numeric if k in cuts}
        search = EffectSearch(sample, is_held_out, ranked_cuts, self._limits)
        replaced = {k: sample.column_values(honest, k) for k in self._high_cardinality}
        search.run(self._categorical, replaced, self._context.pool.stop)
        if not search.effects:
            return False
        before = Figures.of(sample.scores, search.held_out)
        after = Figures.of(search.scores, search.held_out)
        self.gain = Figures(*np.add(after, TINY) / np.add(before, TINY))
        self._limits = search.limits
        for grid, effect in search.effects.items():
            if grid.is_main:
                effect = effect._replace(replaced=sample.column_values(self._formula, grid.column))
            self._effects.append(effect)
        self._backfit()
        return True

    def _backfit(self) -> None:
        """Refit each effect in turn, and now on the held-out rows too."""
        _, rows, scores, locator = self._sample
        scores = scores + effect_scores(self._effects, locator)
        is_held_out = np.zeros(len(rows), bool)
        for k, old in enumerate(self._effects):
            places = locator.places(old.grid)
            sums = places.sums(*derivatives(rows, scores), is_held_out)[0]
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

        totals = current_totals()
        if not totals:
            return False
        paying = self._paying(effects, totals)
        kept = list(paying.values())
        if terms := self._flag_terms(levels, totals, kept):
            self._formula = self._formula.with_terms(terms)
            problem, rows, _, locator = self._sample
            scores = self._formula.scores(problem, rows) + effect_scores(self._effects, locator)
            self._sample = ScoredSample(self._formula.on(problem), rows, scores, locator)
            totals = current_totals()
            if not totals:
                return False
        self._step(kept, totals._replace(effects=[totals.effects[k] for k in paying]))
        return True

    def _levels(self) -> FlagLevels:
        """Return the levels of the columns that have no main effect and are no part of an offset.

        Of a very wide table, only those that the search has read count.
        """
        columns = set(range(len(self._table.columns)))
        if len(columns) > MAX_COLUMNS:
            columns = {feature.column for feature in self._formula.features}
        if self._context.offset:
            columns -= set(self._context.offset.required)
        columns -= {effect.grid.column for effect in self._effects if effect.grid.is_main}
        return FlagLevels.of(self._table, np.array(sorted(columns), np.int64))

    def _untried_effects(self) -> list[GridEffect]:
        """Return main effects that add nothing yet, as all the rows may show that they pay."""
        # A pass holds out rows one by one, which would split the user's groups.
        if self._searched.groups is not None:
            return []
        chosen = {effect.grid for effect in self._effects}
        effects = []
        for grid in map(Grid, self._high_cardinality):
            if grid not in chosen and is_allowed(grid, self._sample.problem, self._limits):
                values = self._sample.column_values(self._formula, grid.column)
                effects.append(GridEffect(grid, ridge=0.0, values=values, replaced=values))
        return effects

    def _paying(self, effects: Sequence[GridEffect], totals: PassTotals) -> dict[int, GridEffect]:
        """Return by place the chosen effects, and the new ones that pay at their best ridge."""
        kept = {}
        row_hessian = totals.terms[1, :, 0].mean() / self._table.n_represented
        for k, (effect, sums) in enumerate(zip(effects, totals.effects, strict=True)):
            if k >= len(self._effects):
                without = effect.without(sums)
                effect = effect._replace(ridge=best_ridge(without, row_hessian)[0])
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
        parts = total_over_all_rows(self._context, function, operator.add)
        if not parts:
            return []
        return levels.terms(flags, joined(parts), self._limits, self._dispersion)

    def _step(self, effects: Sequence[GridEffect], totals: PassTotals) -> None:
        """Refit the weights and the effects from their totals."""
        formula = self._formula
        constraints = self._limits.constraints
        targets = [
            effect.refitted(sums.sum(axis=0), self._max_step, self._dispersion)
            for effect, sums in zip(effects, totals.effects, strict=True)
        ]
        n_outputs, n_weights = formula.weights.shape
        size = min(rows_in_budget(n_weights, 1), _MAX_HESSIAN_ROWS) // n_outputs
        sample = self._sample.thinned(max(size, _MIN_HESSIAN_ROWS), self._context.rng)
        signs = [weight_sign(p, formula.features, constraints) or 0 for p in formula.programs]
        self._formula, self._effects = newton_step(
            formula,
            effects,
            targets=targets,
            totals=totals,
            sample=sample,
            is_free=~has_seen_targets(formula, self._searched),
            signs=np.array(signs),
        )

    def result(self) -> WeightedTerms:
        """Return the formula with the terms of the effects."""
        problem = self._sample.problem
        min_support = self._limits.constraints.min_support
        terms = list[NewTerm]()
        for effect in self._effects:
            values = effect.added
            if min_support > 1:
                slots = Locator(problem, np.arange(len(problem.y))).slots(effect.grid.column)
                values[:, np.bincount(slots, minlength=values.shape[1]) < min_support] = 0
            terms += effect_terms(effect.grid, values, effect.precision, problem)
        return self._formula.with_terms(terms)
