"""A weighted sum of programs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._model.model import DecisionFunction
from .._model.program import Program
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import Problem
from .._utils.typing import Floats, Floats32, Indices


def program_outputs(problem: Problem, programs: Sequence[Program], rows: Indices) -> Floats32:
    """Return the outputs of some programs on the search's features, by program and row."""
    function = DecisionFunction.of_terms(problem.features, programs)
    return PackedFunction(function, len(programs)).outputs(problem.table, rows, np.float32)


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """Some programs, and for each output a row of ``weights``: the intercept, then one for each."""

    programs: tuple[Program, ...]
    weights: Floats

    @property
    def n_instructions(self) -> int:
        return sum(map(len, self.programs))

    def stream(self, problem: Problem, rows: Indices) -> Iterator[tuple[slice, Floats32]]:
        """Yield each chunk of the rows as a slice, and the sum's value there by output and row."""
        function = DecisionFunction.of_terms(problem.features, self.programs)
        for chunk, scores, _ in PackedFunction(function, weights=self.weights).stream(
            problem.table, rows
        ):
            yield chunk, scores.clip(-1e18, 1e18).astype(np.float32)

    def scores(self, problem: Problem, rows: Indices) -> Floats32:
        """Return the sum's value by output and row."""
        return np.hstack([scores for _, scores in self.stream(problem, rows)])

    def weights_on(self, programs: Sequence[Program]) -> Floats:
        """Return the intercepts and the weights of other programs, which are zero for new ones."""
        places = {program: place for place, program in enumerate(self.programs, start=1)}
        padded = np.column_stack([self.weights, np.zeros(len(self.weights))])
        return padded[:, [0, *(places.get(program, -1) for program in programs)]]

    @classmethod
    def mean(cls, sums: Sequence["WeightedSum"]) -> "WeightedSum":
        """Return the mean of some sums, with equal programs merged."""
        programs = dict.fromkeys(program for terms in sums for program in terms.programs)
        places = {program: place for place, program in enumerate(programs, start=1)}
        weights = np.zeros((len(sums[0].weights), 1 + len(places)))
        for terms in sums:
            np.add.at(weights.T, [0, *map(places.__getitem__, terms.programs)], terms.weights.T)
        return cls(tuple(places), weights / len(sums))
