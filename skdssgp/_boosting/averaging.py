"""Averaging the grown sums, and pruning their mean into nested models within the limits."""

import math
from collections.abc import Sequence
from itertools import compress
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from .._glm.design import Candidates
from .._glm.penalty import TermTraits
from .._glm.pruning import HASTE, Curve, eliminate, exchange, held_out_figures, justified_size
from .._glm.rows import Rows
from .._glm.solver import StepwiseGLM
from .._history.metrics import SAMPLE_SIZE
from .._model.program import Program
from .._model.size import term_size
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import OutputSpec, Problem, TrainingSet
from .._training.checking import checked
from .._training.sums import WeightedSum, program_outputs, scores_of_each
from .._training.working_set import SPOILT, WorkingSets, sampled_rows
from .._utils.floats import TINY
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats
from .growth import GrownSum
from .params import SMALL_MODEL, TRUTH_SHARE, WORKING_SIZE, BoostingParams, pruning_penalty
from .rules import weight_sign
from .support import are_supported

# Elimination takes cubic time, so it starts from about this many terms at most.
_MAX_TERMS = 1200
# The size up to which the sums share most of their terms.
_SHARED_SIZE = 4


class Front(NamedTuple):
    """Some programs, and for each stage the weights of the first few, its loss and its error."""

    programs: tuple[Program, ...]
    weights: Sequence[Floats]
    losses: Sequence[float]
    errors: Sequence[float]


class _Pruner:
    """Fits ever fewer terms to the predictions of the mean of some sums. ``given`` terms stay."""

    def __init__(
        self,
        sums: Sequence[GrownSum],
        given: Sequence[Program],
        problem: Problem,
        params: BoostingParams,
    ) -> None:
        self._given, self._problem, self._params = set(given), problem, params
        mean = WeightedSum.mean([grown.terms for grown in sums])
        programs = tuple(dict.fromkeys([*given, *mean.programs]))
        self.mean = WeightedSum(programs, mean.weights_on(programs))
        table, min_support = problem.as_predicted().table, params.constraints.min_support
        self._is_eligible = are_supported(table, problem.model_features, programs, min_support)
        self._is_eligible[: len(given)] = True
        self._dispersion = median_low(grown.dispersion for grown in sums)
        # The mean may be larger than one sum. The larger those are, the fewer terms they share,
        # and the more room it needs for what averaging has gained.
        size = justified_size([grown.curve for grown in sums])
        self._max_size = min(size + size * max(size - 2, 0) // _SHARED_SIZE, params.budget)

    def _traits(self, program: Program) -> TermTraits:
        features = self._problem.model_features
        sign = weight_sign(program, features, self._params.constraints) or 0
        size = 0 if program in self._given else term_size(program, features)
        return TermTraits(size, len(program) * bool(size), sign)

    def _path(
        self, rows: Rows, rng: np.random.Generator, stop: StopToken
    ) -> dict[int, WeightedSum]:
        """Return the sums that pruning gives on a working set, by size from no term up."""
        mean, max_size, max_terms = self.mean, self._max_size, self._params.max_terms
        outputs = program_outputs(self._problem, mean.programs, rows.indices)
        terms = Candidates(mean.programs, outputs, [*map(self._traits, mean.programs)])
        scores = rows.scores(outputs, mean.weights)
        effects = np.abs(mean.weights[:, 1:]).sum(axis=0) * [output.std() for output in outputs]
        effects[: len(self._given)] = np.inf
        ranked = [k for k in np.argsort(-effects, kind="stable") if self._is_eligible[k]]
        n_terms = max(_MAX_TERMS // math.isqrt(len(scores)), self._params.budget // 2)
        first = terms.take(sorted(k for k in ranked[: n_terms + len(self._given)] if effects[k]))
        penalty = pruning_penalty(self._dispersion)
        rows, path = rows.distilling(scores, TRUTH_SHARE), dict[int, WeightedSum]()
        glm = StepwiseGLM(rows, penalty, first, mean.weights_on(first.terms), rng)
        steps = eliminate(glm, max_size, max_terms, max_size, lambda: stop.expired)
        for n_before, limit in enumerate(steps):
            # Only the largest sum may take other terms, as the smaller ones must be part of it.
            if not n_before and 0 < limit.size <= SMALL_MODEL and not stop.expired:
                single = [k for k in ranked if len(mean.programs[k]) == 1]
                exchange(glm, terms.take(sorted({*ranked[: 2 * SMALL_MODEL], *single})), limit)
            if glm.size <= max_size and glm.n_terms <= max_terms:
                path[glm.size] = WeightedSum(tuple(glm.terms), glm.weights)
        return dict(sorted(path.items()))

    def stages(
        self, rng: np.random.Generator, stop: StopToken
    ) -> list[tuple[int, WeightedSum, float]]:
        """Return the size of each pruned sum, the sum, and its loss on all the rows.

        In a large table, dropping a term may spoil rows that were too easy to be in the working
        set. So if a sum's loss on all the rows is well above that on the working set, the rows that
        it got wrong join the set, and the mean is pruned once more.
        """
        problem, loss = self._problem, self._params.loss
        size = min(2 * WORKING_SIZE, rows_in_budget(len(self.mean.programs), 1 / 2))
        working_sets = WorkingSets(problem, loss, size // HASTE**2 if stop.expired else size, rng)
        # Pruning goes from the mean to a constant, so it needs the rows that are hard for either.
        attempts, spoilt = list[list[Any]](), [self.mean, working_sets.constant]
        while spoilt and len(attempts) < (1 if stop.expired else 2):
            path = self._path(rows := working_sets.draw(*spoilt), rng, stop)
            sums = [*path.values(), *[self.mean] * working_sets.is_sampling]
            sums, losses = checked(sums, problem, loss, stop)
            # A sum that is no better than a smaller one is left out.
            is_better = np.diff(np.minimum.accumulate(losses), prepend=np.inf) < 0
            attempts.append([*compress(zip(path, sums, losses, strict=False), is_better)])
            if not working_sets.is_sampling:
                break
            expected = [rows.total(rows.losses(s)) for s in scores_of_each(sums, problem, rows)]
            floor = loss.resolution * losses[0] + TINY
            ratios = np.add(losses, floor) / (np.divide(expected, rows.total_weight) + floor)
            # The last sum is the mean, which was not fitted to this set.
            spoilt = [*compress(sums, ratios > SPOILT * max(ratios[-1], 1))]
        return min(attempts, key=lambda stages: stages[-1][-1])


def prune(
    sums: Sequence[GrownSum],
    given: Sequence[Program],
    output: OutputSpec,
    params: BoostingParams,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[Front]:
    """Return the front of the mean of some sums. Out of time, it takes fewer rows and steps."""
    rng, problem = np.random.default_rng(seed), data.whole_problem(output)
    stages = _Pruner(sums, given, problem, params).stages(rng, stop)
    sizes, pruned, training_losses = zip(*stages, strict=True)
    if validation := data.validation_problem(output.model_features):
        rows = sampled_rows(validation, params.loss, SAMPLE_SIZE, rng)
        _, losses, errors, _ = Curve.measure(
            sizes, scores_of_each(pruned, validation, rows), rows, 1
        )
    else:
        # No row is new to the mean, so a stage gets the held-out figures of sums of its size.
        losses, errors = held_out_figures([grown.curve for grown in sums], sizes)
        losses = np.maximum(losses, training_losses)
    order, weights = dict.fromkeys(given), []
    for stage in pruned:
        order |= dict.fromkeys(stage.programs)
        weights.append(stage.weights_on([*order]))
    unscaled = [*map(params.loss.unscaled_loss, losses.tolist())]
    return JobResult(Front(tuple(order), weights, unscaled, errors.tolist()))
