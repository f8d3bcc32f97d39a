"""Averaging the members, and pruning their mean into nested models within the limits."""

import math
from collections.abc import Sequence
from itertools import compress
from statistics import median_low
from typing import NamedTuple

import numpy as np

from .._glm.design import Candidates
from .._glm.hessian import term_capacity
from .._glm.pruning import (
    HASTE,
    TRUTH_SHARE,
    Figures,
    eliminate,
    exchange,
    held_out_figures,
    justified_size,
)
from .._glm.rows import Rows
from .._glm.solver import StepwiseGLM
from .._model.program import Program
from .._training.checking import checked
from .._training.history.metrics import SAMPLE_SIZE
from .._training.parallel.progress import JobResult
from .._training.parallel.stopping import StopToken
from .._training.preprocessing.problem import Problem, TrainingSet
from .._training.sums import scores_of_each
from .._training.working_set import MAX_LOSS_RATIO, WorkingSets, sampled_rows
from .._utils.floats import TINY
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats
from .constraints.rules import TermRules
from .constraints.support import are_supported
from .grower import SharedStart
from .growth import EnsembleMember
from .params import FAINT_SHARE, SMALL_MODEL, WORKING_SIZE, TrainerParams
from .sums import WeightedSum, mean
from .terms import Term

# The rows on which the mean is pruned.
PRUNING_ROWS = WORKING_SIZE
# Elimination takes cubic time, so it starts from about this many terms at most.
_MAX_TERMS = 1200
# The size up to which the members share most of their terms.
_SHARED_SIZE = 4
# Pruning has failed if its model has this many times the members' validation loss.
_FAILED_LOSS_RATIO = 2


class PruningPath(NamedTuple):
    """Nested models: some programs, and for each model the weights of the first few of them."""

    programs: tuple[Program, ...]
    weights: Sequence[Floats]
    losses: Sequence[float]
    errors: Sequence[float]


class _CheckedPath(NamedTuple):
    """Nested models, from the smallest up, and their losses on all the rows.

    ``weights`` are as for `scores_of_each`. A model has the first ``n_terms`` programs.
    """

    programs: tuple[Program, ...]
    sizes: list[int]
    n_terms: list[int]
    weights: Floats
    losses: Floats


def _beat_constant(members: Sequence[EnsembleMember]) -> bool:
    """Return whether the linear models gain a unit of log-likelihood each on held-out rows."""
    gain = sum(
        (member.constant_loss - member.linear_loss) / member.dispersion for member in members
    )
    return gain > len(members)


class _Pruner:
    """Fits ever fewer terms to the predictions of the members' mean. The user's terms stay."""

    def __init__(
        self,
        members: Sequence[EnsembleMember],
        start: SharedStart,
        problem: Problem,
        params: TrainerParams,
        has_validation: bool,
    ) -> None:
        self._problem = problem
        self._params = params
        given = start.constant.with_terms([*start.given])
        self.mean = mean([member.model for member in members], given)
        self._n_given = len(start.given)
        variables, terms, _ = self.mean
        ridges = dict(zip(terms, start.given.values(), strict=False))
        rules = TermRules(variables, problem, params.constraints, ridges)
        self._traits = rules.pruning_traits(terms)
        self._traits[: self._n_given, 1] = 0
        # No search has flattered the user's terms, so on their own they are fitted to the targets,
        # unless those would make a weight infinite.
        is_plain = not params.max_rounds and max(ridges.values(), default=0) <= FAINT_SHARE
        self._truth_share = 1.0 if is_plain else TRUTH_SHARE
        self._is_eligible = np.ones(len(terms), bool)
        if (min_support := params.constraints.min_support) > 1:
            table = problem.as_predicted().table
            searched = terms[self._n_given :]
            self._is_eligible[self._n_given :] = are_supported(
                table, problem.model_features, [*map(variables.program, searched)], min_support
            )
        self._dispersion = median_low(member.dispersion for member in members)
        self._budget = max(member.budget for member in members)
        size = justified_size([member.curve for member in members])
        are_linear = all(member.model is member.linear for member in members)
        if are_linear and not has_validation and (params.starts_linear or _beat_constant(members)):
            # These are linear models, whose terms were chosen on the evidence of all their rows.
            # As a mere rival, the linear model must first have beaten a constant.
            size = max(size, *(member.model.size for member in members))
        # The mean may be larger than one member. The larger those are, the fewer terms they share,
        # and the more room it needs for what averaging has gained.
        self._max_size = min(size + size * max(size - 2, 0) // _SHARED_SIZE, self._budget)
        self._largest_size = min(max(member.model.size for member in members), self._budget)
        self._held_out_loss = max(member.curve.losses.min() for member in members)

    def run(self, rng: np.random.Generator, stop: StopToken) -> _CheckedPath:
        """Return the pruning path.

        Among the terms of all the members, elimination may miss the few that each of them needed.
        Then the model gets the room of a whole member.
        """
        path = self._pruned(rng, stop)
        floor = self._params.loss.resolution * path.losses[0]
        has_failed = path.losses.min() > _FAILED_LOSS_RATIO * self._held_out_loss + floor
        if stop.expired or not has_failed or self._max_size >= self._largest_size:
            return path
        self._max_size = self._largest_size
        return self._pruned(rng, stop)

    def _eliminated(
        self, rows: Rows, rng: np.random.Generator, stop: StopToken
    ) -> dict[int, WeightedSum]:
        """Return the models that elimination gives on a working set, by size from no term up."""
        variables, terms, weights = self.mean
        n_given = self._n_given
        max_size = self._max_size
        max_terms = min(self._params.max_terms, self._budget)
        values = variables.values(self._problem, rows.indices)

        def candidates(places: Sequence[int]) -> Candidates:
            some = [terms[k] for k in places]
            return Candidates(some, variables.outputs(values, some), self._traits[places])

        scores = self.mean.scores_from(values, rows)
        effects = np.abs(weights[:, 1:]).sum(axis=0) * variables.spreads(values, terms)
        effects[:n_given] = np.inf
        ranked = [k for k in np.argsort(-effects, kind="stable").tolist() if self._is_eligible[k]]
        n_terms = max(_MAX_TERMS // math.isqrt(len(scores)), self._budget // 2)
        n_terms = min(n_terms, term_capacity(len(scores)))
        first = candidates(sorted(k for k in ranked[: n_terms + n_given] if effects[k]))
        penalty = self._params.pruning_penalty(self._dispersion)
        rows = rows.distilling(scores, self._truth_share)
        path = dict[int, WeightedSum]()
        glm = StepwiseGLM(
            rows=rows,
            penalty=penalty,
            terms=first,
            weights=self.mean.weights_on(first.terms),
            rng=rng,
            hessian_rows=self._params.hessian_rows(len(rows)),
        )

        def stride(size: int) -> int:
            if stop.expired:
                return HASTE
            # Above the limit, where steps cost most and no model is kept, they are twice as long.
            return 2 if size > max_size else 1

        for step, limit in enumerate(eliminate(glm, max_size, max_terms, stride)):
            # Only the largest model may take other terms, as the smaller ones must be part of it.
            if step == 0 and 0 < limit.size <= SMALL_MODEL and not stop.expired:
                single = compress(ranked, variables.lengths(terms)[ranked] == 1)
                others = sorted({*ranked[: 2 * SMALL_MODEL], *single})
                exchange(glm, candidates(others), limit)
            if glm.size <= max_size and glm.n_terms <= max_terms:
                path[glm.size] = WeightedSum(variables, glm.terms, glm.weights)
        return dict(sorted(path.items()))

    def _checked(self, models: dict[int, WeightedSum], stop: StopToken) -> _CheckedPath:
        """Return nested models as programs, with their intercepts fitted on all the rows."""
        order = dict[Term, None].fromkeys(self.mean.terms[: self._n_given])
        n_terms = []
        for model in models.values():
            order |= dict.fromkeys(model.terms)
            n_terms.append(len(order))
        programs = tuple(map(self.mean.variables.program, order))
        weights = np.array([model.weights_on([*order]) for model in models.values()])
        figures = checked(programs, weights, self._problem, self._params.loss, stop)
        return _CheckedPath(programs, [*models], n_terms, *figures)

    def _pruned(self, rng: np.random.Generator, stop: StopToken) -> _CheckedPath:
        """Return a pruning path, checked on all the rows.

        In a large table, dropping a term may spoil rows that were too easy to be in the working
        set. So if a model's loss on all the rows is well above that on the working set, the rows
        that it got wrong join the set, and the mean is pruned once more.
        """
        problem = self._problem
        loss = self._params.loss
        width = max(len(self.mean.terms), len(self.mean.variables))
        size = min(PRUNING_ROWS, rows_in_budget(width, 1 / 2))
        size = size // HASTE**2 if stop.expired else size
        working_sets = WorkingSets(problem, loss, size, self._params.strategy, rng)
        pool = working_sets.pool
        if not working_sets.is_sampling:
            return self._checked(self._eliminated(pool, rng, stop), stop)
        # Pruning goes from the mean to a constant, so it needs the rows that are hard for either.
        on_pool = self.mean.scores(problem, pool)
        rows = working_sets.draw([on_pool, pool.shifted(pool.baseline)])
        path = self._checked(self._eliminated(rows, rng, stop), stop)
        if stop.expired:
            return path

        floor = loss.resolution * path.losses[0] + TINY
        on_set = scores_of_each(path.programs, path.weights, problem, rows)
        losses_on_set = np.array([rows.mean_loss(scores) for scores in on_set])
        ratios = (path.losses + floor) / (losses_on_set + floor)
        # The mean was not fitted to this set, so its ratio shows what sampling alone does.
        mean_on_set = rows.mean_loss(self.mean.scores(problem, rows))
        usual_ratio = (pool.mean_loss(on_pool) + floor) / (mean_on_set + floor)
        spoilt = path.weights[ratios > MAX_LOSS_RATIO * max(usual_ratio, 1)]
        if not len(spoilt):
            return path
        rows = working_sets.draw(scores_of_each(path.programs, spoilt, problem, pool))
        again = self._checked(self._eliminated(rows, rng, stop), stop)
        return min(path, again, key=lambda attempt: attempt.losses.min())


def prune(
    members: Sequence[EnsembleMember],
    start: SharedStart,
    params: TrainerParams,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[PruningPath]:
    """Return the pruning path of the members' mean. Out of time, it takes fewer rows and steps."""
    rng = np.random.default_rng(seed)
    problem = data.whole_problem(start.output)
    pruner = _Pruner(members, start, problem, params, has_validation=bool(data.validation))
    path = pruner.run(rng, stop)
    # A model that is no better than a smaller one is left out.
    kept = np.flatnonzero(np.diff(np.minimum.accumulate(path.losses), prepend=np.inf) < 0)
    sizes = [path.sizes[k] for k in kept]
    n_terms = [path.n_terms[k] for k in kept]
    programs = path.programs[: n_terms[-1]]
    weights = path.weights[kept, :, : 1 + n_terms[-1]]
    if validation := data.validation_problem(start.output.model_features):
        rows = sampled_rows(validation, params.loss, SAMPLE_SIZE, rng)
        scores = scores_of_each(programs, weights, validation, rows)
        losses, errors = np.transpose([Figures.of(of_model, rows) for of_model in scores])
    else:
        # No row is new to the mean, so a model gets the members' validation figures at its size.
        losses, errors = held_out_figures([member.curve for member in members], sizes)
        losses = np.maximum(losses, path.losses[kept])
    by_stage = [padded[:, : 1 + n] for padded, n in zip(weights, n_terms, strict=True)]
    unscaled = [params.loss.unscaled_loss(loss) for loss in losses.tolist()]
    return JobResult(PruningPath(programs, by_stage, unscaled, errors.tolist()))
