"""One sum of terms while it grows: its variables, its rows and its rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from .._history.recorder import HistoryRecorder
from .._kernels.factors import LINEAR
from .._model.arithmetic import run_program
from .._parallel.stopping import StopToken
from .._preprocessing.problem import OutputSpec, Problem
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats
from .construction import max_cuts, program_variable
from .early_stopping import EarlyStopping, n_effective
from .evolution import evolve_programs, n_visits
from .extension import TermExtender
from .extrapolation import ExtrapolationGuard
from .params import BoostingParams, LengthPenalty
from .rules import TermRules, weight_sign
from .stepwise import StepwiseGLM
from .terms import WeightedSum
from .variables import Term, Variable, VariableSet, linear_factor
from .working_set import WorkingSet


@dataclass(frozen=True, eq=False)
class Start:
    """What all sums start from: the variables, the constant scores, and any first terms."""

    output: OutputSpec
    variables: Sequence[Variable]
    baseline: Floats
    # The user's terms, which need not pay, and others.
    given: Sequence[Term]
    terms: Sequence[Term]
    # The terms make no error on the training rows, so more could only make the model longer.
    is_final: bool


class Grower:
    """One sum while it grows. Each round proposes terms, selects among them, and validates."""

    def __init__(
        self,
        training: Problem,
        validation: WorkingSet,
        params: BoostingParams,
        start: Start,
        rng: np.random.Generator,
    ) -> None:
        self.training, self.params, self.rng = training, params, rng
        self.n_evaluated, self._evolved, self._has_surcharge = 0, list[Term](), True
        self._given = dict.fromkeys(start.given, params.given_length(n_effective(training)))
        self._use(start.variables)
        self.stopping = EarlyStopping(validation, params, self.variables, start.baseline)
        terms = [*start.given, *start.terms]
        zeros = np.zeros((len(start.baseline), len(terms)))
        self.draw_rows(terms, np.column_stack([start.baseline, zeros]))

    def _use(self, variables: Sequence[Variable]) -> None:
        features, constraints = self.training.model_features, self.params.constraints
        self.variables = VariableSet(variables, self.params.ops)
        self.rules = TermRules(self.variables, features, constraints, self._given)

    def as_sum(self, terms: Sequence[Term], weights: Floats) -> WeightedSum:
        return WeightedSum(tuple(map(self.variables.program, terms)), weights)

    @property
    def _penalty(self) -> LengthPenalty:
        stopping, is_sampled = self.stopping, len(self.training.y) > self.params.working_size
        penalty = self.params.penalty(stopping.unexplained, stopping.dispersion, is_sampled)
        # A full ridge would outweigh all the evidence of a class with a handful of rows.
        ridge = penalty.ridge * min(max(n_effective(self.training), 1) / 40, 1)
        return replace(
            penalty, ridge=ridge, surcharge=penalty.surcharge if self._has_surcharge else 1
        )

    def draw_rows(self, terms: Sequence[Term], weights: Floats) -> None:
        """Draw a new working set, of the rows that are hard for this sum."""
        params, variables = self.params, self.variables
        size = min(params.working_size, max(rows_in_budget(len(variables), 1 / 2), 2048))
        rows = WorkingSet.by_difficulty(
            self.training, params.loss, self.as_sum(terms, weights), size, self.rng
        )
        self.extender = TermExtender(rows, variables, self.rules, params.candidates)
        # Probabilities are bounded as they are, and the guard made them slightly worse.
        is_bounded = not params.loss.link.is_regression
        self._guard = (
            None if is_bounded else ExtrapolationGuard(variables, self.extender.values, self.rng)
        )
        outputs = variables.outputs(self.extender.values, terms)
        self.glm = StepwiseGLM(
            rows, terms, outputs, self.rules.traits, weights, self._penalty, self.rng
        )

    def fit_start(self) -> None:
        """Fit the weights of the terms that the sum starts with, as the penalty settles."""
        for _ in range(4):
            self.glm.penalty = self._penalty
            self._select([], 0)
            self.stopping.update(self.glm.terms, self.glm.weights)
        if self._given:
            self.stopping.best = self.glm.terms, self.glm.weights
        self.stopping.postpone()

    def is_right(self) -> bool:
        """Return whether the sum classifies its whole working set rightly."""
        rows = self.glm.rows
        return not rows.loss.error(rows.y, self.glm.scores, rows.weights.astype(float))

    def add_terms(self, round_: int) -> None:
        """Propose terms, and let the stepwise search choose among them and the old ones."""
        params, glm = self.params, self.glm
        search_all = round_ == 1 or self.stopping.unexplained > params.candidates.noisy_share
        glm.penalty, before = self._penalty, self.extender.n_evaluated
        proposed = self.extender.propose(glm, params.subset_size, self.rng, search_all)
        candidates, self._evolved = list(dict.fromkeys([*self._evolved, *proposed])), []
        self.n_evaluated += self.extender.n_evaluated - before
        self._select(candidates, params.max_added(round_, n_effective(self.training)))

    def _select(self, candidates: list[Term], n_added: int) -> None:
        """Offer those of the candidates that are safe and supported, and choose among all terms."""
        glm, min_support = self.glm, self.params.constraints.min_support
        # A user's term leaves while its weight has the wrong sign, which other terms may change.
        lapsed = [term for term in self._given if term not in glm.terms]
        candidates = [*lapsed, *candidates]
        outputs = self.variables.outputs(self.extender.values, candidates)
        kept = (
            self._guard.are_safe(candidates, outputs)
            if self._guard
            else np.ones(len(outputs), bool)
        )
        if min_support > 1:
            kept &= (outputs != 0) @ glm.rows.counts >= min_support
        kept[: len(lapsed)] = True
        if not kept.all():
            candidates, outputs = list(compress(candidates, kept)), outputs[kept]
        glm.append(candidates, outputs)
        glm.select(len(candidates), n_added + len(lapsed), *self.params.growth_limit)

    def try_without_surcharge(self) -> bool:
        """Start a trial of terms of several factors at their plain cost, if that could help."""
        may_join = self.variables.may_extend.any() and self.params.constraints.max_columns != 1
        if not may_join or self._penalty.surcharge <= self.params.stopping.trial_surcharge:
            return False
        self._has_surcharge = False
        self.stopping.start_trial()
        return True

    def add_evolved_variables(self, stop: StopToken) -> bool:
        """Add the variables that evolution finds in the residuals, and return whether it did."""
        params, old = self.params, self.variables
        visits = n_visits(params, old, len(self.training.y), self.stopping.unexplained)
        if not visits:
            return False
        programs, n_evaluated = evolve_programs(self.glm, old, params, visits, self.rng, stop)
        self.n_evaluated += n_evaluated
        inputs, known = (
            dict(zip(old.features, self.extender.values, strict=False)),
            [v.source for v in old.variables],
        )
        new = [
            program_variable(
                program, run_program(program, inputs), max_cuts(len(self.training.y)), params.ops
            )
            for program in programs
            if program not in known
            and weight_sign(program, self.training.model_features, params.constraints) is not None
        ]
        if new:
            self._use([*old.variables, *new])
            places = (len(old) + k for k, variable in enumerate(new) if variable.kinds[LINEAR])
            self._evolved = [(linear_factor(place),) for place in places]
            self.stopping.use(self.variables)
            self.stopping.postpone()
            self.draw_rows(*self.stopping.best)
        return bool(new)

    def record(self, recorder: HistoryRecorder, loss: float) -> None:
        """Record the working set as one block, with each row's gradient as its difficulty."""
        working, sizes = self.glm.rows, np.abs(self.glm.derivatives()[0]).max(axis=0)
        rows = self.training.table.original(working.rows)
        error = sizes.sum() / working.weights.sum()
        loss, sizes = working.loss.unscaled_loss(loss), sizes / np.maximum(working.weights, 1e-30)
        recorder.record(self.n_evaluated, loss, rows, float(error), rows, sizes)
