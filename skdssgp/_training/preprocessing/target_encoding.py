"""Target encoding: each category becomes its effect on the score, as the loss estimates it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._data import Table, Window
from ..._data.weights import class_totals
from ..._glm.losses.base import Loss
from ..._glm.splitting import Splitter
from ..._model.features import MAX_UNGROUPED, CategoryFeature, Feature
from ..._utils.decimals import significant
from ..._utils.memory import chunks
from ..._utils.statistics import count_lower_bound
from ..._utils.typing import Floats, Indices, Mask
from .tiers import split_into_tiers

if TYPE_CHECKING:
    from .problem import TrainingSet

# The folds of cross-fitting.
N_FOLDS = 5
# A column is not cross-fitted if the rarest class has this many rows for each of its categories.
_ROWS_PER_CATEGORY = 50
# The rare categories that are pooled as unseen get a value of their own from this many rows on.
_MIN_POOLED_ROWS = 30
# Values are stretched to reach this far, or a product of two weak columns would be all but zero.
_MIN_REACH = 0.25


def _tie_breaks(values: Floats, is_known: Mask) -> Floats:
    """Return offsets of under 0.005 that make the known values distinct, and none of them zero."""
    offsets = np.zeros(len(values))
    distinct, counts = np.unique_counts(values[is_known])
    for value in distinct[(counts > 1) | (distinct == 0)]:
        tied = np.flatnonzero(is_known & (values == value))
        ranks = np.arange(len(tied)) - len(tied) // 2
        if value == 0:
            ranks[ranks >= 0] += 1
        offsets[tied] = ranks * 0.01 / 10 ** len(str(len(tied) + 2))
    return offsets


def _fields(table: Table) -> dict[str, Any]:
    return {field.name: getattr(table, field.name) for field in fields(Table)}


def _in_every_fold(feature: CategoryFeature) -> CategoryFeature:
    """Return the feature for a cross-fitted column that has the same values in each fold."""
    return replace(feature, values=feature.values * N_FOLDS, shares=())


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossFittedTable(Table):
    """A table in which each fold has its own range of category codes.

    In a column with a stride, a code is raised by the stride times the row's fold. A feature can
    then give each fold values that were computed from the other folds.
    """

    strides: Mapping[int, int]
    folds: NDArray[np.uint8]

    def take(self, rows: Indices) -> Self:
        return replace(super().take(rows), folds=self.folds[rows])

    def cells(self, rows: Indices, columns: Indices) -> Floats:
        cells = super().cells(rows, columns)
        for k, column in enumerate(columns.tolist()):
            if column in self.strides:
                cells[:, k] += (cells[:, k] >= 0) * self.folds[rows] * float(self.strides[column])
        return cells

    def window(self, rows: Indices, columns: Indices) -> Window:
        strides = np.array([self.strides.get(k, 0) for k in columns.tolist()], np.int64)
        return self.plain().window(rows, columns)._replace(folds=self.folds[rows], strides=strides)

    def plain(self) -> Table:
        """Return the table with the categories' own codes."""
        return Table(**_fields(self))

    def reading(self, feature: Feature) -> Feature:
        """Return the feature that reads this table as ``feature`` reads the plain one."""
        if not isinstance(feature, CategoryFeature) or feature.column not in self.strides:
            return feature
        return _in_every_fold(feature)

    def is_readable_in_place(self) -> bool:
        return False


class EncodedColumn(NamedTuple):
    """A feature as the search reads it, out of fold if need be, and as the model does."""

    searched: CategoryFeature
    model: CategoryFeature


class TargetEncoder:
    """Sums the targets in each category of some ``columns``, and makes features of the sums.

    A category's value has seen the targets of its own rows. Where categories are many enough for
    that to matter, ``table`` is a `CrossFittedTable`, which the ``searched`` features read.
    Columns of up to ``few`` categories are never cross-fitted. If the rows are a sample, the values
    come from the whole table's ``category_shares`` where the data has them.
    """

    def __init__(self, data: "TrainingSet", columns: Indices, loss: Loss, few: int = 8) -> None:
        table = self.table = data.table
        self._loss = loss
        # For each column, its weight by class, fold and slot: unseen, each category, missing. A
        # regressor has one class. The sums are alike, with the loss's addends in place of classes.
        self.counts: dict[int, Floats] = {}
        self._sums: dict[int, Floats] = {}
        if not len(columns):
            return
        y = data.y
        classes = np.zeros(len(y), np.uint8) if loss.link.is_regression else y
        n_classes = int(classes.max()) + 1
        class_sizes = np.maximum(class_totals(classes, None, n_classes), 1)
        sizes = {k: len(table.columns[k].categories or ()) for k in columns.tolist()}

        splitter = Splitter(classes, data.groups)
        rarest = min(filter(None, splitter.counts))
        if loss.link.is_regression:  # of a target that is mostly zero, only the rest says much
            rarest = min(rarest, int(np.count_nonzero(y)))
        max_plain = max(few, rarest / _ROWS_PER_CATEGORY)
        self._strides = {k: size for k, size in sizes.items() if size > max_plain}
        folds = np.zeros(len(y), np.uint8)
        if self._strides:
            folds = splitter.folds(N_FOLDS)
            self.table = CrossFittedTable(**_fields(table), strides=self._strides, folds=folds)

        # Within a class the weights average one, so that smoothing still counts in rows.
        totals = class_totals(classes, data.weights, n_classes)
        self._class_weights = np.where(totals > 0, totals, 1) / class_sizes
        # How many of the user's rows a row of each class stands for.
        expansion = None if table.expansion is None else table.expansion_of(np.arange(len(y)))
        self._expansion = class_totals(classes, expansion, n_classes) / class_sizes
        addends = loss.category_addends(y, data.offsets, data.weights)
        # Counts of classes alone cannot say what an offset expects.
        self._shares = {} if addends else data.category_shares

        for k, size in sizes.items():
            self.counts[k] = np.zeros((n_classes, N_FOLDS, size + 2))
            self._sums[k] = np.zeros((len(addends), N_FOLDS, size + 2))
        for chunk in chunks(table.n_rows, len(columns)):
            cells = table.cells(np.arange(chunk.start, chunk.stop), columns)
            chunk_classes = classes[chunk].astype(np.int64)
            chunk_folds = folds[chunk].astype(np.int64)
            chunk_addends = [addend[chunk] for addend in addends]
            weights = None
            if data.weights is not None:
                weights = data.weights[chunk] / self._class_weights[chunk_classes]
                chunk_addends = [addend * weights for addend in chunk_addends]
            for (k, size), codes in zip(sizes.items(), cells.T, strict=True):
                slots = np.where(np.isnan(codes), size, codes).astype(int) + 1
                slots += chunk_folds * (size + 2)
                _add_up(self.counts[k], slots + chunk_classes * N_FOLDS * (size + 2), weights)
                for sums, addend in zip(self._sums[k], chunk_addends, strict=True):
                    _add_up(sums, slots, addend)

    def whole(self, column: int, class_index: int) -> EncodedColumn:
        """Return a column's effects on one class against the rest, or on a regressor's score."""
        return _features(column, self._values(column, class_index), self._slot_shares(column))

    def ranked(self, column: int) -> EncodedColumn:
        """Return each category's place in its column's order, counted from near the mean place."""
        shares = self._slot_shares(column)
        ranks = np.argsort(self.table.columns[column].order)
        # No category may get 0, which is for neutral cells.
        centre = ranks @ shares[:-2] // (sum(shares[:-2]) or 1) + 0.5
        values = tuple((ranks - centre).tolist())
        feature = CategoryFeature(column, values, missing=0.0, unseen=0.0, shares=shares)
        searched = _in_every_fold(feature) if column in self._strides else feature
        return EncodedColumn(searched, feature)

    def _slot_shares(self, column: int) -> tuple[float, ...]:
        """Return the share of the weight in each category, then in missing and unseen cells."""
        totals = np.roll(self._class_weights @ self.counts[column].sum(axis=1), -1)
        return tuple(significant(share, 3) for share in (totals / totals.sum()).tolist())

    def in_tiers(
        self, column: int, class_index: int, max_named: int, min_rows: int
    ) -> list[EncodedColumn]:
        """Return `whole`, or tiers if the categories are many or some have under ``min_rows``."""
        by_fold = self.counts[column].sum(axis=0)
        counts = by_fold.sum(axis=0)
        by_class = self.counts[column].sum(axis=1)
        expansion = self._expansion
        least = count_lower_bound(
            counts, expansion @ by_class, expansion * (expansion - 1) @ by_class
        )
        is_common = (least >= min_rows - 0.5) | (counts == 0) | (min_rows == 1)
        if np.count_nonzero(counts[1:-1]) <= MAX_UNGROUPED and is_common[1:].all():
            return [self.whole(column, class_index)]
        values = self._values(column, class_index)
        # Like its values, each fold's counts come from the other folds.
        counts = np.vstack([counts, counts - by_fold])[: len(values)] * is_common
        return [_features(column, tier) for tier in split_into_tiers(values, counts, max_named)]

    def _encoded(self, column: int, class_index: int, without_fold: int | None) -> Floats:
        """Return each slot's effect on the score, to two decimals."""
        kept = np.arange(N_FOLDS) != without_fold
        counts = self.counts[column][:, kept].sum(axis=1)
        sums = self._sums[column][:, kept].sum(axis=1)
        if column in self._shares:
            # The whole table's rows, less the fold's few in the sample.
            left_out = self.counts[column].sum(axis=1) - counts
            counts = np.maximum(self._table_counts(column) - left_out, 0)
        # A fold's values must be shrunk no more than the model's. Otherwise they could all lie on
        # one side of a threshold, and the model's on the other.
        scale = self._table_counts(column).sum() / (counts.sum() or 1)
        return self._loss.category_values(scale * counts, scale * sums, class_index).round(2) + 0.0

    def _table_counts(self, column: int) -> Floats:
        """Return the weight by class and slot, in the whole table if its shares are known."""
        counts = self.counts[column].sum(axis=1)
        if column not in self._shares:
            return counts
        return self._shares[column] * (counts.sum(axis=1) * self._expansion)[:, None]

    def _values(self, column: int, class_index: int) -> Floats:
        """Return each slot's value from all rows and, if cross-fitted, from all but each fold."""
        left_out = [None, *range(N_FOLDS)] if column in self._strides else [None]
        counts = self._table_counts(column).sum(axis=0)
        is_known = np.append(counts[0] >= _MIN_POOLED_ROWS, counts[1:] > 0)
        values = np.array([self._encoded(column, class_index, fold) for fold in left_out])
        values *= is_known
        # These come from all the labels, so no fold may have them.
        values[0] += _tie_breaks(values[0], is_known)
        stretch = math.ceil(_MIN_REACH / (np.abs(values[0]).max() or 1))
        return (values * stretch).round(9) + 0.0


def _add_up(totals: Floats, places: Indices, addends: Any) -> None:
    totals += np.bincount(places, addends, totals.size).reshape(totals.shape)


def _features(column: int, values: Floats, shares: tuple[float, ...] = ()) -> EncodedColumn:
    """Return the features of a table by version and slot, as `TargetEncoder._values` has it."""
    (unseen, *known, missing), *folds = values.tolist()
    feature = CategoryFeature(column, tuple(known), missing, unseen, shares=shares)
    if not folds:
        return EncodedColumn(feature, feature)
    out_of_fold = tuple(value for fold in folds for value in fold[1:-1])
    return EncodedColumn(replace(feature, values=out_of_fold, shares=()), feature)
