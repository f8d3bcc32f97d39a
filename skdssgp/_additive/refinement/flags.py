"""Rare flags: values that few rows have, and that the model gets clearly wrong.

The search reads samples, which may have too few of those rows or none. So one pass sums their
gradients, and if any stand out, a second gathers those rows for a term of their own.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._data import Table
from ..._glm.rows import Rows
from ..._kernels.totals import LEVELS, find_rare_cells
from ..._model.features import Column, Feature, MissingFeature, NumericFeature
from ..._model.operators import N_REGISTERS, Instruction, Op
from ..._model.program import Program
from ..._model.size import term_size
from ..._training.prediction.packing import flatten
from ..._utils.decimals import shortest_between
from ..._utils.floats import HUGE, TINY
from ..._utils.memory import IN_CACHE, chunks
from ..._utils.sampling import SMALL_SAMPLE
from ..._utils.statistics import chance_gain
from ..._utils.typing import Floats, Floats32, Indices, Mask
from .effects import n_slots
from .formula import NewTerm
from .limits import Cost, Limits
from .tables import indicator

# The share of the rows under which a value is rare.
_RARE = 1 / 512
# The levels of a numeric column: under its usual values, over them, and missing.
_BELOW, _ABOVE, _MISSING = range(3)
# The most flags whose rows are gathered.
_MAX_FLAGS = 32
# By how much a flag's score statistic, and then twice its gain, must beat the best of chance.
_MARGIN = 6


class Flag(NamedTuple):
    """One of the numbered `FlagLevels`, and its number of rows."""

    level: int
    n_rows: float


class FlaggedRows(NamedTuple):
    """Some rows, their scores, and by flag and row the `FlagLevels.marks` and the flag's column."""

    rows: Rows
    scores: Floats32
    marks: Mask
    cells: Floats


class FlagLevels(NamedTuple):
    """The levels of some ``columns``, numbered through all of them, with a record of `LEVELS` each.

    A categorical column has a level for each slot. A numeric one has three. ``described`` has all
    the columns of the table.
    """

    described: Sequence[Column]
    columns: Indices
    records: NDArray[Any]
    is_rare: Mask

    @classmethod
    def of(cls, table: Table, columns: Indices) -> "FlagLevels":
        """Return the levels of a table. A range has rare values only past an end that is common."""
        sample = table.take(table.typical_rows(SMALL_SAMPLE))
        max_rare_rows = 2 * _RARE * sample.n_rows
        ordered = np.sort(sample.cells(np.arange(sample.n_rows), columns).T)
        last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
        ranks = np.rint(last[:, None] * [_RARE, 2 * _RARE, 1 - 2 * _RARE, 1 - _RARE]).astype(int)
        ends = np.take_along_axis(ordered, ranks, axis=1).T
        # No threshold is put past such a size.
        low, next_low, next_high, high = np.where(np.abs(ends) < HUGE, ends, np.nan)

        is_categorical = np.array([table.columns[k].categories is not None for k in columns], bool)
        slots = np.array([n_slots(table.columns[k]) for k in columns], int)
        n_levels = np.where(is_categorical, slots, 3)
        # No number is usual where nearly all cells are missing, or where they are categories.
        has_range = (last >= max_rare_rows) & ~is_categorical
        records = np.zeros(len(columns), LEVELS)
        records["is_categorical"] = is_categorical
        records["end"] = n_levels.cumsum()
        records["first"] = records["end"] - n_levels
        records["low"] = np.where((low == next_low) & has_range, low, -np.inf)
        records["high"] = np.where(has_range, np.where(high == next_high, high, np.inf), -np.inf)

        levels = cls(table.columns, columns, records, is_rare=np.ones(n_levels.sum(), bool))
        counts = np.bincount(levels._rare_cells(sample)[1], minlength=len(levels.is_rare))
        return levels._replace(is_rare=counts <= max_rare_rows)

    def _rare_cells(self, table: Table) -> Indices:
        """Return the rows of a table's rare cells, and then their levels."""
        parts = []
        for chunk in chunks(table.n_rows, len(self.columns), IN_CACHE):
            rows = np.arange(chunk.start, chunk.stop)
            cells = flatten(table.window(rows, self.columns))
            found = np.empty((2, len(rows) * len(self.columns) + 1), np.int64)
            n_found = find_rare_cells(cells, self.records, self.is_rare, *found)
            parts.append(found[:, :n_found] + [[chunk.start], [0]])
        return np.hstack(parts)

    def sums(self, table: Table, gradients: Floats32, hessians: Floats32) -> Floats:
        """Return the count, gradient, squared gradient and Hessian by output and level."""
        rows, levels = self._rare_cells(table)
        g = gradients[:, rows].astype(float)
        addends = np.array([np.ones_like(g), g, g * g, hessians[:, rows]])
        total = partial(np.bincount, levels, minlength=len(self.is_rare))
        return np.apply_along_axis(total, 2, addends).astype(float)

    def suspects(self, sums: Floats, dispersion: float, skipped: Sequence[int]) -> list[Flag]:
        """Return the levels whose gradients are far from chance, from the furthest down."""
        counts, gradients, squares, hessians = sums
        # The squares keep a single outlier from passing, and the Hessian a run of easy rows.
        variances = np.maximum(squares, dispersion * hessians) + TINY
        statistics = (gradients**2 / variances).max(axis=0)
        n_levels = self.records["end"] - self.records["first"]
        statistics[np.isin(self.columns, skipped).repeat(n_levels)] = 0
        least = chance_gain(int(np.count_nonzero(counts))) + _MARGIN
        best = np.argsort(-statistics, kind="stable")[:_MAX_FLAGS]
        return [Flag(k, counts[0, k]) for k in best.tolist() if statistics[k] > least]

    def marks(self, table: Table, flags: Sequence[Flag]) -> Mask:
        """Return by flag and row whether the row has the flag."""
        marks = np.zeros((len(flags), table.n_rows), bool)
        rows, levels = self._rare_cells(table)
        for mark, flag in zip(marks, flags, strict=True):
            mark[rows[levels == flag.level]] = True
        return marks

    def place_of(self, flag: Flag) -> int:
        """Return the place among the columns of a flag's column."""
        return int(self.records["end"].searchsorted(flag.level, "right"))

    def _term(self, flag: Flag, cells: Floats, weights: Floats) -> NewTerm:
        """Return the term that is 1 where a flag holds. ``cells`` are those of some such rows."""
        place = self.place_of(flag)
        column = int(self.columns[place])
        first, _, is_categorical, low, high = self.records[place].tolist()
        level = flag.level - first
        feature: Feature = MissingFeature(column)
        op = Op.ADD
        cut = 0.0
        if is_categorical:
            feature = indicator(self.described, column, level)
        elif level == _ABOVE and high == -np.inf:
            # Nearly all cells are missing, and the flag is that a cell is present.
            op = Op.BELOW
            cut = 0.5
        elif level != _MISSING:
            op, usual = (Op.ABOVE, high) if level == _ABOVE else (Op.BELOW, low)
            nearest = float(cells[np.abs(cells - usual).argmin()].clip(-2 * HUGE, 2 * HUGE))
            cut = shortest_between(min(usual, nearest), max(usual, nearest))
            feature = NumericFeature.unscaled(column, usual)
        return NewTerm(Program.of([Instruction(op, 0, N_REGISTERS, cut)]), [feature], weights)

    def terms(
        self, flags: Sequence[Flag], flagged: FlaggedRows, limits: Limits, dispersion: float
    ) -> list[NewTerm]:
        """Return a term for each flag that still gains once the earlier flags have theirs."""
        rows, scores, marks, all_cells = flagged
        terms = []
        for flag, mark, cells in zip(flags, marks, all_cells, strict=True):
            marked = rows.with_weights(rows.weights * mark)
            if flag.n_rows < limits.constraints.min_support or not marked.total_weight:
                continue
            # One more row, at the present prediction, keeps a flag that decides the class finite.
            y = rows.y + (rows.loss.inverse_link(scores) - rows.y) / np.float32(flag.n_rows + 1)
            shifts = rows.loss.intercepts(y, scores, marked.weights)
            shifted = scores + shifts.astype(np.float32)[:, None] * mark
            gain = marked.total(rows.losses(scores) - rows.losses(shifted))
            term = self._term(flag, cells[mark], shifts)
            pays = 2 * gain > dispersion * (chance_gain(len(self.columns)) + _MARGIN)
            cost = Cost(term_size(term.program, term.features), n_terms=1)
            if pays and limits.has_room(cost) and limits.allows(term):
                scores = shifted
                limits = limits.less(cost)
                terms.append(term)
        return terms
