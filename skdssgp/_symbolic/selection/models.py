"""Turning a fitted formula into the function of a model, with its texts and its constants."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from ..._formula.readable import NameAllocator
from ..._formula.terms.printing import function_text, term_text
from ..._model.arithmetic import largest_value
from ..._model.features import CategoryFeature, Column, Feature, NumericFeature
from ..._model.model import DecisionFunction
from ..._model.state import Constant, Description
from ..fitting.panel import Fitted, Panel
from ..fitting.uncertainty import standard_errors
from ..formulas.algebra import BUILT_IN, EXP, LOG, TooLargeError, of_base
from ..formulas.compiling import weighted_program, whole_program
from ..formulas.formula import (
    ONE,
    Call,
    Factor,
    Formula,
    Number,
    Term,
    all_factors,
    free_values,
    with_inner,
)
from ..formulas.printing import form_text, formula_text
from ..inputs.units import Units
from ..inputs.written import tidied

# A program saturates at 1e38. Beyond this on the training rows, it keeps the units of the search.
_MAX_VALUE, _N_CHECKED_ROWS = 1e26, 1024
_MAX_NUMBER = 1e37
# Added to the base of a power that is computed by its logarithm, so that a base of 0 gives 0.
_TINY = Term(Number(1e-300))


def _with_inputs(formula: Formula, places: Iterator[int]) -> Formula:
    """Return the formula with an input in place of each of its `free_numbers`."""
    terms = []
    for coefficient, old in formula:
        factors = [Factor(next(places))] if coefficient.is_free else []
        for base, exponent in old:
            power = Factor(next(places)) if exponent.is_free else None
            base = with_inner(base, lambda inner: _with_inputs(inner, places))
            if power:
                logarithm = Factor(Call(LOG, ((*of_base(base), _TINY),)))
                base = Call(EXP, ((Term(ONE, (logarithm, power)),),))
                exponent = ONE
            factors.append(Factor(base, exponent))
        terms.append(Term(ONE if coefficient.is_free else coefficient, tuple(factors)))
    return tuple(terms)


class ModelMaker(NamedTuple):
    """Makes models of what was fitted to a ``panel``, whose categories are of the column ``by``.

    Their codes are those of the column, and then one for missing cells and one for all others.
    """

    panel: Panel
    units: Units
    columns: Sequence[Column]
    by: int | None
    has_power: bool

    def _needs_scales(self, fitted: Fitted) -> bool:
        inputs = dict(enumerate(self.panel.whole.inputs[:, :_N_CHECKED_ROWS]))
        formulas = [*map(tidied, (fitted.common, *fitted.own.values()))]
        programs = [*map(whole_program, formulas), weighted_program(formulas[0], True).program]
        return not all(largest_value(program, inputs) < _MAX_VALUE for program in programs)

    def function(self, fitted: Fitted) -> DecisionFunction:
        """Return a fit as a function, which has no scale of its own unless it would overflow."""
        n_codes = 0 if self.by is None or not fitted.own else self._n_categories + 2
        formulas = [tidied(f) for f in (fitted.common, *map(fitted.of_category, range(n_codes)))]
        features = self.units.own_features
        unit = 1.0
        if self._needs_scales(fitted):
            formulas = [*map(self.units.from_own, formulas)]
            features = self.units.features
            unit = self.units.target_unit
        formula, *by_code = formulas
        if by_code and self.by is not None:
            formula = _with_inputs(formula, count(len(features)))
            for *values, missing, unseen in zip(*map(free_values, by_code), strict=True):
                features += (CategoryFeature(self.by, tuple(values), missing, unseen),)
        if not all(abs(value) < _MAX_NUMBER for f in formulas for value in free_values(f)):
            raise TooLargeError
        program, weight, intercept = weighted_program(formula, self.has_power)
        function = DecisionFunction.of_terms(features, [program] if len(program) else [])
        weights = (weight * unit,) * len(function.programs)
        return replace(function, weights=weights, intercept=intercept * unit)

    @property
    def _n_categories(self) -> int:
        return len(self.columns[self.by or 0].categories or ())

    def _input_text(self, feature: Feature) -> str:
        text = term_text(whole_program(of_base(0)), [feature], self.columns)
        if isinstance(feature, NumericFeature):
            is_atom = feature.centre == 0 and feature.scale == 1
        else:
            is_atom = text.startswith(("{", "missing("))
        return text if is_atom else f"({text})"

    def _constants(self, fitted: Fitted, names: dict[int, str]) -> Iterator[Constant]:
        # Categories with too few rows have the numbers of all rows together.
        pooled = (
            [code for code in self.panel.parts if code not in fitted.own] if fitted.own else [0]
        )
        for code in *sorted(fitted.own), *pooled:
            sample = self.panel.parts[code] if code in fitted.own else self.panel.whole
            formula = fitted.of_category(code)
            values = free_values(formula)
            errors = standard_errors(sample, formula).tolist()
            for place, name in names.items():
                yield Constant(name, code if fitted.own else None, values[place], errors[place])

    def description(self, fitted: Fitted, function: DecisionFunction) -> Description:
        """Return the texts and the constants of a fit, whose `function` this is."""
        inputs = [*map(self._input_text, self.units.own_features)]
        namer = NameAllocator(column.name for column in self.columns)
        form, names = form_text(fitted.common, inputs, lambda: namer.numbered("c"))
        text = form if fitted.own else formula_text(fitted.common, inputs)
        calls = (base for base, _ in all_factors(fitted.common) if isinstance(base, Call))
        # The text is to stand alone, without the definitions of the user's operators.
        if not fitted.own and any(call.function not in BUILT_IN for call in calls):
            text = function_text(function, self.columns)
        by = self.by if fitted.own else None
        return Description(text, form, by, tuple(self._constants(fitted, names)))
