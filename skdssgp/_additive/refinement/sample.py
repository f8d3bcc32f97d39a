"""The rows in memory on which refinement chooses effects and sums Hessians."""

from typing import NamedTuple, Self

import numpy as np

from ..._data import Table
from ..._glm.rows import Rows
from ..._training.preprocessing.problem import Problem
from ..._training.sums import packed_programs
from ..._training.working_set import difficulty
from ..._utils.floats import TINY
from ..._utils.sampling import MEDIUM_SAMPLE
from ..._utils.typing import Floats, Floats32
from .effects import Locator, n_slots
from .formula import WeightedTerms

# The most scores in a sample: its rows times the outputs.
_MAX_CELLS = 2**19
# A sample has this many rows for each one that is hard.
_ROWS_PER_HARD_ROW = 4


class ScoredSample(NamedTuple):
    """Rows of a ``problem`` and their scores. Their weights sum to the table's number of rows."""

    problem: Problem
    rows: Rows
    scores: Floats32
    locator: Locator

    @classmethod
    def of(
        cls, problem: Problem, rows: Rows, formula: WeightedTerms, rng: np.random.Generator
    ) -> Self:
        """Return those of some rows that are hard for a formula, and some of the easy ones."""
        problem = formula.on(problem)
        scale = problem.table.n_represented / rows.total_weight
        rows = rows.with_weights(rows.weights * np.float32(scale))
        scores = formula.scores(problem, rows)
        sizes = (difficulty(rows, scores) * rows.weights).astype(float)
        n_hard = sizes.sum() ** 2 / (sizes @ sizes + TINY)
        size = min(max(int(_ROWS_PER_HARD_ROW * n_hard), MEDIUM_SAMPLE), _MAX_CELLS // len(scores))
        return cls(problem, rows, scores, Locator(problem, rows.indices)).thinned(size, rng)

    def thinned(self, size: int, rng: np.random.Generator) -> Self:
        """Return about ``size`` of the rows, drawn by difficulty."""
        sizes = difficulty(self.rows, self.scores) * self.rows.weights
        places, rows = self.rows.sample(sizes, size, rng)
        scores = self.scores.take(places, axis=1)
        return self._replace(rows=rows, scores=scores, locator=Locator(self.problem, rows.indices))

    def column_values(self, formula: WeightedTerms, column: int) -> Floats:
        """Return by output and slot what a formula's terms on one column alone add, centred.

        Those terms shrink a category by a fixed prior, and lump or omit many.
        """
        table = self.problem.table
        weights = formula.weights[:, 1:]
        codes = np.append(np.arange(-1.0, n_slots(table.columns[column]) - 2), np.nan)[:, None]
        read = ({formula.features[k].column for k in p.inputs} for p in formula.programs)
        places = [k for k, columns in enumerate(read) if columns == {column}]
        if not places:
            return np.zeros((len(weights), len(codes), 1, 1))
        # A table with one row for each slot, in which every column reads the same cells.
        slots = Table(codes, table.columns, table.naming, places=np.zeros(len(table.columns), int))
        packed = packed_programs(formula.on(self.problem), [formula.programs[k] for k in places])
        values = weights[:, places] @ packed.outputs(slots)
        shares = np.bincount(self.locator.slots(column), self.rows.weights, len(codes))
        values -= np.average(values, axis=1, weights=shares)[:, None]
        # Categories that the model does not know keep their score.
        values[:, 0] = 0
        return values[:, :, None, None]
