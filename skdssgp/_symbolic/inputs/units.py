"""Changing the units of a formula's inputs and of its value, by powers of ten, or decades."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._model.features import Feature, NumericFeature
from ..._model.units import in_column_units
from ..._utils.typing import Floats
from ..formulas.algebra import LOG, constant, normalised
from ..formulas.formula import (
    Base,
    Call,
    Factor,
    Formula,
    Term,
    TooLargeError,
    anchor_of,
    free,
    from_base,
    with_inner,
)

# A target within this many decades of 1 is searched as it is.
_MODERATE_DECADES = 9
# Beyond these, a column keeps its scale: no unit is so extreme, and products of it would overflow.
_MAX_DECADES = 70


def _with_decades(term: Term, decades: float) -> Term:
    """Return a term times a power of ten. An exact number is exact in one unit only."""
    if abs(decades) < 1e-9:
        return term
    if not abs(decades) < 300:
        raise TooLargeError
    return Term(free(term.coefficient.value * 10**decades), term.factors)


def _rescaled_sum(formula: Formula, inputs: Sequence[float]) -> tuple[float, Formula]:
    """Return the decades that a sum gains as a whole, which its anchor sets, and the rest of it."""
    anchor = anchor_of(formula)
    decades = _rescaled_term(anchor, inputs)[0] if anchor else 0.0
    return decades, rescaled(formula, inputs, -decades)


def _rescaled_base(base: Base, inputs: Sequence[float]) -> tuple[float, Base]:
    """Return the decades that a base gains, and the rest of it."""
    if isinstance(base, int):
        return inputs[base], base
    if not isinstance(base, Call):
        return _rescaled_sum(base, inputs)
    if base.function != LOG:
        return 0.0, with_inner(base, lambda inner: rescaled(inner, inputs))
    decades, argument = _rescaled_sum(base.arguments[0], inputs)
    logarithm = Call(LOG, (argument,))
    if not decades:
        return 0.0, logarithm
    return 0.0, constant(decades * math.log(10)) + from_base(logarithm)


def _rescaled_term(term: Term, inputs: Sequence[float]) -> tuple[float, Term]:
    """Return the decades that a term gains, and the rest of it."""
    decades = 0.0
    factors = []
    for base, exponent in term.factors:
        gained, rest = _rescaled_base(base, inputs)
        decades += gained * exponent.value
        factors.append(Factor(rest, exponent))
    return decades, Term(term.coefficient, tuple(factors))


def rescaled(formula: Formula, inputs: Sequence[float], output: float = 0.0) -> Formula:
    """Return ``10**output`` times a formula of each input times ten to the power in ``inputs``."""
    pairs = (_rescaled_term(term, inputs) for term in formula)
    return tuple(_with_decades(term, decades + output) for decades, term in pairs)


class Units:
    """Converts between the user's units and the search's, in which values are of a moderate size.

    The search reads the ``features``, which may be scaled, and the target over ``target_unit``.
    ``user_features`` are in their columns' units, though one that is centred stays so.
    """

    def __init__(self, features: Sequence[Feature], y: Floats) -> None:
        self.features = tuple(features)
        self.user_features = list(features)
        self._input_decades = [0.0] * len(features)
        for k, feature in enumerate(features):
            if isinstance(feature, NumericFeature):
                decades = math.log10(feature.scale)
                if 0 < abs(decades) <= _MAX_DECADES:
                    self._input_decades[k] = decades
                    self.user_features[k] = replace(in_column_units(feature), centre=feature.centre)

        decades = round(math.log10(np.median(np.abs(y[y != 0])))) if y.any() else 0
        self._target_decades = decades if abs(decades) > _MODERATE_DECADES else 0
        self.target_unit = 10.0**self._target_decades

    def user_inputs(self, inputs: Floats) -> Floats:
        """Return the values of the ``features`` as those of the ``user_features``."""
        return inputs * 10.0 ** np.reshape(self._input_decades, (-1, 1))

    def to_user(self, formula: Formula) -> Formula:
        """Return a formula of the search in the user's units."""
        inputs = [-decades for decades in self._input_decades]
        converted = rescaled(formula, inputs, self._target_decades)
        return formula if converted == formula else normalised(converted)

    def to_search(self, formula: Formula) -> Formula:
        """Return a formula in the user's units in those of the search."""
        return rescaled(formula, self._input_decades, -self._target_decades)
