"""How far each column has moved the mean score of a sum of terms.

Each term's change in its mean is known exactly. A term on several columns gives each what that
column's new distribution would do to it alone, and shares out the rest equally. On two columns,
those are Shapley's values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .._data import Table
from .._data.groups import row_hashes
from .._formula.background import combined, training_cells
from .._model.model import Model
from .._training.prediction.predictor import PackedFunction
from .._training.preprocessing.problem import TrainingSet
from .._training.summaries import column_quantiles
from .._utils.typing import Floats, Indices
from ._scan import ScoredRows


class RowSample(NamedTuple):
    """The rows that have the least random ``keys``, up to a ``size``, whatever their batches."""

    keys: Floats
    cells: Floats
    weights: Floats
    size: int

    @classmethod
    def of(cls, rows: ScoredRows, columns: Sequence[int], size: int) -> Self:
        """Return a sample of some columns."""
        keys = row_hashes(rows.numbers[:, None].astype(float)).astype(float)
        kept = _least(keys, size)
        cells = rows.tables[0].cells(kept, np.array(columns, np.int64))
        return cls(keys[kept], cells, rows.weights[kept], size)

    def plus(self, other: Self) -> Self:
        keys = np.concatenate([self.keys, other.keys])
        cells = np.concatenate([self.cells, other.cells])
        weights = np.concatenate([self.weights, other.weights])
        kept = _least(keys, self.size)
        return type(self)(keys[kept], cells[kept], weights[kept], self.size)

    def as_training_set(self, model: Model, columns: Sequence[int]) -> TrainingSet:
        """Return the sample of some columns in the form from which a model's summaries are made."""
        table = _table(model, columns, self.cells)
        return TrainingSet(table, np.zeros(table.n_rows), None, sample_weight=self.weights)


def _least(keys: Floats, size: int) -> Indices:
    return keys.argpartition(min(size, len(keys)) - 1)[:size]


def _table(model: Model, columns: Sequence[int], cells: Floats) -> Table:
    """Return the cells of some columns, by row and column, as a table that a model reads."""
    places = np.zeros(len(model.columns), np.int64)
    places[list(columns)] = np.arange(len(columns))
    return Table(np.ascontiguousarray(cells), model.columns, model.naming, places=places)


class TermTotals(NamedTuple):
    """The weighted ``sums`` of the terms over some rows, and a sample of those."""

    sums: Floats
    sample: RowSample


class Shifts:
    """Divides a change in the mean score among the columns that a sum of terms reads."""

    def __init__(self, model: Model, sample_size: int) -> None:
        self._sample_size = sample_size
        function = model.functions[0]
        self._model = model
        self._used = model.used_columns
        self._packed = PackedFunction(function, len(function.programs))

    @staticmethod
    def are_known(model: Model) -> bool:
        """Return whether a model has terms, and knows their means in training."""
        summaries = model.functions[0].summaries
        has_means = bool(summaries) and summaries[0].mean is not None
        return has_means and bool(model.used_columns) and len(model.distinct_functions) == 1

    def totals(self, rows: ScoredRows) -> TermTotals:
        """Return the weighted sum of each term over some rows, and a sample of them."""
        chunks = self._packed.stream(rows.tables[0])
        sums = np.sum([outputs @ rows.weights[chunk] for chunk, _, outputs in chunks], axis=0)
        return TermTotals(sums, RowSample.of(rows, self._used, self._sample_size))

    def _term_means(self, cells: Mapping[int, Floats]) -> Floats:
        table = _table(self._model, self._used, np.column_stack([cells[k] for k in self._used]))
        return self._packed.outputs(table).mean(axis=1)

    def by_column(self, totals: TermTotals, weight: float) -> Floats:
        """Return the shifts by score and used column, given the totals of rows of some weight."""
        function = self._model.functions[0]
        used = self._used
        before = combined(training_cells(self._model), set(used))
        quantiles = column_quantiles(totals.sample.as_training_set(self._model, used), used)
        now = combined(training_cells(replace(self._model, quantiles=quantiles)), set(used))
        alone = np.array([self._term_means(before | {k: now[k]}) for k in used])
        alone -= self._term_means(before)
        reads = np.transpose(
            [np.isin(used, list(function.columns_of(program))) for program in function.programs]
        )
        changes = totals.sums / weight - np.array([term.mean for term in function.summaries])
        parts = alone + reads * (changes - alone.sum(axis=0)) / np.maximum(reads.sum(axis=0), 1)
        return np.array([score.weights for score in self._model.functions]) @ parts.T
