"""Which terms the user's constraints allow, and which sign their weights must have."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from .._formula.graph import Graph
from .._formula.lowering import lower_term
from .._formula.monotony import possible_slopes
from .._glm.penalty import TermTraits
from .._kernels.factors import VARIABLE_SHIFT
from .._model.constraints import Constraints
from .._model.features import Feature
from .._model.program import Program
from .._preprocessing.problem import Problem
from .._utils.typing import Mask
from .params import ROWS_PER_TERM
from .variables import Term, VariableSet, linear_factor


def weight_sign(
    program: Program, features: Sequence[Feature], constraints: Constraints
) -> int | None:
    """Return the sign that a term's weight must have: 0 if it is free, and None if none will do.

    A sum is monotone if each of its weighted terms is, so the constraint holds for any input.
    """
    columns, directions = {features[k].column for k in program.inputs}, constraints.directions
    if not constraints.allows(columns):
        return None
    if columns.isdisjoint(directions):
        return 0
    slopes = possible_slopes(lower_term(Graph(), program, features), directions)
    return sum(slopes) if len(slopes) < 2 else None


class TermRules:
    """The constraints, as they apply to the terms on some variables. ``given`` are the user's."""

    def __init__(
        self,
        variables: VariableSet,
        problem: Problem,
        constraints: Constraints,
        given: Sequence[Term],
    ) -> None:
        features = problem.model_features
        # No search has flattered the user's terms. They get the full ridge only if rows are few.
        self._given_ridge = min(ROWS_PER_TERM * len(given) / max(problem.n_informative, 1), 1)
        self._variables, self._features, self._constraints = variables, features, constraints
        self._given, self._signs = set(given), dict[Term, int | None]({(): 0})
        self._is_free = not (constraints.directions or constraints.limits_interactions)
        inputs = (
            [v.source] if isinstance(v.source, int) else v.source.inputs
            for v in variables.variables
        )
        self._columns = [frozenset(features[k].column for k in read) for read in inputs]
        self.directions = np.array(
            [self.sign((linear_factor(k),)) or 0 for k in range(len(variables))], np.float32
        )
        self._compatible = cache(
            lambda columns: [constraints.allows(columns | other) for other in self._columns]
        )

    def sign(self, term: Term) -> int | None:
        """Return the `weight_sign` of a term."""
        if self._is_free:
            return 0
        if term not in self._signs:
            program = self._variables.program(term)
            self._signs[term] = weight_sign(program, self._features, self._constraints)
        return self._signs[term]

    def traits(self, term: Term) -> TermTraits:
        """Return the traits of an allowed term while a sum grows, when categories cost nothing."""
        if term in self._given:
            return TermTraits(0, self._given_ridge, self.sign(term) or 0)
        length = self._variables.length(term)
        return TermTraits(length, length, self.sign(term) or 0)

    def may_interact(self, parents: Sequence[Term]) -> Mask:
        """Return by variable and parent whether their columns may be in one term."""
        if not self._constraints.limits_interactions:
            return np.ones((len(self._columns), 1), bool)
        columns = (
            frozenset().union(*(self._columns[factor >> VARIABLE_SHIFT] for factor in term))
            for term in parents
        )
        return np.array([*map(self._compatible, columns)]).T
