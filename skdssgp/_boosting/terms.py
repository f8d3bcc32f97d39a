"""A weighted sum of programs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._model.features import Feature
from .._model.model import DecisionFunction
from .._model.program import Program
from .._utils.typing import Floats


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """Some programs, and ``weights`` that hold the intercept and then one for each program."""

    programs: tuple[Program, ...]
    weights: Floats

    @property
    def n_instructions(self) -> int:
        return sum(map(len, self.programs))

    def function(self, features: tuple[Feature, ...]) -> DecisionFunction:
        """Return the sum as a decision function on these features."""
        intercept, *weights = self.weights.tolist()
        return DecisionFunction(features, self.programs, tuple(weights), intercept)

    @classmethod
    def mean(cls, sums: Sequence["WeightedSum"]) -> "WeightedSum":
        """Return the mean of some sums, with equal programs merged."""
        totals: dict[Program, float] = {}
        for terms in sums:
            for program, weight in zip(terms.programs, terms.weights[1:], strict=True):
                totals[program] = totals.get(program, 0.0) + weight
        intercept = sum(terms.weights[0] for terms in sums)
        return cls(tuple(totals), np.array([intercept, *totals.values()]) / len(sums))
