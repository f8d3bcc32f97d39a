"""Averaging the grown sums, and pruning their mean into nested models within the limits."""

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
from .grower import Start
from .growth import GrownSum
from .params import FAINT_SHARE, SMALL_MODEL, WORKING_SIZE, SumParams
from .sums import WeightedSum, mean
from .terms import Term

# The rows on which the mean is pruned.
PRUNING_ROWS = WORKING_SIZE
# Elimination takes cubic time, so it starts from about this many terms at most.
_MAX_TERMS = 1200
# The size up to which the sums share most of their terms.
_SHARED_SIZE = 4
# Pruning has failed if its model has this many times the loss that the sums have on held-out rows.
_FAILED_LOSS_RATIO = 2


class Front(NamedTuple):
    """Some programs, and for each stage the weights of the first few, its loss and its error."""

    programs: tuple[Program, ...]
    weights: Sequence[Floats]
    losses: Sequence[float]
    errors: Sequence[float]


class _Stages(NamedTuple):
    """Nested sums, from the smallest up, and their losses on all the rows.

    ``weights`` are as for `scores_of_each`. A sum has the first ``n_terms`` programs.
    """

    programs: tuple[Program, ...]
    sizes: list[int]
    n_terms: list[int]
    weights: Floats
    losses: Floats


def _beat_constant(sums: Sequence[GrownSum]) -> bool:
    """Return whether the linear models gain a unit of log-likelihood each on held-out rows."""
    gain = sum((grown.constant_loss - grown.linear_loss) / grown.dispersion for grown in sums)
    return gain > len(sums)


class _Pruner:
    """Fits ever fewer terms to the predictions of the mean of some sums. The user's terms stay."""

    def __init__(
        self,
        sums: Sequence[GrownSum],
        start: Start,
        problem: Problem,
        params: SumParams,
        has_validation: bool,
    ) -> None:
        self._problem = problem
        self._params = params
        given = start.constant.with_terms([*start.given])
        self.mean = mean([grown.terms for grown in sums], given)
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
        self._dispersion = median_low(grown.dispersion for grown in sums)
        # The mean may be larger than one sum. The larger those are, the fewer terms they share,
        # and the more room it needs for what averaging has gained.
        self._budget = max(grown.budget for grown in sums)
        size = justified_size([grown.curve for grown in sums])
        are_linear = all(grown.terms is grown.linear for grown in sums)
        if are_linear and not has_validation and (params.starts_linear or _beat_constant(sums)):
            # These are linear models, whose terms were chosen on the evidence of all their rows.
            # As a mere rival, the linear model must first have beaten a constant.
            size = max(size, *(grown.terms.size for grown in sums))
        self._max_size = min(size + size * max(size - 2, 0) // _SHARED_SIZE, self._budget)
        self._largest_size = min(max(grown.terms.size for grown in sums), self._budget)
        self._held_out_loss = max(grown.curve.losses.min() for grown in sums)

    def stages(self, rng: np.random.Generator, stop: StopToken) -> _Stages:
        """Return the pruned sums.

        Among the terms of all the sums, elimination may miss the few that each of them needed. Then
        the model gets the room of a whole sum.
        """
        stages = self._pruned(rng, stop)
        floor = self._params.loss.resolution * stages.losses[0]
        has_failed = stages.losses.min() > _FAILED_LOSS_RATIO * self._held_out_loss + floor
        if stop.expired or not has_failed or self._max_size >= self._largest_size:
            return stages
        self._max_size = self._largest_size
        return self._pruned(rng, stop)

    def _path(
        self, rows: Rows, rng: np.random.Generator, stop: StopToken
    ) -> dict[int, WeightedSum]:
        """Return the sums that pruning gives on a working set, by size from no term up."""
        (variables, terms, weights), n_given = self.mean, self._n_given
        max_size = self._max_size
        max_terms = min(self._params.max_terms, self._budget)
        values = variables.values(self._problem, rows.indices)

        def at(places: Sequence[int]) -> Candidates:
            some = [terms[k] for k in places]
            return Candidates(some, variables.outputs(values, some), self._traits[places])

        scores = self.mean.scores_from(values, rows)
        effects = np.abs(weights[:, 1:]).sum(axis=0) * variables.spreads(values, terms)
        effects[:n_given] = np.inf
        ranked = [k for k in np.argsort(-effects, kind="stable").tolist() if self._is_eligible[k]]
        n_terms = max(_MAX_TERMS // math.isqrt(len(scores)), self._budget // 2)
        n_terms = min(n_terms, term_capacity(len(scores)))
        first = at(sorted(k for k in ranked[: n_terms + n_given] if effects[k]))
        penalty = self._params.pruning_penalty(self._dispersion)
        rows = rows.distilling(scores, self._truth_share)
        path = dict[int, WeightedSum]()
        start = self.mean.weights_on(first.terms)
        glm = StepwiseGLM(rows, penalty, first, start, rng, self._params.hessian_rows(len(rows)))
        # Above the limit, where steps cost most and no model is kept, they are twice as long.
        steps = eliminate(
            glm, max_size, max_terms, lambda size: HASTE if stop.expired else 1 + (size > max_size)
        )
        for n_before, limit in enumerate(steps):
            # Only the largest sum may take other terms, as the smaller ones must be part of it.
            if not n_before and 0 < limit.size <= SMALL_MODEL and not stop.expired:
                single = compress(ranked, variables.lengths(terms)[ranked] == 1)
                exchange(glm, at(sorted({*ranked[: 2 * SMALL_MODEL], *single})), limit)
            if glm.size <= max_size and glm.n_terms <= max_terms:
                path[glm.size] = WeightedSum(variables, glm.terms, glm.weights)
        return dict(sorted(path.items()))

    def _checked(self, path: dict[int, WeightedSum], stop: StopToken) -> _Stages:
        """Return the sums of a path as programs, with their intercepts fitted on all the rows."""
        order = dict[Term, None].fromkeys(self.mean.terms[: self._n_given])
        n_terms = []
        for each in path.values():
            order |= dict.fromkeys(each.terms)
            n_terms.append(len(order))
        programs = tuple(map(self.mean.variables.program, order))
        weights = np.array([each.weights_on([*order]) for each in path.values()])
        figures = checked(programs, weights, self._problem, self._params.loss, stop)
        return _Stages(programs, [*path], n_terms, *figures)

    def _pruned(self, rng: np.random.Generator, stop: StopToken) -> _Stages:
        """Return the sums of a path, checked on all the rows.

        In a large table, dropping a term may spoil rows that were too easy to be in the working
        set. So if a sum's loss on all the rows is well above that on the working set, the rows that
        it got wrong join the set, and the mean is pruned once more.
        """
        problem = self._problem
        loss = self._params.loss
        width = max(len(self.mean.terms), len(self.mean.variables))
        size = min(PRUNING_ROWS, rows_in_budget(width, 1 / 2))
        size = size // HASTE**2 if stop.expired else size
        working_sets = WorkingSets(problem, loss, size, self._params.strategy, rng)
        if not working_sets.is_sampling:
            return self._checked(self._path(working_sets.pool, rng, stop), stop)
        # Pruning goes from the mean to a constant, so it needs the rows that are hard for either.
        pool = working_sets.pool
        on_pool = self.mean.scores(problem, pool)
        rows = working_sets.draw([on_pool, pool.shifted(pool.baseline)])
        stages = self._checked(self._path(rows, rng, stop), stop)
        if stop.expired:
            return stages
        floor = loss.resolution * stages.losses[0] + TINY
        on_set = scores_of_each(stages.programs, stages.weights, problem, rows)
        ratios = (stages.losses + floor) / (np.array([*map(rows.mean_loss, on_set)]) + floor)
        # The mean was not fitted to this set, so its ratio shows what sampling alone does.
        usual = (pool.mean_loss(on_pool) + floor) / (
            rows.mean_loss(self.mean.scores(problem, rows)) + floor
        )
        if not len(spoilt := stages.weights[ratios > MAX_LOSS_RATIO * max(usual, 1)]):
            return stages
        rows = working_sets.draw(scores_of_each(stages.programs, spoilt, problem, pool))
        again = self._checked(self._path(rows, rng, stop), stop)
        return min(stages, again, key=lambda attempt: attempt.losses.min())


def prune(
    sums: Sequence[GrownSum],
    start: Start,
    params: SumParams,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[Front]:
    """Return the front of the mean of some sums. Out of time, it takes fewer rows and steps."""
    rng = np.random.default_rng(seed)
    problem = data.whole_problem(start.output)
    stages = _Pruner(sums, start, problem, params, has_validation=bool(data.validation)).stages(
        rng, stop
    )
    # A sum that is no better than a smaller one is left out.
    kept = np.flatnonzero(np.diff(np.minimum.accumulate(stages.losses), prepend=np.inf) < 0)
    sizes, n_terms = ([figures[k] for k in kept] for figures in (stages.sizes, stages.n_terms))
    programs = stages.programs[: n_terms[-1]]
    weights = stages.weights[kept, :, : 1 + n_terms[-1]]
    if validation := data.validation_problem(start.output.model_features):
        rows = sampled_rows(validation, params.loss, SAMPLE_SIZE, rng)
        scores = scores_of_each(programs, weights, validation, rows)
        losses, errors = np.transpose([Figures.of(each, rows) for each in scores])
    else:
        # No row is new to the mean, so a stage gets the held-out figures of sums of its size.
        losses, errors = held_out_figures([grown.curve for grown in sums], sizes)
        losses = np.maximum(losses, stages.losses[kept])
    by_stage = [each[:, : 1 + n] for each, n in zip(weights, n_terms, strict=True)]
    unscaled = [*map(params.loss.unscaled_loss, losses.tolist())]
    return JobResult(Front(programs, by_stage, unscaled, errors.tolist()))
