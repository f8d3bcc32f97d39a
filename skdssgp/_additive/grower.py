"""One sum of terms while it grows: its variables, its rows and its rounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from .._formula.signs import weight_sign
from .._glm.design import Candidates
from .._glm.penalty import Limit, Penalty
from .._glm.solver import StepwiseGLM
from .._glm.stopping import EarlyStopping
from .._kernels.factors import LINEAR
from .._model.arithmetic import run_program
from .._training.history.metrics import SAMPLE_SIZE
from .._training.history.recorder import HistoryRecorder
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import OutputSpec, Problem
from .._training.working_set import WorkingSets, sampled_rows
from .._utils.floats import TINY
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats, Floats32
from .constraints.extrapolation import ExtrapolationGuard
from .constraints.rules import TermRules
from .params import WORKING_SIZE, BoostingParams
from .proposers.construction import max_cuts, program_variable
from .proposers.evolution import evolve_programs, n_visits
from .proposers.extension import TermExtender
from .sums import Sum
from .terms import Term, line
from .variables import VariableSet

# The standard errors by which a later sum may be worse, and still be kept for averaging.
_MARGIN = 0.2
# While this share of the loss is left, the sums differ enough without each ignoring variables.
_NOISY = 0.7
# A term is dominant if it leaves no more than this share of the loss.
_DOMINANT = 0.1
# Such a term shows on few rows, if they are drawn by difficulty, and is among few candidates.
_DOMINANT_ROWS, _N_DOMINANT = 1024, 32
# How many times lighter the ridge is while dominant terms are sought.
_LIGHTER = 10_000
# The candidates of a round, each of which adds a row to the Hessian.
_N_OFFERED = 72
# The working set doubles while its sampling adds this share to the loss, and memory allows.
_MAX_EXCESS, _MEMORY_SHARE = 0.002, 4


@dataclass(frozen=True, eq=False)
class Start:
    """What all sums start from: the variables, the constant scores, and any first terms."""

    output: OutputSpec
    variables: VariableSet
    baseline: Floats
    # The user's terms, which need not pay, and others.
    given: Sequence[Term]
    terms: Sequence[Term]

    @property
    def constant(self) -> Sum:
        return Sum(self.variables, [], self.baseline[:, None])


class Grower:
    """One sum while it grows. Each round proposes terms, selects among them, and validates."""

    glm: StepwiseGLM
    extender: TermExtender

    def __init__(
        self,
        training: Problem,
        validation: Problem,
        params: BoostingParams,
        start: Start,
        rng: np.random.Generator,
    ) -> None:
        self.training, self._validation, self.params, self.rng = training, validation, params, rng
        self.n_evaluated, self._evolved, self._given = 0, list[Term](), start.given
        self._loss_at_evolution = np.inf
        room = max(rows_in_budget(len(start.variables), 1 / 2), 2048)
        self.working_sets = WorkingSets(training, params.loss, min(WORKING_SIZE, room), rng)
        self._first_size = self.working_sets.size
        rows = sampled_rows(validation, params.loss, min(SAMPLE_SIZE, room), rng)
        self.stopping = EarlyStopping[Sum](rows, start.baseline, _MARGIN, params.loss.patience)
        self._use(start.variables)
        self.draw_rows(start.constant.with_terms([*start.given, *start.terms]))

    def _use(self, variables: VariableSet) -> None:
        self.variables = variables
        self.rules = TermRules(self.variables, self.training, self.params.constraints, self._given)
        self._held_out = self.variables.values(self._validation, self.stopping.rows.indices)

    @property
    def current(self) -> Sum:
        return Sum(self.variables, self.glm.terms, self.glm.weights)

    @property
    def penalty(self) -> Penalty:
        stopping, n_informative = self.stopping, self.training.n_informative
        return self.params.penalty(stopping.unexplained, stopping.dispersion, n_informative)

    def _candidates(self, terms: Sequence[Term], out: Floats32 | None = None) -> Candidates:
        """Return some terms on the working set."""
        outputs = self.variables.outputs(self.extender.values, terms, out)
        return Candidates(terms, outputs, self.rules.traits(terms))

    def draw_rows(self, start: Sum) -> None:
        """Go on from a sum, on a new working set of the rows that are hard for it."""
        sets = self.working_sets
        rows = sets.draw([start.scores(self.training, sets.pool)] if sets.is_sampling else [])
        values = self.variables.values(self.training, rows.indices)
        self.extender = TermExtender(values, self.variables, self.rules)
        is_bounded = self.params.loss.is_bounded
        self._guard = None if is_bounded else ExtrapolationGuard(self.variables, values, self.rng)
        n_terms, n_rows = len(start.terms), len(rows)
        if hasattr(self, "glm"):
            buffer = self.glm.recycled_buffer(n_terms + _N_OFFERED, n_rows)
            del self.glm  # so that two design matrices are never held at once
        else:
            buffer = np.empty((1 + n_terms, n_rows), np.float32)
        terms = self._candidates(start.terms, buffer[1 : 1 + n_terms])
        hessian_rows = self.params.hessian_rows(n_rows)
        self.glm = StepwiseGLM(
            rows, self.penalty, terms, start.weights, self.rng, hessian_rows, buffer
        )

    @property
    def growth(self) -> int:
        """How many times the working set has multiplied its rows."""
        return self.working_sets.size // self._first_size

    @property
    def limit(self) -> Limit:
        return self.params.growth_limit(self.growth)

    def enlarge_working_set(self) -> bool:
        """Double the next working set, if its size holds the sum back. Return whether it did.

        That shows as a loss from sampling. But effects that are too small for the set show in no
        way, so a sum that has stalled gets more rows for as long as they bring progress.
        """
        sets, glm, stopping = self.working_sets, self.glm, self.stopping
        room = rows_in_budget(len(self.variables) + len(glm.terms) + _N_OFFERED, _MEMORY_SHARE)
        if self.params.is_solved(stopping.unexplained) or min(2 * sets.size, len(sets.pool)) > room:
            return False
        excess = glm.n_terms * sets.excess_loss(*glm.derivatives()) / glm.rows.total_weight
        may_pay = len(sets.pool) > 2 * sets.size and stopping.rows_have_paid
        if excess <= _MAX_EXCESS * stopping.mean_loss and not (stopping.has_stalled and may_pay):
            return False
        sets.size *= 2
        stopping.double_rows()
        return True

    def held_out_scores(self, weighted: Sum) -> Floats32:
        """Return a sum's scores on the validation rows."""
        return weighted.scores_from(self._held_out, self.stopping.rows)

    def validate(self) -> float:
        """End a round, and return the current sum's validation loss."""
        return self.stopping.update(self.current, self.held_out_scores(self.current))

    def add_dominant_terms(self) -> None:
        """Fit the first terms, and add one at a time for as long as each is dominant.

        This is done under next to no ridge. The usual one follows the noise that is left, so it can
        keep itself in place: it stops a term from fitting a few large targets, which then count as
        noise and hide all else.
        """
        size = min(self.params.subset_size, _DOMINANT_ROWS)
        while not self.is_exact:
            before, usual = self.glm.loss, self.penalty
            light = usual._replace(ridge=usual.ridge / _LIGHTER, surcharge=1.0)
            terms = (
                self._propose(light, _N_DOMINANT, size, search_all=True)
                if self.params.max_rounds
                else []
            )
            self._select(terms, 1, light, Limit(self.glm.n_terms + 1, by_count=True))
            # The usual penalty must see what the first terms explain, or it would drop them.
            self.validate()
            if not self.glm.loss < before * _DOMINANT:
                self._select([], 0, self.penalty, self.limit)
                break
            if self.working_sets.is_sampling:
                self.draw_rows(self.current)
        # These terms have proved themselves, even if no validation row shows what they do.
        self.stopping.forget_best()
        self.validate()
        self.stopping.postpone()

    @property
    def is_exact(self) -> bool:
        """Whether no loss is left that could matter."""
        return self.stopping.unexplained < self.params.loss.resolution

    def add_terms(self, round_: int) -> None:
        """Propose terms, and let the solver choose among them and the old ones."""
        penalty, search_all = self.penalty, round_ == 1 or self.stopping.unexplained > _NOISY
        n_added = self.params.max_added(round_, self.training.n_informative)
        n_rows = self.params.subset_size * self.growth
        proposed = self._propose(penalty, _N_OFFERED, n_rows, search_all)
        terms, self._evolved = [*self._evolved, *proposed], []
        self._select([*dict.fromkeys(terms)], n_added, penalty, self.limit)

    def _propose(
        self, penalty: Penalty, n_offered: int, n_rows: int, search_all: bool
    ) -> list[Term]:
        self.glm.penalty, before = penalty, self.extender.n_evaluated
        terms = self.extender.propose(self.glm, n_offered, n_rows, self.rng, search_all)
        self.n_evaluated += self.extender.n_evaluated - before
        return terms

    def _select(self, terms: list[Term], n_added: int, penalty: Penalty, limit: Limit) -> None:
        """Offer the terms that are safe and supported, and choose among those and the old ones."""
        glm, min_support = self.glm, self.params.constraints.min_support
        # A user's term leaves while its weight has the wrong sign, which other terms may change.
        lapsed = [term for term in self._given if term not in glm.terms]
        if self._guard:
            terms = [*compress(terms, self._guard.are_safe(terms))]
        offered = self._candidates(
            [*lapsed, *terms], glm.room_for_outputs(len(lapsed) + len(terms))
        )
        if min_support > 1:
            kept = (offered.outputs != 0) @ glm.rows.counts >= min_support
            kept[: len(lapsed)] = True
            offered = offered.take(kept.nonzero()[0])
        glm.penalty = penalty
        glm.select(offered, n_added + len(lapsed), limit)

    def add_evolved_variables(self, stop: StopToken) -> bool:
        """Add the variables that evolution finds in the residuals, and return whether it did."""
        params, old, training = self.params, self.variables, self.training
        visits = n_visits(params, old, len(training.y), self.stopping.unexplained)
        # Unless the loss has fallen since the last search, this one would see the same residuals.
        if not visits or not self.stopping.least_loss < self._loss_at_evolution:
            return False
        self._loss_at_evolution = self.stopping.least_loss
        programs, n_evaluated = evolve_programs(
            self.glm, training, old, params, visits, self.rng, stop
        )
        self.n_evaluated += n_evaluated
        inputs = dict(zip(old.features, self.extender.values, strict=False))
        known, n_cuts = [variable.source for variable in old.variables], max_cuts(training)
        new = [
            program_variable(program, run_program(program, inputs), n_cuts, params.ops)
            for program in programs
            if program not in known
            and weight_sign(program, training.model_features, params.constraints) is not None
        ]
        if new:
            self._use(VariableSet([*old.variables, *new], params.ops))
            places = (len(old) + k for k, variable in enumerate(new) if variable.kinds[LINEAR])
            self._evolved = [line(place) for place in places]
            self.stopping.postpone()
            self.draw_rows(self.stopping.best)
        return bool(new)

    def record(self, recorder: HistoryRecorder, loss: float) -> None:
        """Record the working set as one block, with each row's gradient as its difficulty."""
        working, sizes = self.glm.rows, np.abs(self.glm.derivatives()[0]).max(axis=0)
        rows = self.training.table.original(working.indices)
        error = sizes.sum() / working.total_weight
        loss, sizes = working.loss.unscaled_loss(loss), sizes / np.maximum(working.weights, TINY)
        recorder.record(self.n_evaluated, loss, rows, float(error), rows, sizes)
