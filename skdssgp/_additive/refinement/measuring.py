"""What a pass computes on each part of the table. Under Dask, this runs on the workers."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._glm.losses.base import Loss
from ..._glm.rows import Rows
from ..._kernels.totals import sum_by_term
from ..._training.passes import Part
from ..._training.sums import packed_programs
from ..._utils.floats import bounded
from ..._utils.typing import Floats, Floats32
from .effects import HELD_OUT_SHARE, GridEffect, Locator, derivatives
from .flags import Flag, FlaggedRows, FlagLevels
from .formula import WeightedTerms

# About the most rows of one flag that are gathered.
_ROWS_PER_FLAG = 4096


class PassTotals(NamedTuple):
    """Sums over rows: those of the terms, each effect's `Places.sums`, and the `FlagLevels.sums`.

    With ``o`` the output of a term or the intercept's 1, ``terms`` has by output and weight the
    sums of ``g o``, ``h o`` and ``h o o``.
    """

    terms: Floats
    effects: list[Floats]
    levels: Floats


def add_totals(first: PassTotals, second: PassTotals) -> PassTotals:
    """Return the totals of two sets of rows together."""
    effects = list(map(operator.add, first.effects, second.effects))
    return PassTotals(first.terms + second.terms, effects, first.levels + second.levels)


def effect_scores(effects: Sequence[GridEffect], locator: Locator) -> Floats32 | float:
    """Return what some effects add to the scores."""
    active = [effect for effect in effects if effect.added.any()]
    return sum(locator.places(effect.grid).read(effect.added) for effect in active)


def measure(
    formula: WeightedTerms,
    effects: Sequence[GridEffect],
    levels: FlagLevels,
    loss: Loss,
    part: Part,
) -> PassTotals:
    """Return the totals of a part, under a formula plus some effects."""
    problem = formula.on(part.problem)
    rows = part.rows(loss)
    locator = Locator(problem, rows.indices)
    offsets = rows.offsets + effect_scores(effects, locator)
    gradients, hessians = np.empty((2, *rows.y.shape), np.float32)
    by_term = np.zeros((3, len(rows.y), len(formula.programs)))
    packed = packed_programs(problem, formula.programs, formula.weights)
    for chunk, scores, outputs in packed.stream(problem.table, rows.indices):
        chunk_rows = replace(rows, y=rows.y[:, chunk].copy(), weights=rows.weights[chunk])
        g, h = derivatives(chunk_rows, bounded(scores) + offsets[:, chunk])
        sum_by_term(np.ascontiguousarray(outputs), g.astype(float), h.astype(float), by_term)
        gradients[:, chunk] = g
        hessians[:, chunk] = h
    of_intercept = [by_row.sum(axis=1, dtype=float) for by_row in (gradients, hessians, hessians)]
    is_held_out = np.resize(part.keys < HELD_OUT_SHARE, len(rows))
    by_cell = [
        locator.places(effect.grid).sums(gradients, hessians, is_held_out) for effect in effects
    ]
    by_level = levels.sums(problem.table, gradients, hessians)
    return PassTotals(np.dstack([of_intercept, by_term]), by_cell, by_level)


def gather(
    formula: WeightedTerms,
    effects: Sequence[GridEffect],
    levels: FlagLevels,
    flags: Sequence[Flag],
    loss: Loss,
    part: Part,
) -> list[FlaggedRows]:
    """Return a part's rows that have any of the flags; of a common flag, a weighted sample."""
    problem = formula.on(part.problem)
    marks = levels.marks(problem.table, flags)
    rates = np.array([min(_ROWS_PER_FLAG / flag.n_rows, 1) for flag in flags])
    chances = (marks * rates[:, None]).max(axis=0)
    drawn = np.flatnonzero(part.keys < chances)
    if not len(drawn):
        return []
    rows = problem.rows(loss, drawn, problem.weights_of(drawn) * (1 / chances[drawn]))
    scores = formula.scores(problem, rows) + effect_scores(effects, Locator(problem, rows.indices))
    columns = levels.columns[[levels.place_of(flag) for flag in flags]]
    cells = problem.table.cells(rows.indices, columns)
    return [FlaggedRows(rows, scores, marks[:, rows.indices], cells.T)]


def joined(parts: Sequence[FlaggedRows]) -> FlaggedRows:
    """Return the flagged rows of several parts, one after another."""
    rows, *arrays = zip(*parts, strict=True)
    return FlaggedRows(Rows.joined(rows), *map(np.hstack, arrays))
