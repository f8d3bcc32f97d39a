"""Backward elimination: from the mean of some sums to ever smaller ones within the budget."""

import copy
import math
from dataclasses import replace

import numpy as np

from .._model.model import DecisionFunction
from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import OutputSpec, TrainingSet
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats32
from .params import BoostingParams, LengthPenalty
from .stepwise import StepwiseGLM
from .terms import WeightedSum
from .working_set import WorkingSet

# Elimination takes cubic time, so it starts from about this many terms at most.
_MAX_TERMS = 1200
# A smaller stage ends the front if it costs no more than this share of the loss, and of the gain.
_NEGLIGIBLE = 1e-4


def _largest(mean: WeightedSum, outputs: Floats32, n_terms: int) -> list[int]:
    """Return the places of the terms that move the scores most, in order."""
    if len(outputs) <= n_terms:
        return list(range(len(outputs)))
    sizes = np.abs(mean.weights[:, 1:]).sum(axis=0) * outputs[:, :4096].std(axis=1, dtype=float)
    return np.sort(np.argsort(-sizes)[:n_terms]).tolist()


def _student(
    rows: WorkingSet,
    mean: WeightedSum,
    params: BoostingParams,
    noise: float,
    rng: np.random.Generator,
) -> StepwiseGLM:
    """Return a model of the mean's terms, whose targets are mostly the mean's own predictions."""
    loss, pruning, problem = params.loss, params.pruning, rows.problem
    function = DecisionFunction.of_terms(problem.features, mean.programs)
    packed, weights = PackedFunction(function, len(mean.programs)), mean.weights.astype(np.float32)
    outputs = packed.outputs(problem.table, rows.rows, np.float32)
    student = copy.copy(rows)
    student.loss = loss.for_distillation()
    student.y = loss.inverse_link(weights[:, 1:] @ outputs + weights[:, :1])
    if student.loss is loss:  # under another loss, the targets would pull a quantile to the mean
        student.y += np.float32(pruning.target_share) * (rows.y - student.y)
    kept = _largest(mean, outputs, max(_MAX_TERMS // math.isqrt(len(weights)), params.budget // 2))
    programs, start = [mean.programs[k] for k in kept], mean.weights[:, [0, *(k + 1 for k in kept)]]
    penalty = LengthPenalty(pruning.penalty.min_gain * noise, pruning.penalty.ridge * noise)
    return StepwiseGLM(
        student, programs, outputs[kept], list(map(len, programs)), start, penalty, rng
    )


def prune(
    output: OutputSpec,
    params: BoostingParams,
    mean: WeightedSum,
    noise: float,
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[list[WeightedSum]]:
    """Return nested sums, from the intercept alone to the largest that is within the budget.

    The penalty is scaled by ``noise``. Out of time, it takes fewer rows and longer steps.
    """
    pruning, rng = params.pruning, np.random.default_rng(seed)
    problem = data.whole_problem(output.features, output.model_features)
    # In a large table, dropping a term may spoil rows that were too easy to be drawn.
    n_rows = min(max(pruning.n_rows, len(problem.y) // 10), 2 * pruning.n_rows)
    n_rows = min(n_rows // (8 if stop.expired else 1), rows_in_budget(len(mean.programs), 1 / 2))
    rows = WorkingSet.by_difficulty(problem, params.loss, mean, n_rows, rng)
    glm = _student(rows, mean, params, noise, rng)
    path, losses, size = list[WeightedSum](), list[float](), int(glm.lengths.sum())
    while size or not path:
        step = pruning.step / 2 if stop.expired else pruning.step
        glm.select(0, 0, int(size * step) if path else max(int(size * step**2), params.budget))
        if (size := int(glm.lengths.sum())) <= params.budget:
            path.insert(0, WeightedSum(tuple(glm.terms), glm.weights))
            losses.insert(0, rows.total_loss(glm.scores))
            glm.penalty = replace(glm.penalty, min_gain=0.0)
    # The largest sums may differ only by terms that add nothing.
    negligible = _NEGLIGIBLE * abs(min(losses[-1], losses[0] - losses[-1]))
    return JobResult(path[: int((np.array(losses) <= losses[-1] + negligible).argmax()) + 1])
