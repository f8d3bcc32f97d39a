"""The outputs of programs on a problem's rows, and the scores of weighted sums of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._glm.rows import Rows
from .._model.model import DecisionFunction
from .._model.program import Program
from .._utils.floats import bounded
from .._utils.memory import rows_in_budget
from .._utils.threads import map_row_slices
from .._utils.typing import Floats, Floats32, Indices
from .prediction.packing import PackedFeatures
from .prediction.predictor import PackedFunction
from .preprocessing.problem import Problem


def read_features(problem: Problem, indices: Sequence[int], rows: Indices) -> Floats32:
    """Return some features by feature and row."""
    return PackedFeatures([problem.features[k] for k in indices]).values(problem.table, rows)


def packed_programs(
    problem: Problem, programs: Sequence[Program], weights: Floats | None = None
) -> PackedFunction:
    """Return the function that gives the outputs of some programs on the search's features.

    Its scores are those of any ``weights``.
    """
    function = DecisionFunction.of_terms(problem.features, programs)
    return PackedFunction(function, len(programs), weights)


def program_outputs(problem: Problem, programs: Sequence[Program], rows: Indices) -> Floats32:
    """Return the outputs of some programs on the search's features, by program and row."""
    return packed_programs(problem, programs).outputs(problem.table, rows, np.float32)


def scores_of_each(
    programs: Sequence[Program], weights: Floats, problem: Problem, rows: Rows
) -> Iterator[Floats32]:
    """Yield each weighted sum plus the offsets, by output and row. One pass serves many sums.

    ``weights`` has for each sum and output the intercept, and then a weight for each program.
    """
    function = DecisionFunction.of_terms(problem.features, programs)
    batch_size = max(rows_in_budget(rows.y.size, 1), 1)
    for first in range(0, len(weights), batch_size):
        batch = weights[first : first + batch_size].reshape(-1, weights.shape[2])
        scores = _scores(PackedFunction(function, weights=batch), len(batch), problem, rows)
        for of_sum in scores.reshape(-1, *rows.y.shape):
            yield of_sum + rows.offsets


def _scores(packed: PackedFunction, n_scores: int, problem: Problem, rows: Rows) -> Floats32:
    """Return a function's scores as finite float32, computed by the threads of this job."""
    scores = np.empty((n_scores, len(rows)), np.float32)

    def fill(part: slice) -> None:
        for chunk, raw, _ in packed.stream(problem.table, rows.indices[part]):
            scores[:, part][:, chunk] = bounded(raw)

    map_row_slices(fill, len(rows))
    return scores
