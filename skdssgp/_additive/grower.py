"""One member of the ensemble while it grows: its variables, its rows and its rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._glm.design import Candidates
from .._glm.penalty import Limit, Penalty
from .._glm.solver import StepwiseGLM
from .._glm.stopping import EarlyStopping
from .._training.history.metrics import SAMPLE_SIZE
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import OutputSpec, Problem
from .._training.working_set import WorkingSets, sampled_rows
from .._utils.floats import bounded
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats, Floats32
from .constraints.rules import TermRules
from .linear import linear_sum
from .params import MAX_RIDGE_COST, N_OFFERED, TrainerParams
from .proposers.protocol import Proposal, ProposerSettings, Round
from .rows import LoadedRows
from .splits import SplitRows
from .sums import WeightedSum
from .terms import Term
from .variables import VariableSet

# A term is dominant if it leaves no more than this share of the loss.
_DOMINANT = 0.1
# How many times lighter the ridge is while dominant terms are sought.
_LIGHTER = 10_000
# The shares of the linear model that a grown member may be mixed with.
_LINEAR_SHARES = 0.0, 0.15, 0.3, 0.5, 0.7, 1.0
# The search doubles while sampling adds more than this share to the loss.
_MAX_EXCESS = 0.002
# The working set doubles with it if sampling adds this share to the variance of a weight.
_MAX_INFLATION = 0.25
# The terms and variables on a working set may take this many times the memory budget.
_MEMORY_SHARE = 4
# However wide the table is, a working set has this many rows.
_MIN_ROWS = 2048


@dataclass(frozen=True, eq=False)
class SharedStart:
    """What all members of the ensemble start from."""

    search: ProposerSettings
    output: OutputSpec
    variables: VariableSet
    # The scores of the constant model.
    baseline: Floats
    # The user's terms, which need not pay, with the share of the ridge that each gets.
    given: Mapping[Term, float]
    # The terms of a warm start.
    terms: Sequence[Term]

    @property
    def constant(self) -> WeightedSum:
        return WeightedSum(self.variables, [], self.baseline[:, None])


class Grower:
    """Grows one member. Each round proposes terms, selects among them, and validates."""

    glm: StepwiseGLM
    working: LoadedRows

    def __init__(
        self,
        split: SplitRows,
        validation: Problem,
        params: TrainerParams,
        start: SharedStart,
        rng: np.random.Generator,
        stop: StopToken,
    ) -> None:
        self.training = split.training
        self.params = params
        self.rng = rng
        self._given = start.given
        self.rules = TermRules(start.variables, self.training, params.constraints, start.given)
        self.proposer = start.search.proposer(split, self.rules, params, rng, stop)
        room = max(rows_in_budget(len(start.variables), 1 / 2), _MIN_ROWS)
        self._first_size = min(params.working_size, room)
        # The factor by which the budget and the subsets of the search have grown.
        self.growth = 1
        self.working_sets = WorkingSets(
            self.training, params.loss, self._first_size, params.strategy, rng
        )
        self._n_first_variables = len(start.variables)
        self._pool = LoadedRows(self.training, self.working_sets.pool)
        rows = sampled_rows(validation, params.loss, min(SAMPLE_SIZE, room), rng).tempered()
        self.validation = LoadedRows(validation, rows)
        self.stopping = EarlyStopping[WeightedSum](
            rows, start.baseline, params.margin, params.patience
        )
        # The ridge on the features' own values, if they have one of their own.
        self._linear_ridge: float | None = None
        self._draw(start.constant)
        first = start.constant.with_terms([*start.given, *start.terms])
        self.linear = first
        if params.max_rounds:
            self._fit_linear(start)
        if params.starts_linear:
            first = self.linear.with_terms(start.terms)
        else:
            self._linear_ridge = None
        self._fit(first)

    def _fit_linear(self, start: SharedStart) -> None:
        """Find the ``linear`` model of the features and the user's terms."""
        self.linear, self._linear_ridge = linear_sum(
            self.working, self.rules, self.params, self.rng
        )
        if start.given:
            self._fit(self.linear.with_terms([*start.given]))
            self.glm.refit()
            self.linear = self.current

    @property
    def current(self) -> WeightedSum:
        return WeightedSum(self.rules.variables, self.glm.terms, self.glm.weights)

    @property
    def penalty(self) -> Penalty:
        stopping = self.stopping
        n_informative = self.training.n_informative
        return self.params.penalty(stopping.unexplained, stopping.dispersion, n_informative)

    def draw_rows(self, start: WeightedSum) -> None:
        """Go on from a sum, on a new working set that suits it."""
        self._draw(start)
        self._fit(start)

    def _draw(self, model: WeightedSum) -> None:
        sets = self.working_sets
        rows = sets.draw([self._pool_scores(model)] if sets.is_sampling else [])
        if not hasattr(self, "working") or rows is not self.working.rows:
            self.working = LoadedRows(self.training, rows)
        self.proposer.use_rows(self.working)

    def _pool_scores(self, model: WeightedSum) -> Floats32:
        """Return a sum's scores on the pool. Only the first variables are worth keeping there."""
        if len(model.variables) > self._n_first_variables:
            return model.scores(self.training, self._pool.rows)
        return bounded(self._pool.scores(model))

    def _fit(self, start: WeightedSum) -> None:
        """Put a sum in a new solver, on the working set."""
        self.glm = StepwiseGLM(
            rows=self.working.rows,
            penalty=self.penalty,
            terms=self.working.candidates(self.rules, start.terms),
            weights=start.weights,
            rng=self.rng,
            hessian_rows=self.params.hessian_rows(len(self.working.rows)),
            spent=getattr(self, "glm", None),
        )
        self._penalise(self.penalty)

    def _penalise(self, penalty: Penalty) -> None:
        """Give the solver a penalty, under which the linear model's terms keep their own ridge."""
        self.glm.penalty = penalty
        if self._linear_ridge is not None:
            is_linear = self.rules.variables.are_features(self.glm.terms)
            self.glm.set_ridge_factors(is_linear, self._linear_ridge / penalty.ridge)

    @property
    def limit(self) -> Limit:
        return self.params.growth_limit(self.growth)

    def enlarge_search(self) -> bool:
        """Double the search if its size holds the model back. Return whether it needs more rows.

        One sign is a loss from sampling. Effects that are too small for the search give no sign, so
        after a stall it doubles for as long as that brings progress. Where the hard rows are few,
        as with rare events, the working set has nearly all the evidence already.
        """
        sets = self.working_sets
        glm = self.glm
        stopping = self.stopping
        width = len(self.rules.variables) + len(glm.terms) + N_OFFERED
        size = 2 * self.growth * self._first_size
        is_full = min(size, len(sets.pool)) > rows_in_budget(width, _MEMORY_SHARE)
        if not self.params.may_enlarge or self.params.is_solved(stopping.unexplained) or is_full:
            return False
        excess = sets.excess_loss(*glm.derivatives())
        # The table's own noise costs each weight half a unit of log-likelihood.
        lacks_rows = excess > _MAX_INFLATION * len(glm.scores) * stopping.dispersion / 2
        is_costly = glm.n_terms * excess > _MAX_EXCESS * stopping.mean_loss * glm.rows.total_weight
        may_pay = len(sets.pool) > size and stopping.doubling_has_paid
        if not ((lacks_rows and is_costly) or (stopping.has_stalled and may_pay)):
            return False
        self.growth *= 2
        stopping.double_search()
        if lacks_rows:
            sets.size *= 2
        return lacks_rows

    def validate(self) -> float:
        """End a round, and return the current sum's validation loss."""
        current = self.current
        return self.stopping.update(current, self.validation_scores(current))

    def validation_scores(self, model: WeightedSum) -> Floats32:
        """Return a sum's scores on the validation rows, of which no one may outweigh the rest."""
        return self.params.loss.within_certainty(self.validation.scores(model))

    def validation_loss(self, scores: Floats32) -> float:
        """Return the summed loss of some scores on the validation rows."""
        rows = self.validation.rows
        return rows.total(rows.losses(self.params.loss.within_certainty(scores)))

    def with_heavy_tails(self, model: WeightedSum) -> WeightedSum:
        """Return a sum whose large weights are hardly shrunk, if validation rows prefer that.

        While it grew, that would have let early terms learn a few rare rows by heart.
        """
        if model.terms is not self.glm.terms:
            self._fit(model)
        usual = self.glm.penalty
        self._penalise(usual._replace(max_ridge_cost=MAX_RIDGE_COST * self.stopping.dispersion))
        if not self.glm.refit_in_tails():
            return model
        losses = [self.validation_loss(self.validation.scores(m)) for m in (model, self.current)]
        return self.current if losses[1] < losses[0] else model

    def towards_linear(self, model: WeightedSum) -> WeightedSum:
        """Return the mixture of a sum and the linear model that validation rows like best."""
        linear = self.linear._replace(variables=model.variables)
        scores = self.validation.scores(model)
        change = self.validation.scores(linear) - scores
        losses = np.array([self.validation_loss(scores + s * change) for s in _LINEAR_SHARES])
        # A mixture has the terms of both, so it must show some gain.
        losses[0] -= self.stopping.dispersion / 2
        if not (share := _LINEAR_SHARES[losses.argmin()]):
            return model
        terms = [*dict.fromkeys([*model.terms, *linear.terms])]
        weights = (1 - share) * model.weights_on(terms) + share * linear.weights_on(terms)
        return WeightedSum(model.variables, terms, weights)

    def add_dominant_terms(self) -> None:
        """Fit the first terms, and add one at a time for as long as each is dominant.

        This is done under next to no ridge. The usual one follows the noise that is left, so it can
        keep itself in place: it stops a term from fitting a few large targets, which then count as
        noise and hide all else.
        """
        while not self.is_exact:
            before = self.glm.loss
            usual = self.penalty
            self._penalise(usual._replace(ridge=usual.ridge / _LIGHTER, surcharge=1.0))
            proposal = self._propose(0) if self.params.max_rounds else None
            self._select(proposal, n_added=1, limit=Limit(self.glm.n_terms + 1, by_count=True))
            # The usual penalty must see what the first terms explain, or it would drop them.
            self.validate()
            if not self.glm.loss < before * _DOMINANT:
                self._penalise(self.penalty)
                self._select(None, n_added=0, limit=self.limit)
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

    def add_terms(self, round_: int) -> bool:
        """Let the solver choose among the old terms and new ones. Return whether there were any."""
        self._penalise(self.penalty)
        if proposal := self._propose(round_):
            n_added = self.params.max_added(round_, self.training.n_informative)
            self._select(proposal, n_added, self.limit)
        return bool(proposal)

    def _propose(self, round_: int) -> Proposal | None:
        return self.proposer.propose(self.glm, Round(round_, self.growth))

    def _select(self, proposal: Proposal | None, n_added: int, limit: Limit) -> None:
        """Offer the proposed terms that are supported, and choose among those and the old ones."""
        glm = self.glm
        min_support = self.params.constraints.min_support
        offered, as_terms = proposal or Proposal(self.working.candidates(self.rules, []))
        if min_support > 1:
            support = (offered.outputs.computed() != 0) @ glm.rows.counts
            offered = offered.take(np.flatnonzero(support >= min_support))
        # A user's term leaves while its weight has the wrong sign, which other terms may change.
        if lapsed := [term for term in self._given if term not in glm.terms]:
            offered = Candidates.joined([self.working.candidates(self.rules, lapsed), offered])
        glm.select(offered, n_added + len(lapsed), limit)
        glm.rename(as_terms(glm.terms))

    def widen_search(self) -> bool:
        """Go back to the best sum, if the proposer has more to search. Return whether it has."""
        stopping = self.stopping
        if not self.proposer.widen(self.glm, stopping.best, stopping.unexplained):
            return False
        stopping.postpone()
        self.draw_rows(stopping.best)
        return True
