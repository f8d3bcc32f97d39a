"""Rows on which the variables are read once, for many terms to be computed from."""

from collections.abc import Sequence

import numpy as np

from .._glm.design import Candidates
from .._glm.rows import Rows
from .._training.preprocessing.problem import Problem
from .._utils.memory import chunks, rows_in_budget
from .._utils.typing import Floats32, Indices
from .constraints.rules import TermRules
from .sums import WeightedSum
from .terms import Term, variables_read
from .variables import VariableSet


class LoadedRows:
    """Some ``rows`` of a problem, and the values of the variables that were asked for so far.

    Variables may be added between calls. Those that exist must keep their places.
    """

    def __init__(self, problem: Problem, rows: Rows) -> None:
        self.rows = rows
        self._problem = problem
        self._values = np.empty((0, len(rows)), np.float32)
        self._is_read = np.zeros(0, bool)

    def values(self, variables: VariableSet, needed: Indices | None = None) -> Floats32:
        """Return the values by variable and row. Only the ``needed`` ones are sure to be set."""
        needed = np.arange(len(variables)) if needed is None else needed
        if not len(self._values) and len(needed) == len(variables):
            self._values = variables.values(self._problem, self.rows.indices)
            self._is_read = np.ones(len(variables), bool)
        self._make_room(len(variables))
        if len(unread := needed[~self._is_read[needed]]):
            read = variables.take(unread).reader(self._problem)
            for chunk in chunks(len(self.rows), len(unread)):
                self._values[unread, chunk] = read(self.rows.indices[chunk])
            self._is_read[unread] = True
        return self._values[: len(variables)]

    def _make_room(self, n_variables: int) -> None:
        if n_variables <= len(self._values):
            return
        # Only rows that outlive a round, as validation rows do, need room for more variables.
        n_spare = min(len(self._values), rows_in_budget(len(self.rows), 1 / 4))
        values = np.empty((n_variables + n_spare, len(self.rows)), np.float32)
        read = np.flatnonzero(self._is_read)
        values[read] = self._values[read]
        self._values = values
        self._is_read = np.append(self._is_read, np.zeros(len(values) - len(self._is_read), bool))

    def values_for(self, variables: VariableSet, terms: Sequence[Term]) -> Floats32:
        """Return `values` that have all that some terms read."""
        if self._is_read[: len(variables)].sum() == len(variables):
            return self._values[: len(variables)]
        return self.values(variables, variables_read(terms))

    def scores(self, weighted: WeightedSum) -> Floats32:
        """Return a sum plus the offsets, by output and row."""
        # Variables are read to be kept only while they would all fit in the memory budget.
        if len(self.rows) > rows_in_budget(len(weighted.variables), 1):
            return weighted.scores(self._problem, self.rows)
        return weighted.scores_from(self.values_for(weighted.variables, weighted.terms), self.rows)

    def candidates(self, rules: TermRules, terms: Sequence[Term]) -> Candidates:
        """Return some terms as the solver takes them."""
        values = self.values_for(rules.variables, terms)
        return Candidates(terms, rules.variables.outputs(values, terms), rules.traits(terms))
