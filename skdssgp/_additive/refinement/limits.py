"""Which terms refinement may add to a model."""

from collections.abc import Collection
from typing import NamedTuple, Self

from ..._formula.signs import weight_sign
from ..._model.constraints import Constraints
from ..._model.operators import Op
from ..params import PRICE
from .formula import NewTerm

# The log-likelihood under which no table is worth a reader's time.
_LEAST_GAIN = 30


class Cost(NamedTuple):
    """What some terms take of a model's limits."""

    n_instructions: int
    n_terms: int


class Limits(NamedTuple):
    """The instructions and terms that are left, and what a term must keep to."""

    n_instructions: int
    n_terms: int
    ops: Collection[Op]
    constraints: Constraints

    def has_room(self, cost: Cost) -> bool:
        return cost.n_instructions <= self.n_instructions and cost.n_terms <= self.n_terms

    def pays(self, gain: float, cost: Cost) -> bool:
        """Return whether a table of categories fits, and its log-likelihood is worth its size."""
        return self.has_room(cost) and gain > PRICE * cost.n_instructions + _LEAST_GAIN

    def less(self, cost: Cost) -> Self:
        """Return the limits once some terms have been added."""
        return self.plus(Cost(-cost.n_instructions, -cost.n_terms))

    def plus(self, cost: Cost) -> Self:
        """Return the limits once some terms have been removed."""
        n_instructions = self.n_instructions + cost.n_instructions
        return self._replace(n_instructions=n_instructions, n_terms=self.n_terms + cost.n_terms)

    def allows(self, term: NewTerm) -> bool:
        """Return whether a term is made of allowed parts, and its weight has an allowed sign."""
        sign = weight_sign(term.program, term.features, self.constraints)
        return sign is not None and term.program.uses_only(self.ops) and sign * term.weights[0] >= 0
