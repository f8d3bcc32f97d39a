"""Growing one sum of terms, until its hold-out rows stop it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._history.recorder import HistoryRecorder
from .._kernels.factors import LINEAR
from .._model.arithmetic import run_program
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import OutputSpec, Problem, TrainingSet
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats
from .construction import program_variable
from .early_stopping import EarlyStopping, Folds, n_effective
from .evolution import evolve_programs, n_visits
from .extension import TermExtender
from .extrapolation import ExtrapolationGuard
from .params import BoostingParams, LengthPenalty
from .stepwise import StepwiseGLM
from .terms import WeightedSum
from .variables import Term, Variable, VariableSet, linear_factor
from .working_set import WorkingSet


class GrownSum(NamedTuple):
    """A sum, the share of its baseline's validation loss that it leaves, and how it was found."""

    terms: WeightedSum
    unexplained: float
    recorder: HistoryRecorder
    row_evaluations: int
    fit_time: float


@dataclass(frozen=True, eq=False)
class Start:
    """What all sums start from: the variables, the constant scores, and any first terms."""

    output: OutputSpec
    variables: Sequence[Variable]
    baseline: Floats
    terms: Sequence[Term]
    # The terms make no error on the training rows, so more could only make the model longer.
    is_final: bool


class _Grower:
    """One sum while it grows. Each round proposes terms, selects among them, and validates."""

    def __init__(
        self,
        training: Problem,
        validation: Problem,
        params: BoostingParams,
        start: Start,
        rng: np.random.Generator,
    ) -> None:
        self.training, self.params, self.rng = training, params, rng
        self.variables = VariableSet(start.variables, params.ops)
        self.stopping = EarlyStopping(validation, params, self.variables, start.baseline, rng)
        self.n_evaluated, self._evolved = 0, list[Term]()
        zeros = np.zeros((len(start.baseline), len(start.terms)))
        self.draw_rows(start.terms, np.column_stack([start.baseline, zeros]))

    def as_sum(self, terms: Sequence[Term], weights: Floats) -> WeightedSum:
        return WeightedSum(tuple(map(self.variables.program, terms)), weights)

    @property
    def _penalty(self) -> LengthPenalty:
        stopping, is_sampled = self.stopping, len(self.training.y) > self.params.working_size
        penalty = self.params.penalty(stopping.unexplained, stopping.dispersion, is_sampled)
        # A full ridge would outweigh all the evidence of a class with a handful of rows.
        return replace(
            penalty, ridge=penalty.ridge * min(max(n_effective(self.training), 1) / 40, 1)
        )

    def draw_rows(self, terms: Sequence[Term], weights: Floats) -> None:
        """Draw a new working set, of the rows that are hard for this sum."""
        params, variables = self.params, self.variables
        size = min(params.working_size, max(rows_in_budget(len(variables), 1 / 2), 2048))
        rows = WorkingSet.by_difficulty(
            self.training, params.loss, self.as_sum(terms, weights), size, self.rng
        )
        self.extender = TermExtender(rows, variables, params.candidates)
        # Probabilities are bounded as they are, and the guard made them slightly worse.
        is_bounded = not params.loss.link.is_regression
        self._guard = (
            None if is_bounded else ExtrapolationGuard(variables, self.extender.values, self.rng)
        )
        outputs = variables.outputs(self.extender.values, terms)
        lengths = list(map(variables.length, terms))
        self.glm = StepwiseGLM(rows, terms, outputs, lengths, weights, self._penalty, self.rng)

    def fit_start(self) -> None:
        """Fit the weights of the terms that the sum starts with, as the penalty settles."""
        for _ in range(4):
            self.glm.penalty = self._penalty
            self.glm.select(0, 0, self.params.growth_budget)
            self.stopping.update(self.glm.terms, self.glm.weights)
        self.stopping.postpone()

    def is_right(self) -> bool:
        """Return whether the sum classifies its whole working set rightly."""
        rows = self.glm.rows
        return not rows.loss.error(rows.y, self.glm.scores, rows.weights.astype(float))

    def add_terms(self, round_: int) -> None:
        """Propose terms, and let the stepwise search choose among them and the old ones."""
        params, glm, variables = self.params, self.glm, self.variables
        glm.penalty, before = self._penalty, self.extender.n_evaluated
        proposed = self.extender.propose(glm, params.subset_size, self.rng, search_all=round_ == 1)
        candidates, self._evolved = list(dict.fromkeys([*self._evolved, *proposed])), []
        self.n_evaluated += self.extender.n_evaluated - before
        outputs = variables.outputs(self.extender.values, candidates)
        if self._guard and not (safe := self._guard.are_safe(candidates, outputs)).all():
            candidates, outputs = list(compress(candidates, safe)), outputs[safe]
        glm.append(candidates, outputs, list(map(variables.length, candidates)))
        n_added = params.max_added(round_, n_effective(self.training))
        glm.select(len(candidates), n_added, params.growth_budget)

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
                program, run_program(program, inputs), len(self.training.y), params.ops
            )
            for program in programs
            if program not in known
        ]
        if new:
            self.variables = VariableSet([*old.variables, *new], params.ops)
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


def grow_sum(
    start: Start,
    params: BoostingParams,
    folds: Folds,
    fold: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[GrownSum]:
    """Return the sum that early stopping chooses on one fold, or on the user's validation rows."""
    recorder, output = HistoryRecorder(), start.output
    rng = np.random.default_rng([folds.seed, fold])
    training, held_out = folds.split(
        data.whole_problem(output.features, output.model_features), fold
    )
    if data.validation:
        held_out = data.validation.whole_problem(output.model_features, output.model_features)
    grower, next_draw = _Grower(training, held_out, params, start, rng), 2
    stopping, loss = grower.stopping, 0.0
    if start.terms:
        grower.fit_start()
        if recorder.is_due():
            grower.record(recorder, stopping.least_loss)
    for round_ in range(1, params.max_rounds + 1):
        if not len(grower.variables) or stopping.is_exact or (start.is_final and grower.is_right()):
            break
        # A worse validation loss may mean that rows outside the working set have become hard.
        is_due = round_ >= next_draw or loss > 1.05 * stopping.least_loss
        if is_due and len(grower.glm.rows) < len(training.y):
            grower.draw_rows(grower.glm.terms, grower.glm.weights)
            # Which rows are hard changes ever more slowly, and each draw costs a pass over all.
            next_draw = int(round_ * 1.5) + 2
        grower.add_terms(round_)
        loss = stopping.update(grower.glm.terms, grower.glm.weights)
        if recorder.is_due():
            grower.record(recorder, loss)
        stop.report(params.loss.unscaled_loss(stopping.least_loss))
        if stop.expired or (stopping.should_stop and not grower.add_evolved_variables(stop)):
            break
    terms = grower.as_sum(*stopping.best)
    return JobResult(
        GrownSum(terms, stopping.unexplained, recorder, grower.n_evaluated, recorder.elapsed)
    )
