"""Changing the units of a formula's inputs and of its value, by powers of ten."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._model.features import Feature, NumericFeature
from ..._model.units import in_column_units
from ..._utils.typing import Floats
from ..formulas.algebra import LOG, TooLargeError, normalised
from ..formulas.formula import ONE, Base, Call, Factor, Formula, Number, Term, with_inner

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
    return Term(Number(term.coefficient.value * 10**decades, True), term.factors)


def _factored(formula: Formula, inputs: Sequence[float]) -> tuple[float, Formula]:
    """Return the decades that a sum gains as a whole, and the rest of it."""
    pairs = [_term(term, inputs) for term in formula]
    decades, _ = min(pairs, key=lambda pair: pair[1].coefficient.is_free, default=(0.0, None))
    return decades, tuple(_with_decades(term, own - decades) for own, term in pairs)


def _base(base: Base, inputs: Sequence[float]) -> tuple[float, Base]:
    if isinstance(base, int):
        return inputs[base], base
    if not isinstance(base, Call):
        return _factored(base, inputs)
    if base.function != LOG:
        return 0.0, with_inner(base, lambda inner: rescaled(inner, inputs))
    decades, inner = _factored(base.arguments[0], inputs)
    logarithm = Call(LOG, (inner,))
    shift = Term(Number(decades * math.log(10), True))
    return 0.0, (shift, Term(ONE, (Factor(logarithm),))) if decades else logarithm


def _term(term: Term, inputs: Sequence[float]) -> tuple[float, Term]:
    """Return the decades that a term gains, and the rest of it."""
    decades = 0.0
    factors = []
    for base, exponent in term.factors:
        own, new = _base(base, inputs)
        decades += own * exponent.value
        factors.append(Factor(new, exponent))
    return decades, Term(term.coefficient, tuple(factors))


def rescaled(formula: Formula, inputs: Sequence[float], output: float = 0.0) -> Formula:
    """Return ``10**output`` times a formula of each input times ten to the power in ``inputs``."""
    pairs = (_term(term, inputs) for term in formula)
    return tuple(_with_decades(term, decades + output) for decades, term in pairs)


def _decades(feature: Feature) -> float:
    decades = math.log10(feature.scale) if isinstance(feature, NumericFeature) else 0.0
    return decades if abs(decades) <= _MAX_DECADES else 0.0


class Units(NamedTuple):
    """The ``features`` of a search, which may be scaled, and the decades of its ``target``."""

    features: tuple[Feature, ...]
    target: int

    @classmethod
    def of(cls, features: Sequence[Feature], y: Floats) -> "Units":
        """Return the units in which some targets are of a moderate size."""
        sizes = np.abs(y[y != 0])
        decades = round(math.log10(np.median(sizes))) if len(sizes) else 0
        return cls(tuple(features), decades if abs(decades) > _MODERATE_DECADES else 0)

    @property
    def target_unit(self) -> float:
        return 10.0**self.target

    @property
    def inputs(self) -> list[float]:
        """The decades by which each feature is less than its column."""
        return [*map(_decades, self.features)]

    @property
    def own_features(self) -> tuple[Feature, ...]:
        """The features in their columns' own units. One that is centred stays so."""
        return tuple(
            replace(in_column_units(f), centre=f.centre)
            if isinstance(f, NumericFeature) and _decades(f)
            else f
            for f in self.features
        )

    def own_inputs(self, inputs: Floats) -> Floats:
        """Return the values of the features as those of the `own_features`."""
        return inputs * 10.0 ** np.reshape(self.inputs, (-1, 1))

    def to_own(self, formula: Formula) -> Formula:
        """Return a formula of the search in the user's units."""
        own = rescaled(formula, [-decades for decades in self.inputs], self.target)
        return formula if own == formula else normalised(own)

    def from_own(self, formula: Formula) -> Formula:
        """Return a formula in the user's units in those of the search."""
        return rescaled(formula, self.inputs, -self.target)
