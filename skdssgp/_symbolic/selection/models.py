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
from ..fitting.least_squares import TINY, FittingRows
from ..fitting.panel import Panel, PanelFit
from ..fitting.uncertainty import standard_errors
from ..formulas.algebra import BUILT_IN, EXP, LOG, constant, with_joined_numbers
from ..formulas.compiling import weighted_program, whole_program
from ..formulas.formula import (
    ONE,
    Call,
    Factor,
    Formula,
    Term,
    TooLargeError,
    all_factors,
    free_values,
    from_base,
    from_factors,
    function_of,
    with_inner,
)
from ..formulas.printing import form_text, formula_text
from ..inputs.units import Units

# A program saturates at 1e38. Beyond this on the training rows, it keeps the units of the search.
_MAX_VALUE = 1e26
_N_CHECKED_ROWS = 1024
_MAX_NUMBER = 1e37


def _with_inputs(formula: Formula, inputs: Iterator[int]) -> Formula:
    """Return the formula with the next of some inputs in place of each of its free numbers."""
    terms = []
    for coefficient, old_factors in formula:
        factors = []
        if coefficient.is_free:
            factors.append(Factor(next(inputs)))
            coefficient = ONE
        for base, exponent in old_factors:
            exponent_input = Factor(next(inputs)) if exponent.is_free else None
            base = with_inner(base, lambda inner: _with_inputs(inner, inputs))
            if exponent_input:
                # The tiny addend makes a base of 0 give 0.
                logarithm = Call(LOG, (from_base(base) + constant(TINY, is_free=False),))
                base = Call(EXP, (from_factors((Factor(logarithm), exponent_input)),))
                exponent = ONE
            factors.append(Factor(base, exponent))
        terms.append(Term(coefficient, tuple(factors)))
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

    def _would_overflow(self, fitted: PanelFit) -> bool:
        """Return whether a fit's programs come near their limit in the user's units."""
        inputs = dict(enumerate(self.panel.whole.inputs[:, :_N_CHECKED_ROWS]))
        programs = [weighted_program(with_joined_numbers(fitted.common)).program]
        for formula in fitted.common, *fitted.by_category.values():
            programs.append(whole_program(with_joined_numbers(formula)))
        return not all(largest_value(program, inputs) < _MAX_VALUE for program in programs)

    def function(self, fitted: PanelFit) -> DecisionFunction:
        """Return a fit as a function, which has no scale of its own unless it would overflow."""
        by = self.by if fitted.by_category else None
        formulas = [fitted.common]
        if by is not None:
            n_codes = len(self.columns[by].categories or ()) + 2
            formulas += map(fitted.of_category, range(n_codes))
        formulas = list(map(with_joined_numbers, formulas))
        features = tuple(self.units.user_features)
        unit = 1.0
        if self._would_overflow(fitted):
            formulas = list(map(self.units.to_search, formulas))
            features = self.units.features
            unit = self.units.target_unit
        numbers = list(map(free_values, formulas))
        if not all(abs(value) < _MAX_NUMBER for values in numbers for value in values):
            raise TooLargeError

        formula = formulas[0]
        if by is not None:
            # Each free number becomes a feature, which has its value for each category.
            formula = _with_inputs(formula, count(len(features)))
            for *values, missing, unseen in zip(*numbers[1:], strict=True):
                features += (CategoryFeature(by, tuple(values), missing, unseen),)
        program, weight, intercept = weighted_program(formula, self.has_power)
        function = DecisionFunction.of_terms(features, [program] if len(program) else [])
        weights = (weight * unit,) * len(function.programs)
        return replace(function, weights=weights, intercept=intercept * unit)

    def _input_text(self, feature: Feature) -> str:
        """Return the text of a feature, in brackets if it needs them."""
        text = term_text(whole_program(from_base(0)), [feature], self.columns)
        if isinstance(feature, NumericFeature):
            is_atom = feature.centre == 0 and feature.scale == 1
        else:
            is_atom = text.startswith(("{", "missing("))
        return text if is_atom else f"({text})"

    def _constants(self, fitted: PanelFit, names: dict[int, str]) -> Iterator[Constant]:
        """Yield the named numbers of each category, or of all rows, with their standard errors."""
        whole = self.panel.whole
        fits: list[tuple[int | None, FittingRows, Formula]] = [(None, whole, fitted.common)]
        if alone := fitted.by_category:
            fits = [(code, self.panel.parts[code], alone[code]) for code in sorted(alone)]
            # Categories with too few rows have the numbers of all rows together.
            fits += [(code, whole, fitted.common) for code in self.panel.parts if code not in alone]
        for code, sample, formula in fits:
            values = free_values(formula)
            errors = standard_errors(sample, formula).tolist()
            for index, name in names.items():
                yield Constant(name, code, values[index], errors[index])

    def description(self, fitted: PanelFit, function: DecisionFunction) -> Description:
        """Return the texts and the constants of a fit, whose `function` this is."""
        inputs = [self._input_text(feature) for feature in self.units.user_features]
        namer = NameAllocator(column.name for column in self.columns)
        form, names = form_text(fitted.common, inputs, lambda: namer.numbered("c"))
        constants = tuple(self._constants(fitted, names))
        if fitted.by_category:
            return Description(text=form, form=form, by=self.by, constants=constants)
        if {function_of(base) for base, _ in all_factors(fitted.common)} <= {None, *BUILT_IN}:
            text = formula_text(fitted.common, inputs)
        else:
            # The text is to stand alone, without the definitions of the user's operators.
            text = function_text(function, self.columns)
        return Description(text=text, form=form, by=None, constants=constants)
