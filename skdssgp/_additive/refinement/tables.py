"""Writing a category effect as terms: lookup tables, each times at most a gate and a hinge."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._model.features import CategoryFeature, Column, Feature
from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._training.preprocessing.problem import Problem
from ..._utils.decimals import significant
from ..._utils.typing import Floats
from .effects import Grid, n_slots
from .formula import NewTerm


def lookup_table(column: int, by_slot: Floats) -> CategoryFeature:
    """Return the feature that has these values in a column's slots."""
    unseen, *values, missing = (by_slot + 0.0).tolist()
    return CategoryFeature(column, tuple(values), missing, unseen)


def indicator(columns: Sequence[Column], column: int, slot: int) -> CategoryFeature:
    """Return the table that is 1 in one slot of a column, and else 0."""
    return lookup_table(column, (np.arange(n_slots(columns[column])) == slot).astype(float))


def table_term(
    grid: Grid, problem: Problem, table: Floats, level: int, knot: int, weights: Floats
) -> NewTerm:
    """Return a table times the gate of a partner's level, times the hinge at the knot before."""
    read: list[Feature] = [lookup_table(grid.column, table)]
    code = [Instruction(Op.ADD, 0, N_REGISTERS)]
    if grid.partner is not None:
        code.append(Instruction(Op.GATE_ABOVE, 0, N_REGISTERS + len(read), 0.5))
        read.append(indicator(problem.table.columns, grid.partner, level))
    if grid.feature is not None and knot:
        code.append(Instruction(Op.HINGE_ABOVE, 0, N_REGISTERS + len(read), grid.knots[knot - 1]))
        read.append(problem.features[grid.feature])
    return NewTerm(Program.of(code), read, weights)


def _whole_numbers(curves: Floats, knots: Floats, step: float) -> Iterator[tuple[Floats, float]]:
    """Yield the tables of the first knot's values and of each change of slope, with their units.

    Each table makes up for the rounding of those before it, so no knot is off by over half a step.
    """
    table = np.rint(curves[:, 0] / step)
    yield table, step
    reached = table * step
    slopes = 0.0
    for targets, width in zip(curves.T[1:], np.diff(knots), strict=True):
        table = np.rint((targets - reached - slopes * width) / step)
        yield table, step / width
        slopes = slopes + table * step / width
        reached = reached + slopes * width


def effect_terms(
    grid: Grid, values: Floats, precision: float, problem: Problem
) -> Iterator[NewTerm]:
    """Yield the terms of an effect's values, to about a ``precision``.

    Their tables hold small whole numbers, so that many categories share a value or need no name.
    """
    step = significant(precision, 1)
    for output, weights in enumerate(np.eye(len(values))):
        for level in range(values.shape[2]):
            tables = _whole_numbers(values[output, :, level], np.array(grid.knots), step)
            for knot, (table, unit) in enumerate(tables):
                if table.any():
                    yield table_term(grid, problem, table, level, knot, weights=weights * unit)
