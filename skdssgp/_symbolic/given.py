"""The formulas that a search starts from: the user's own, and those of an earlier fit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from .._data import Table
from .._formula.terms.compiling import TermCompiler
from .._formula.terms.features import TermFeatures
from .._formula.terms.parsing import ParsedTerm
from .._formula.terms.reading import column_reading
from .._model.features import CategoryFeature, Feature, NumericFeature
from .._model.operators import Op
from .._model.program import Program
from .._model.state import WarmStartState
from .algebra import TooLargeError, add, constant, formula_of, of_base, scaled
from .compiling import whole_program
from .formula import Formula, Number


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
            slope, shift = own.scale / foreign.scale, own.centre - foreign.centre
            line = scaled(of_base(k), Number(slope, slope != 1))
            return add(line, constant(shift / foreign.scale))
    features.append(foreign)
    return of_base(len(features) - 1)


def _translated(program: Program, foreign: Sequence[Feature], features: list[Feature]) -> Formula:
    return formula_of(
        program, {k: _as_formula(foreign[k], features) for k in sorted(program.inputs)}
    )


def users_formulas(
    terms: Sequence[ParsedTerm], table: Table, features: list[Feature]
) -> Iterator[Formula]:
    """Yield the user's formulas on the ``features``, which gain any that they need."""
    reader = TermFeatures(table.columns, partial(column_reading, table, tuple(features)))
    compiler = TermCompiler(reader, 0, tuple(Op))
    for term in terms:
        try:
            formula = _translated(compiler.compile(term), [*compiler.features], features)
            whole_program(formula)
        except TooLargeError:
            raise term.error("It is too long or deep, or has numbers that are too large") from None
        yield formula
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
                yield _translated(program, foreign, features)
