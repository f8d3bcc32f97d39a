"""The formulas that a search starts from: the user's own, and those of an earlier fit."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ..._data import Table
from ..._formula.terms.compiling import TermCompiler
from ..._formula.terms.features import TermFeatures
from ..._formula.terms.parsing import Expression, ParsedTerm
from ..._formula.terms.reading import column_reading
from ..._model.features import CategoryFeature, Feature, NumericFeature
from ..._model.operators import Op
from ..._model.program import Program
from ..._model.state import WarmStartState
from ..fitting.least_squares import MAX_CONSTANTS
from ..formulas.algebra import add, constant, scaled
from ..formulas.compiling import whole_program
from ..formulas.decompiling import formula_of
from ..formulas.formula import (
    Formula,
    Number,
    TooLargeError,
    free_values,
    from_base,
    n_free,
    with_numbers,
)
from .rows import raw_feature
from .written import WrittenFormula


def _as_formula(foreign: Feature, features: list[Feature]) -> Formula:
    """Return a feature as a formula in ``features``, which gain it if they cannot express it."""
    for k, feature in enumerate(features):
        if feature == foreign:
            return from_base(k)
        if (
            feature.column == foreign.column
            and isinstance(feature, NumericFeature)
            and isinstance(foreign, NumericFeature)
        ):
            slope = feature.scale / foreign.scale
            shift = (feature.centre - foreign.centre) / foreign.scale
            return add(scaled(from_base(k), Number(slope, is_free=slope != 1)), constant(shift))
    features.append(foreign)
    return from_base(len(features) - 1)


def translated(program: Program, foreign: Sequence[Feature], features: list[Feature]) -> Formula:
    """Return a program on ``foreign`` features as a formula in the ``features``."""
    inputs = {k: _as_formula(foreign[k], features) for k in sorted(program.inputs)}
    return formula_of(program, inputs)


def _in_user_units(foreign: Feature, table: Table, features: list[Feature]) -> Formula:
    """Return a feature as a formula in the user's units. The ``features`` may gain one."""
    if not isinstance(foreign, NumericFeature):
        return _as_formula(foreign, features)
    for raw in features:
        if isinstance(raw, NumericFeature) and raw.column == foreign.column and not raw.centre:
            break
    else:
        reading: Any = column_reading(table, features, foreign.column)
        raw = raw_feature(reading)
        features.append(raw)
    shifted = add(from_base(features.index(raw)), constant(-foreign.centre))
    return scaled(shifted, Number(1 / foreign.scale))


def users_formulas(
    terms: Sequence[ParsedTerm], table: Table, features: list[Feature]
) -> Iterator[WrittenFormula]:
    """Yield the user's formulas, in the user's units, on ``features`` that gain any they need."""
    reader = TermFeatures(table.columns, partial(column_reading, table, tuple(features)))
    compiler = TermCompiler(reader, 0, tuple(Op))

    def exact_part(term: ParsedTerm, node: Expression) -> Formula:
        part = copy.copy(term)
        part.root = node
        program = compiler.compile(part)
        foreign = list(compiler.features)
        inputs = {k: _in_user_units(foreign[k], table, features) for k in sorted(program.inputs)}
        formula = formula_of(program, inputs)
        return with_numbers(formula, map(Number, free_values(formula)))

    for term in terms:
        compiler.compile(term)  # This raises an error for what is no term.
        try:
            written = WrittenFormula.of(term, partial(exact_part, term))
            if n_free(written.formula) > MAX_CONSTANTS:
                raise TooLargeError
            whole_program(written.formula)
        except TooLargeError:
            raise term.error("It is too long or deep, or has numbers that are too large") from None
        yield written
    reader.warn_of_unknown()


def earlier_formulas(start: WarmStartState, features: list[Feature]) -> Iterator[Formula]:
    """Yield the formulas of a warm start, in which categories have their newly learnt values."""
    learnt = {
        feature.column: feature
        for feature in reversed(features)
        if isinstance(feature, CategoryFeature)
    }
    foreign: list[Any] = [
        learnt.get(feature.column) if isinstance(feature, CategoryFeature) else feature
        for feature in start.features
    ]
    for program in start.programs:
        if all(foreign[k] for k in program.inputs):
            with suppress(TooLargeError):
                yield translated(program, foreign, features)
