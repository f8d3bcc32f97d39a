"""A weighted sum of programs, which is the model while it is being fitted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._glm.rows import Rows
from .._model.model import DecisionFunction
from .._model.program import Program
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import Problem
from .._utils.floats import bounded
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats, Floats32, Indices


def program_outputs(problem: Problem, programs: Sequence[Program], rows: Indices) -> Floats32:
    """Return the outputs of some programs on the search's features, by program and row."""
    function = DecisionFunction.of_terms(problem.features, programs)
    return PackedFunction(function, len(programs)).outputs(problem.table, rows, np.float32)


class WeightedSum(NamedTuple):
    """Some programs, and for each output a row of ``weights``: the intercept, then one for each."""

    programs: tuple[Program, ...]
    weights: Floats

    def weights_on(self, programs: Sequence[Program]) -> Floats:
        """Return the intercepts and the weights of other programs, which are zero for new ones."""
        places = {program: place for place, program in enumerate(programs, start=1)}
        # Two terms may be one program. Those that are not wanted go to a spare last column.
        weights = np.zeros((len(self.weights), len(programs) + 2))
        np.add.at(weights.T, [0, *(places.get(p, -1) for p in self.programs)], self.weights.T)
        return weights[:, :-1]

    @classmethod
    def mean(cls, sums: Sequence[Self]) -> Self:
        """Return the mean of some sums, with equal programs merged."""
        programs = tuple(dict.fromkeys(program for each in sums for program in each.programs))
        return cls(programs, np.mean([each.weights_on(programs) for each in sums], axis=0))


def scores_of_each(sums: Sequence[WeightedSum], problem: Problem, rows: Rows) -> Iterator[Floats32]:
    """Yield each sum's value plus the offsets, by output and row. One pass serves many sums."""
    batch_size = max(rows_in_budget(rows.y.size, 1), 1)
    for batch in (sums[k : k + batch_size] for k in range(0, len(sums), batch_size)):
        programs = [*dict.fromkeys(program for each in batch for program in each.programs)]
        weights = np.vstack([each.weights_on(programs) for each in batch])
        function = DecisionFunction.of_terms(problem.features, programs)
        # The kernel adds up one sum quickest, and a matrix product several.
        n_outputs = len(programs) * (len(batch) > 1)
        packed = PackedFunction(function, n_outputs, None if n_outputs else weights)
        scores = np.empty((len(weights), len(rows)), np.float32)
        for chunk, raw, outputs in packed.stream(problem.table, rows.indices):
            scores[:, chunk] = bounded(
                weights[:, 1:] @ outputs + weights[:, :1] if n_outputs else raw
            )
        yield from (part + rows.offsets for part in np.split(scores, len(batch)))
