"""Which terms the user's constraints allow, and which sign their weights must have."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

import numpy as np

from ..._formula.signs import weight_sign
from ..._kernels.factors import VARIABLE_SHIFT
from ..._model.constraints import Constraints
from ..._model.size import has_many_categories, term_size
from ..._training.preprocessing.problem import Problem
from ..._utils.typing import Floats, Floats32, Mask
from ..terms import CONSTANT, Term, as_array, factors_of, first_gate, line, term_of
from ..variables import Variable, VariableSet


class TermRules:
    """The constraints, as they apply to the terms on some variables.

    ``given`` has the user's terms, and the share of the ridge that each gets.
    """

    def __init__(
        self,
        variables: VariableSet,
        problem: Problem,
        constraints: Constraints,
        given: Mapping[Term, float],
    ) -> None:
        self.variables = variables
        self.problem = problem
        self._features = problem.model_features
        self._constraints = constraints
        self._is_free = not (constraints.shapes or constraints.limits_interactions)
        self._given = given
        self._signs: dict[Term, int | None] = {CONSTANT: 0}
        self._name_sizes: dict[int, int] = {}
        self._long_tables = {
            k for k, feature in enumerate(self._features) if has_many_categories(feature)
        }
        self._names_many: list[bool] = []
        self._columns: list[frozenset[int]] = []
        self._describe(variables.variables)

    def add_variables(self, programs: Sequence[Variable]) -> None:
        """Add some variables that are programs. The others keep their places."""
        self.variables = self.variables.extended(programs)
        self._describe(programs)

    def _describe(self, variables: Sequence[Variable]) -> None:
        for source, *_ in variables:
            inputs = [source] if isinstance(source, int) else source.inputs
            self._names_many.append(not self._long_tables.isdisjoint(inputs))
            self._columns.append(frozenset(self._features[k].column for k in inputs))
        self._compatible: dict[frozenset[int], list[bool]] = {}

    def directions(self) -> Floats32:
        """Return the `_direction` of each variable."""
        directions = np.zeros(len(self.variables), np.float32)
        if not self._is_free:
            directions[:] = [*map(self._direction, range(len(directions)))]
        return directions

    def _direction(self, variable: int) -> int:
        """Return the way in which the score must move with a variable, over its thresholds."""
        sign = self.sign(line(variable))
        # A variable for one side of a turn has no line, but its gates all have one sign.
        return (self.sign(first_gate(variable)) if sign is None else sign) or 0

    def sign(self, term: Term) -> int | None:
        """Return the `weight_sign` of a term."""
        if self._is_free:
            return 0
        if term not in self._signs:
            program = self.variables.program(term)
            self._signs[term] = weight_sign(program, self._features, self._constraints)
        return self._signs[term]

    def signs(self, terms: Sequence[Term]) -> list[int] | int:
        """Return the signs of some allowed terms, or one for them all. A special code has none."""
        return 0 if self._is_free else [self.sign(term) or 0 for term in terms]

    def allowed(self, terms: Sequence[Term]) -> Iterable[bool]:
        """Return for each term whether it may have a weight."""
        return repeat(True) if self._is_free else (self.sign(term) is not None for term in terms)

    def traits(self, terms: Sequence[Term]) -> Floats:
        """Return a row of `TermTraits` for each allowed term, where categories cost nothing."""
        traits = np.empty((3, len(terms)))
        traits[:2] = self.variables.lengths(terms)
        traits[2] = self.signs(terms)
        for place, term in enumerate(terms if self._given else ()):
            if term in self._given:
                traits[:2, place] = 0.0, self._given[term]
        return traits.T

    def pruning_traits(self, terms: Sequence[Term]) -> Floats:
        """Return `traits` whose sizes count the categories that a term names, as the limit does."""
        traits = self.traits(terms)
        # The last is for `NO_FACTOR`.
        are_long = np.array([*self._names_many, False])
        may_count_more = are_long[as_array(terms) >> VARIABLE_SHIFT].any(axis=1)
        for t in np.flatnonzero(may_count_more & (traits[:, 0] > 0)).tolist():
            traits[t, 0] += sum(map(self._size_of_names, factors_of(terms[t])))
        return traits

    def _size_of_names(self, factor: int) -> int:
        """Return the instructions that a factor counts as beyond its own."""
        if factor not in self._name_sizes:
            program = self.variables.program(term_of(factor))
            self._name_sizes[factor] = term_size(program, self._features) - len(program)
        return self._name_sizes[factor]

    def may_interact(self, parents: Sequence[Term]) -> Mask:
        """Return by parent and variable whether their columns may be in one term."""
        if not self._constraints.limits_interactions:
            return np.ones((len(parents), len(self._columns)), bool)
        return np.array([*map(self._compatible_with, parents)])

    def _compatible_with(self, term: Term) -> list[bool]:
        read = frozenset().union(*(self._columns[f >> VARIABLE_SHIFT] for f in factors_of(term)))
        if read not in self._compatible:
            allows = self._constraints.allows
            self._compatible[read] = [allows(read | other) for other in self._columns]
        return self._compatible[read]
