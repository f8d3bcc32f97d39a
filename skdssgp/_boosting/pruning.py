"""Backward elimination: from the mean of some sums to ever smaller ones within the limits."""

import math
from bisect import bisect, bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._model.program import Program
from .._model.size import term_size
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import OutputSpec, TrainingSet
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats32, Mask
from .front import SIZES, Curve, Front, smaller_size
from .params import BoostingParams
from .rules import weight_sign
from .stepwise import StepwiseGLM, TermTraits
from .terms import WeightedSum, program_outputs
from .working_set import WorkingSet

# Elimination takes cubic time, so it starts from about this many terms at most.
_MAX_TERMS = 1200
# The terms that may return in an exchange.
_MAX_OFFERED = 300


@dataclass(frozen=True, eq=False)
class Teacher:
    """The ``mean`` that is pruned, and the ``curves`` of one run's sums.

    Only its ``eligible`` terms may stay, and the ``given`` ones must. The best sum leaves the
    share ``unexplained`` of the loss.
    """

    mean: WeightedSum
    curves: Sequence[Curve]
    eligible: Mask
    given: Sequence[Program]
    unexplained: float


def _largest(teacher: Teacher, outputs: Floats32, n_terms: int) -> list[int]:
    """Return the places of the eligible terms that move the scores most, in order."""
    places = np.flatnonzero(teacher.eligible)
    if len(places) > n_terms:
        weights = np.abs(teacher.mean.weights[:, 1:]).sum(axis=0)
        sizes = weights * outputs[:, :4096].std(axis=1, dtype=float)
        sizes[: len(teacher.given)] = np.inf
        places = np.sort(places[np.argsort(-sizes[places])[:n_terms]])
    return places.tolist()


def _student(
    rows: WorkingSet,
    outputs: Floats32,
    teacher: Teacher,
    params: BoostingParams,
    rng: np.random.Generator,
) -> StepwiseGLM:
    """Return a model of the mean's terms, whose targets are mostly the mean's own predictions."""
    pruning, mean, given = params.pruning, teacher.mean, set(teacher.given)
    features, n_outputs = rows.problem.model_features, len(mean.weights)
    student = rows.distilling(mean.weights, outputs, pruning.target_share)

    def traits(program: Program) -> TermTraits:
        sign = weight_sign(program, features, params.constraints) or 0
        if program in given:
            return TermTraits(1, 0, sign)
        return TermTraits(len(program), term_size(program, features), sign)

    n_terms = max(_MAX_TERMS // math.isqrt(n_outputs), params.budget // 2) + len(given)
    kept = _largest(teacher, outputs, n_terms)
    programs = [mean.programs[k] for k in kept]
    start, penalty = mean.weights_on(programs), params.pruning_penalty(teacher.unexplained)
    return StepwiseGLM(student, programs, outputs[kept], traits, start, penalty, rng)


def _path(
    glm: StepwiseGLM, outputs: Mapping[Program, Floats32], params: BoostingParams, stop: StopToken
) -> tuple[list[WeightedSum], list[int]]:
    """Return nested sums and their sizes, from no searched term to the most within the limits."""
    path, sizes, max_terms = list[WeightedSum](), list[int](), params.max_terms
    size, count = int(glm.sizes.sum()), int(np.count_nonzero(glm.sizes))
    others: dict[Program, Floats32] = {}
    while size or not path:
        # The limit that is further away says whether terms are weighed by their size.
        by_count = count * params.budget > size * max_terms
        now, limit = (count, max_terms) if by_count else (size, params.budget)
        n_steps = 4 if stop.expired else 1
        target = smaller_size(now, n_steps) if path else max(smaller_size(now, 2 * n_steps), limit)
        if not others and count <= _MAX_OFFERED:
            others = {program: outputs[program] for program in glm.terms}
        glm.select(0, 0, target, by_count)
        if not path and now > target == limit and 0 < limit <= params.pruning.exchange_size:
            for _ in range(0 if stop.expired else 2):
                glm = glm.exchanged(others, limit, by_count)
        size, count = int(glm.sizes.sum()), int(np.count_nonzero(glm.sizes))
        if size <= params.budget and count <= max_terms:
            path.insert(0, WeightedSum(tuple(glm.terms), glm.weights))
            sizes.insert(0, size)
            glm.penalty = replace(glm.penalty, min_gain=0.0)
    return path, sizes


def _justified_budget(curves: Sequence[Curve], params: BoostingParams) -> int:
    """Return as much of the budget as the sums' held-out rows justify."""
    largest = min(params.budget, max(own.sizes[-1] for own in curves))
    sizes = [*SIZES[: bisect_left(SIZES, largest)], largest]
    size = Curve.pooled(curves, sizes).justified_size(params.pruning)
    return min(params.size_of_mean(size, len(curves)), params.budget)


def prune(
    output: OutputSpec,
    params: BoostingParams,
    teacher: Teacher,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[Front]:
    """Return the front of the mean. Out of time, it takes fewer rows and longer steps."""
    pruning, rng, mean = params.pruning, np.random.default_rng(seed), teacher.mean
    problem = data.whole_problem(output.features, output.model_features)
    # In a large table, dropping a term may spoil rows that were too easy to be drawn.
    n_rows = min(max(pruning.n_rows, len(problem.y) // 10), 2 * pruning.n_rows)
    n_rows = min(n_rows // (8 if stop.expired else 1), rows_in_budget(len(mean.programs), 1 / 2))
    rows = WorkingSet.by_difficulty(problem, params.loss, mean, n_rows, rng)
    outputs = program_outputs(problem, mean.programs, rows.rows)
    glm = _student(rows, outputs, teacher, params, rng)
    if not (validation := data.validation_problem(output.model_features)):
        params = replace(params, budget=_justified_budget(teacher.curves, params))
    path, sizes = _path(glm, dict(zip(mean.programs, outputs, strict=True)), params, stop)
    if validation:
        width = len(path) * params.loss.n_outputs
        held_out = WorkingSet.sampled(validation, params.loss, width, rng)
        scores = (own.scores(validation, held_out.rows) for own in path)
        curve = Curve.measure(sizes, scores, held_out)
        n_stages = bisect(sizes, curve.justified_size(pruning))
    else:
        curve, n_stages = Curve.pooled(teacher.curves, sizes), len(sizes)
    order, stages = dict.fromkeys(teacher.given), []
    for own in path[:n_stages]:
        order |= dict.fromkeys(own.programs)
        stages.append(own.weights_on([*order]))
    losses = map(params.loss.unscaled_loss, (curve.losses[:n_stages] @ curve.weights).tolist())
    return JobResult(Front(tuple(order), stages, [*losses], curve.errors[:n_stages].tolist()))
