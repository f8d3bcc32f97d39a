"""A weighted sum of terms, which is the model while it is being fitted."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._glm.rows import Rows
from .._kernels.factors import NO_FACTOR, VARIABLE_SHIFT
from .._training.preprocessing.problem import Problem
from .._utils.floats import bounded
from .._utils.threads import map_row_slices
from .._utils.typing import Floats, Floats32, Indices
from .terms import CONSTANT, Term, as_array, from_array, variables_read
from .variables import Variable, VariableSet


class WeightedSum(NamedTuple):
    """Some terms, and for each output a row of ``weights``: the intercept, then one for each."""

    variables: VariableSet
    terms: Sequence[Term]
    weights: Floats

    def with_terms(self, terms: Sequence[Term]) -> Self:
        """Return the same sum with more terms, whose weights are zero."""
        weights = np.hstack([self.weights, np.zeros((len(self.weights), len(terms)))])
        return self._replace(terms=[*self.terms, *terms], weights=weights)

    def weights_on(self, terms: Sequence[Term]) -> Floats:
        """Return the intercepts and the weights of other terms, which are zero for new ones."""
        places = {term: place for place, term in enumerate(terms, start=1)}
        # Terms that are not wanted go to a spare last column.
        weights = np.zeros((len(self.weights), len(terms) + 2))
        np.add.at(weights.T, [0, *(places.get(term, -1) for term in self.terms)], self.weights.T)
        return weights[:, :-1]

    @property
    def size(self) -> int:
        """The instructions of all the terms."""
        return int(self.variables.lengths(self.terms).sum())

    def on_variables(self, variables: VariableSet, places: Indices) -> Self:
        """Return the same sum on other variables, where variable ``k`` is at ``places[k]``."""
        factors = as_array(self.terms)
        is_factor = factors != NO_FACTOR
        old = factors[is_factor] >> VARIABLE_SHIFT
        factors[is_factor] += (places[old] - old) << VARIABLE_SHIFT
        # As an unsigned number, `NO_FACTOR` comes last.
        factors.view(np.uint32).sort(axis=1)
        return self._replace(variables=variables, terms=from_array(factors))

    def scores_from(self, values: Floats32, rows: Rows) -> Floats32:
        """Return the sum plus the offsets by output and row, given its variables' values there."""
        return self.variables.weighted(values, [CONSTANT, *self.terms], self.weights) + rows.offsets

    def scores(self, problem: Problem, rows: Rows) -> Floats32:
        """Return the same for any number of rows, of which a part is read at a time."""
        used = variables_read(self.terms)
        places = np.zeros(len(self.variables), np.int64)
        places[used] = np.arange(len(used))
        variables, terms, weights = self.on_variables(self.variables.take(used), places)
        read = variables.reader(problem)

        def of_part(part: slice) -> Floats32:
            return variables.weighted(read(rows.indices[part]), [CONSTANT, *terms], weights)

        return bounded(np.hstack(map_row_slices(of_part, len(rows)))) + rows.offsets


def mean(sums: Sequence[WeightedSum], leading: WeightedSum | None = None) -> WeightedSum:
    """Return the mean of some sums on the variables that they use, with equal terms merged.

    The terms of ``leading`` come first, even if no sum has them.
    """
    n_sums = len(sums)
    sums = [leading, *sums] if leading else sums
    used = [
        {k: model.variables.variables[k] for k in variables_read(model.terms).tolist()}
        for model in sums
    ]
    distinct = {
        _identity(variable): variable for by_place in used for variable in by_place.values()
    }
    # The features come first.
    order = sorted(distinct, key=lambda identity: not isinstance(identity[0], int))
    variables = VariableSet([distinct[identity] for identity in order], sums[0].variables.ops)
    places = {identity: k for k, identity in enumerate(order)}
    moved = []
    for model, by_place in zip(sums, used, strict=True):
        new_places = np.zeros(len(model.variables), np.int64)
        new_places[[*by_place]] = [places[_identity(variable)] for variable in by_place.values()]
        moved.append(model.on_variables(variables, new_places))
    terms = [*dict.fromkeys(term for model in moved for term in model.terms)]
    weights = np.mean([model.weights_on(terms) for model in moved[-n_sums:]], axis=0)
    return WeightedSum(variables, terms, weights)


def _identity(variable: Variable) -> tuple[object, bytes]:
    return variable.source, variable.cuts.tobytes()
