"""Backward elimination: from the mean of some sums to ever smaller ones within the budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .._parallel.progress import JobResult
from .._parallel.stopping import StopToken
from .._preprocessing.problem import OutputSpec, TrainingSet
from .._utils.memory import rows_in_budget
from .params import BoostingParams
from .stepwise import StepwiseGLM
from .terms import WeightedSum
from .working_set import WorkingSet

# Nested sums from the largest to the intercept alone, each with its loss.
PruningPath = list[tuple[WeightedSum, float]]


def pruning_path(
    output: OutputSpec,
    params: BoostingParams,
    sums: Sequence[WeightedSum],
    seed: int,
    data: TrainingSet,
    stop: StopToken,
) -> JobResult[PruningPath]:
    """Return the pruning path of the mean of ``sums``.

    Its sums are fitted to the mean's predictions. Fitting the labels would undo the averaging.
    Out of time, it takes fewer rows and longer steps.
    """
    mean, pruning, budget = WeightedSum.mean(sums), params.pruning, params.budget()
    n_rows = pruning.n_rows // 8 if stop.expired else pruning.n_rows
    n_rows = min(n_rows, rows_in_budget(len(mean.programs) + 1, 1 / 2))
    rng = np.random.default_rng(seed)
    rows = WorkingSet.by_difficulty(data.problem(output), params.loss, mean, n_rows, rng)
    rows.y = params.loss.inverse_link(np.nan_to_num(rows.scores(mean)))
    glm, size = StepwiseGLM(rows, mean, pruning.penalty), mean.n_instructions
    path: PruningPath = []
    while True:
        step = pruning.step / 2 if stop.expired else pruning.step
        size = int(size * step) if path else max(int(size * step**2), budget)
        glm.select([], 0, size)
        terms = glm.terms
        if (size := terms.n_instructions) <= budget:
            path.append((terms, glm.loss))
            if not size:
                return JobResult(path)
            glm.penalty = replace(pruning.penalty, min_gain=0.0)


def _joint_path(paths: Sequence[PruningPath]) -> list[tuple[int, ...]]:
    """Order the outputs' pruning steps by loss added per instruction removed.

    Returns the position on each path after each step, starting from the largest sums.
    """
    steps = []
    for k, path in enumerate(paths):
        pairs = pairwise(path)
        costs = [(b[1] - a[1]) / (a[0].n_instructions - b[0].n_instructions) for a, b in pairs]
        steps += [(cost, k) for cost in np.maximum.accumulate(costs).tolist()]
    positions = [(0,) * len(paths)]
    for _, k in sorted(steps):
        positions.append(tuple(at + (j == k) for j, at in enumerate(positions[-1])))
    return positions


def nested_sums(paths: Sequence[PruningPath], params: BoostingParams) -> list[list[WeightedSum]]:
    """Return each stage's sum for each output, from the smallest to the largest within budget."""
    stages, limit = list[list[WeightedSum]](), float(params.budget(len(paths)))
    for positions in _joint_path(paths):
        sums = [path[at][0] for path, at in zip(paths, positions, strict=True)]
        if (size := sum(terms.n_instructions for terms in sums)) <= limit:
            stages.insert(0, sums)
            limit = params.pruning.stage_ratio * size
    return stages
