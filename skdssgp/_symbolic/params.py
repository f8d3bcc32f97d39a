"""The settings of the search for a formula."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .._evolution.evolver import EvolutionParams
from .._formula.terms.operators import FunctionSet
from .._formula.terms.parsing import MAX_NUMBER
from .._formula.terms.templates import UserOperator
from .._model.operators import MAX_EXPONENT, OPERATORS, Op
from ..subsets import SubsetStrategy
from .formulas.algebra import MAX, MIN, formula_of
from .formulas.compiling import weighted_program
from .formulas.formula import Formula, all_factors, all_terms, used_functions

# What else a name in ``function_set`` allows, given that coefficients are real.
_IMPLIED = {"sub": {"add"}, "real": {"add"}, "gate": {"compare"}, "pow": {"sqrt"}}


class Vocabulary(NamedTuple):
    """The ``names`` of what formulas may use, and those functions that take any arguments."""

    names: frozenset[str]
    operators: tuple[UserOperator, ...]

    @classmethod
    def of(cls, functions: FunctionSet) -> "Vocabulary":
        """Return the vocabulary of a ``function_set``."""
        names = {str(OPERATORS[op].function) for op in functions.ops}
        names = names.union(*(_IMPLIED.get(name, ()) for name in names))
        operators = (*functions.operators, *(f for f in (MIN, MAX) if f.name in names))
        return cls(frozenset(names | {f.name for f in operators}), operators)

    @property
    def is_smooth(self) -> bool:
        """Whether it has no kinks, conditions or operators, which extensions find less well."""
        return not self.operators and self.names.isdisjoint(("abs", "compare", "hinge"))

    @property
    def has_power(self) -> bool:
        return "pow" in self.names

    def allows(self, formula: Formula) -> bool:
        """Return whether a formula may be a model, whose intercept takes no function."""
        return used_functions(tuple(term for term in formula if term.factors)) <= self.names

    def admits(self, formula: Formula) -> bool:
        """Return whether a formula has only allowed functions, and numbers that a text may have."""
        return (
            all(abs(term.coefficient.value) < MAX_NUMBER for term in all_terms(formula))
            and all(abs(factor.exponent.value) <= MAX_EXPONENT for factor in all_factors(formula))
            and self.allows(formula)
        )

    def size(self, formula: Formula) -> int:
        """Return the instructions that a formula takes in a model."""
        return len(weighted_program(formula, self.has_power).program)

    def with_formulas(self, formulas: Iterable[Formula]) -> "Vocabulary":
        """Return the vocabulary that also allows some formulas."""
        return self._replace(names=self.names.union(*map(used_functions, formulas)))

    def with_operators_inlined(self) -> "Vocabulary":
        """Return the vocabulary that also allows what the operators are made of."""
        return self.with_formulas(formula_of(function.template) for function in self.operators)


def default_evolution(ops: tuple[Op, ...], size: int) -> EvolutionParams:
    """Return the evolver's settings for formulas, in which whatever is added has a coefficient."""
    if {Op.ADD, Op.SUB, Op.ADD_SCALED}.intersection(ops):
        ops = tuple(dict.fromkeys((*ops, Op.ADD, Op.ADD_SCALED)))
    return EvolutionParams(
        ops,
        size=size,
        n_registers=4,
        page_size=4,
        max_pages=6,
        p_crossover=0.5,
        p_mutation=0.9,
        p_swap=0.3,
        p_register=0.35,
    )


@dataclass(frozen=True)
class SymbolicParams:
    """The checked parameters of `DSSGPRegressor`. Without ``evolution``, nothing evolves."""

    vocabulary: Vocabulary
    max_instructions: int
    max_rounds: int
    evolution: EvolutionParams | None
    strategy: SubsetStrategy
    n_runs: int
    loss: str
