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
from ..formulas.algebra import TooLargeError, add, constant, formula_of, of_base, scaled
from ..formulas.compiling import whole_program
from ..formulas.formula import Formula, Number, free_values, n_free, with_numbers
from .rows import raw_feature
from .written import WrittenFormula


def _as_formula(foreign: Feature, features: list[Feature]) -> Formula:
    """Return a feature as a formula in ``features``, which gain it if they cannot express it."""
    for k, own in enumerate(features):
        if own == foreign:
            return of_base(k)
        is_same_column = own.column == foreign.column
        if (
            is_same_column
            and isinstance(own, NumericFeature)
            and isinstance(foreign, NumericFeature)
        ):
            slope = own.scale / foreign.scale
            shift = own.centre - foreign.centre
            line = scaled(of_base(k), Number(slope, slope != 1))
            return add(line, constant(shift / foreign.scale))
    features.append(foreign)
    return of_base(len(features) - 1)


def translated(program: Program, foreign: Sequence[Feature], features: list[Feature]) -> Formula:
    """Return a program on ``foreign`` features as a formula in the ``features``."""
    return formula_of(
        program, {k: _as_formula(foreign[k], features) for k in sorted(program.inputs)}
    )


def _in_own_units(foreign: Feature, table: Table, features: list[Feature]) -> Formula:
    """Return a feature as a formula in the user's units. The ``features`` may gain one."""
    if not isinstance(foreign, NumericFeature):
        return _as_formula(foreign, features)
    readings = [f for f in features if isinstance(f, NumericFeature) and f.column == foreign.column]
    raw = next((f for f in readings if not f.centre), None)
    if raw is None:
        reading: Any = column_reading(table, features, foreign.column)
        features.append(raw := raw_feature(reading))
    shifted = add(of_base(features.index(raw)), constant(-foreign.centre))
    return scaled(shifted, Number(1 / foreign.scale))


def users_formulas(
    terms: Sequence[ParsedTerm], table: Table, features: list[Feature]
) -> Iterator[WrittenFormula]:
    """Yield the user's formulas, in the user's units, on ``features`` that gain any they need."""
    reader = TermFeatures(table.columns, partial(column_reading, table, tuple(features)))
    compiler = TermCompiler(reader, 0, tuple(Op))

    def exact_part(term: ParsedTerm, e: Expression) -> Formula:
        part = copy.copy(term)
        part.root = e
        program = compiler.compile(part)
        foreign = [*compiler.features]
        inputs = {k: _in_own_units(foreign[k], table, features) for k in sorted(program.inputs)}
        formula = formula_of(program, inputs)
        return with_numbers(formula, map(Number, free_values(formula)))

    for term in terms:
        compiler.compile(term)  # refuses what is no term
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
    learnt = {f.column: f for f in reversed(features) if isinstance(f, CategoryFeature)}
    foreign: list[Any] = [
        learnt.get(f.column) if isinstance(f, CategoryFeature) else f for f in start.features
    ]
    for program in start.programs:
        if all(foreign[k] for k in program.inputs):
            with suppress(TooLargeError):
                yield translated(program, foreign, features)
