"""The outputs of programs on a problem's rows, and the scores of weighted sums of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._glm.rows import Rows
from .._model.model import DecisionFunction
from .._model.program import Program
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import Problem
from .._utils.floats import bounded
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats, Floats32, Indices


def packed_programs(problem: Problem, programs: Sequence[Program]) -> PackedFunction:
    """Return the function that gives the outputs of some programs on the search's features."""
    return PackedFunction(DecisionFunction.of_terms(problem.features, programs), len(programs))


def program_outputs(problem: Problem, programs: Sequence[Program], rows: Indices) -> Floats32:
    """Return the outputs of some programs on the search's features, by program and row."""
    return packed_programs(problem, programs).outputs(problem.table, rows, np.float32)


def scores_of_each(
    programs: Sequence[Program], weights: Floats, problem: Problem, rows: Rows
) -> Iterator[Floats32]:
    """Yield each sum's value plus the offsets, by output and row. One pass serves many sums.

    ``weights`` has for each sum and output the intercept, and then a weight for each program.
    """
    packed, batch_size = packed_programs(problem, programs), max(rows_in_budget(rows.y.size, 1), 1)
    for first in range(0, len(weights), batch_size):
        batch = weights[first : first + batch_size].reshape(-1, weights.shape[2])
        scores = np.empty((len(batch), len(rows)), np.float32)
        for chunk, _, outputs in packed.stream(problem.table, rows.indices):
            scores[:, chunk] = bounded(batch[:, 1:] @ outputs + batch[:, :1])
        yield from (part + rows.offsets for part in scores.reshape(-1, *rows.y.shape))
