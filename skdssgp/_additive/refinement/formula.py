"""The model while it is being refined: a weighted sum of programs on some features."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..._glm.rows import Rows
from ..._model.features import Feature
from ..._model.program import Program
from ..._training.preprocessing.problem import Problem
from ..._training.sums import scores_of_each
from ..._utils.typing import Floats, Floats32


class NewTerm(NamedTuple):
    """A program on features of its own, and its weight for each output."""

    program: Program
    features: Sequence[Feature]
    weights: Floats


class WeightedTerms(NamedTuple):
    """Programs, and for each output a row of ``weights``: the intercept, then one for each."""

    features: tuple[Feature, ...]
    programs: tuple[Program, ...]
    weights: Floats

    def on(self, problem: Problem) -> Problem:
        """Return a problem's rows with these features."""
        return replace(problem, features=self.features, model_features=self.features)

    def scores(self, problem: Problem, rows: Rows) -> Floats32:
        """Return the sum plus the offsets, by output and row."""
        return next(scores_of_each(self.programs, self.weights[None], self.on(problem), rows))

    def with_terms(self, terms: Iterable[NewTerm]) -> Self:
        """Return the sum with more terms. The features that it has keep their places."""
        features = list(self.features)
        programs = list(self.programs)
        weights = [self.weights]
        for program, new_features, new_weights in terms:
            programs.append(program.renumbered({k: len(features) + k for k in program.inputs}))
            features += new_features
            weights.append(new_weights[:, None])
        return type(self)(tuple(features), tuple(programs), np.hstack(weights))
