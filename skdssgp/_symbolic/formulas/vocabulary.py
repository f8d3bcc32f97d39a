"""What a ``function_set`` allows in a formula."""

from collections.abc import Iterable
from typing import NamedTuple

from ..._formula.terms.operators import FunctionSet
from ..._formula.terms.parsing import MAX_NUMBER
from ..._formula.terms.templates import UserOperator
from ..._model.operators import MAX_EXPONENT, OPERATORS
from .algebra import MAX, MIN
from .compiling import weighted_program
from .decompiling import formula_of
from .formula import Formula, all_factors, all_terms, used_functions, varying_terms

# What else a name in ``function_set`` allows, given that coefficients are real.
_IMPLIED = {"sub": "add", "real": "add", "gate": "compare", "pow": "sqrt"}


class Vocabulary(NamedTuple):
    """The ``names`` of what formulas may use, and those functions that take any arguments."""

    names: frozenset[str]
    operators: tuple[UserOperator, ...]

    @classmethod
    def of(cls, functions: FunctionSet) -> "Vocabulary":
        """Return the vocabulary of a ``function_set``."""
        names = {str(OPERATORS[op].function) for op in functions.ops}
        names |= {_IMPLIED.get(name, name) for name in names}
        extremes = [function for function in (MIN, MAX) if function.name in names]
        names |= {operator.name for operator in functions.operators}
        return cls(frozenset(names), (*functions.operators, *extremes))

    @property
    def is_smooth(self) -> bool:
        """Whether it has no kinks, conditions or operators, which extensions find less well."""
        return not self.operators and self.names.isdisjoint(("abs", "compare", "hinge"))

    @property
    def has_power(self) -> bool:
        return "pow" in self.names

    def allows(self, formula: Formula) -> bool:
        """Return whether a formula has only allowed functions. Its intercept needs none."""
        return used_functions(varying_terms(formula)) <= self.names

    def can_be_model(self, formula: Formula) -> bool:
        """Return whether a formula is allowed, and its numbers are small enough for its text."""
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
