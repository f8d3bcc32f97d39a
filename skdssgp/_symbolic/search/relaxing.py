"""Setting the numbers of a formula free, so that a fit can find the right inputs and powers."""

from collections.abc import Sequence
from functools import partial

from ..._formula.terms.templates import UserOperator
from ..fitting.least_squares import FittingRows
from ..formulas.algebra import COS, EXP, LOG, SIN, TANH
from ..formulas.formula import (
    FREE_ZERO,
    Factor,
    Formula,
    Number,
    Product,
    Term,
    anchor_of,
    free,
    from_base,
    function_of,
    has_intercept,
    with_inner,
)
from ..formulas.vocabulary import Vocabulary


class Relaxer:
    """Rewrites formulas as the same functions with more free numbers.

    A dense product has a free exponent on each of the ``dense_inputs``, even if it is 0.
    """

    def __init__(self, sample: FittingRows, vocabulary: Vocabulary, paired: Sequence[int]) -> None:
        self._sample = sample
        self._has_exponents = not vocabulary.names.isdisjoint(("mul", "div", "pow"))
        self._positive = sample.positive if self._has_exponents else []
        self.dense_inputs = [k for k in paired if k in self._positive]

    def _may_be_real(self, factor: Factor) -> bool:
        """Return whether an exponent may move: a real power is of the absolute value."""
        base, (exponent, _) = factor
        if not self._has_exponents or function_of(base) == EXP:
            return False
        if isinstance(base, int):
            return bool(exponent % 1 or self._sample.inputs[base].min() >= 0)
        return bool(exponent % 2 != 1 or self._sample.outputs(from_base(base)).min() >= 0)

    def relaxed_factor(self, factor: Factor) -> Factor:
        """Return a factor with all numbers free that can be."""
        function = function_of(factor.base)
        base = with_inner(
            factor.base, partial(self.relaxed, function=function, is_base=not function)
        )
        return Factor(base, Number(factor.exponent.value, self._may_be_real(factor)))

    def relaxed(
        self, formula: Formula, function: UserOperator | None = None, is_base: bool = False
    ) -> Formula:
        """Return a formula with all numbers free that can be, and a constant in each sum.

        The formula may be the argument of a ``function``, or the base of a power. The anchor of a
        base stays exact, and so do its exponents in a logarithm: their scale is fitted outside.
        """
        anchor = anchor_of(formula) if is_base or function == LOG else None
        terms = []
        for term in formula:
            is_anchor = term is anchor
            factors = tuple(
                factor
                if is_anchor and isinstance(factor.base, int)
                else self.relaxed_factor(factor)
                for factor in term.factors
            )
            coefficient = Number(term.coefficient.value, is_free=not (is_anchor and is_base))
            terms.append(Term(coefficient, factors))
        if function != EXP and not has_intercept(terms):
            terms.append(Term(FREE_ZERO))
        return tuple(terms)

    def dense(self, factors: Product) -> Product:
        """Return a product as a dense one."""
        exponents = dict.fromkeys(self.dense_inputs, 0.0)
        others = []
        for factor in factors:
            base, exponent = factor
            if isinstance(base, int) and base in self._positive:
                exponents[base] = exponents.get(base, 0.0) + exponent.value
            else:
                others.append(factor)
        return (*others, *(Factor(k, free(exponent)) for k, exponent in exponents.items()))

    def all_dense(self, formula: Formula) -> Formula:
        """Return a relaxed formula with its terms dense, unless they are exact or zero.

        The arguments of a logarithm or a user's operator stay, as their scale may have no effect.
        """
        terms = []
        for coefficient, old_factors in formula:
            factors = tuple(
                Factor(with_inner(base, self.all_dense), exponent)
                if function_of(base) in (None, EXP, SIN, COS, TANH)
                else Factor(base, exponent)
                for base, exponent in old_factors
            )
            if coefficient.is_free and coefficient.value:
                factors = self.dense(factors)
            terms.append(Term(coefficient, factors))
        return tuple(terms)
