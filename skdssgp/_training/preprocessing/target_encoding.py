"""Target encoding: each category becomes its effect on the score, as the loss estimates it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._data import Table, Window
from ..._data.weights import class_totals
from ..._glm.losses.base import Loss
from ..._glm.splitting import Splitter
from ..._model.features import MAX_UNGROUPED, CategoryFeature, Feature
from ..._utils.decimals import significant
from ..._utils.memory import chunks
from ..._utils.statistics import least_rows
from ..._utils.typing import Floats, Floats32, Indices, Mask
from .tiers import split_into_tiers

N_FOLDS = 5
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
        ranks += (ranks >= 0) & (value == 0)
        offsets[tied] = ranks * 0.01 / 10 ** len(str(len(tied) + 2))
    return offsets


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
        return Table(**{field.name: getattr(self, field.name) for field in fields(Table)})

    def reading(self, feature: Feature) -> Feature:
        """Return the feature that reads this table as ``feature`` reads the plain one."""
        if not isinstance(feature, CategoryFeature) or feature.column not in self.strides:
            return feature
        return replace(feature, values=feature.values * N_FOLDS, shares=())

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
    Up to ``few`` categories never are. If the rows are a sample, a column may have ``shares`` of
    each class by slot in the whole table, from which its values then come.
    """

    def __init__(
        self,
        table: Table,
        columns: Indices,
        y: NDArray[Any],
        weights: Floats32 | None,
        loss: Loss,
        few: int = 8,
        offsets: Floats | None = None,
        groups: Indices | None = None,
        shares: Mapping[int, Floats] | None = None,
    ) -> None:
        self.table = table
        self._loss = loss
        # For each column, its weight by class, fold and slot: unseen, each category, missing. A
        # regressor has one class. The sums are alike, with the loss's addends in place of classes.
        self.counts: dict[int, Floats] = {}
        self._sums: dict[int, Floats] = {}
        self._strides: dict[int, int] = {}
        self._shares: dict[int, Floats] = {}
        if not len(columns):
            return
        classes = np.zeros(len(y), np.uint8) if loss.link.is_regression else y
        sizes = {k: len(table.columns[k].categories or ()) for k in columns.tolist()}
        class_sizes = class_totals(classes, None, int(classes.max()) + 1).astype(np.int64)
        splitter = Splitter(classes, groups)
        folds = np.zeros(len(y), np.uint8)
        rarest = min(filter(None, splitter.counts))
        if loss.link.is_regression:  # of a target that is mostly zero, only the rest says much
            rarest = min(rarest, int(np.count_nonzero(y)))
        self._strides = {k: size for k, size in sizes.items() if size > max(few, rarest / 50)}
        if self._strides:
            folds = splitter.folds(N_FOLDS)
            own = {field.name: getattr(table, field.name) for field in fields(table)}
            self.table = CrossFittedTable(**own, strides=self._strides, folds=folds)
        # Within a class the weights average one, so that smoothing still counts in rows.
        means = class_totals(classes, weights, len(class_sizes))
        means = self._class_weights = np.where(means > 0, means, 1) / np.maximum(class_sizes, 1)
        # How many of the user's rows a row of each class stands for.
        each = None if table.expansion is None else table.expansion_of(np.arange(len(y)))
        self._expansion = class_totals(classes, each, len(means)) / np.maximum(class_sizes, 1)
        addends = loss.category_addends(y, offsets, weights)
        # Counts of classes alone cannot say what an offset expects.
        self._shares = {k: v for k, v in (shares or {}).items() if k in sizes and not addends}
        for k, size in sizes.items():
            self.counts[k] = np.zeros((len(means), N_FOLDS, size + 2))
            self._sums[k] = np.zeros((len(addends), N_FOLDS, size + 2))
        for chunk in chunks(table.n_rows, len(columns)):
            cells = table.cells(np.arange(chunk.start, chunk.stop), columns)
            relative = None if weights is None else weights[chunk] / means[classes[chunk]]
            weighted = [own[chunk] * (1 if relative is None else relative) for own in addends]
            own_classes, own_folds = (own[chunk].astype(np.int64) for own in (classes, folds))
            for (k, size), codes in zip(sizes.items(), cells.T, strict=True):
                slots = np.where(np.isnan(codes), size, codes).astype(int) + 1
                slots += own_folds * (size + 2)
                _add_up(self.counts[k], slots + own_classes * N_FOLDS * (size + 2), relative)
                for sums, addend in zip(self._sums[k], weighted, strict=True):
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
        feature = CategoryFeature(column, tuple((ranks - centre).tolist()), 0.0, 0.0, shares)
        if column in self._strides:
            return EncodedColumn(
                replace(feature, values=feature.values * N_FOLDS, shares=()), feature
            )
        return EncodedColumn(feature, feature)

    def _slot_shares(self, column: int) -> tuple[float, ...]:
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
        least = least_rows(counts, expansion @ by_class, expansion * (expansion - 1) @ by_class)
        is_common = (least >= min_rows - 0.5) | (counts == 0) | (min_rows == 1)
        if np.count_nonzero(counts[1:-1]) <= MAX_UNGROUPED and is_common[1:].all():
            return [self.whole(column, class_index)]
        values = self._values(column, class_index)
        counts = np.vstack([counts, counts - by_fold])[: len(values)] * is_common
        return [_features(column, own) for own in split_into_tiers(values, counts, max_named)]

    def _encoded(self, column: int, class_index: int, without_fold: int) -> Floats:
        """Return each slot's effect on the score, to two decimals."""
        kept = np.arange(N_FOLDS) != without_fold
        counts, sums = (own[column][:, kept].sum(axis=1) for own in (self.counts, self._sums))
        if column in self._shares:
            # The whole table's rows, less the fold's few in the sample.
            left_out = self.counts[column].sum(axis=1) - counts
            counts = np.maximum(self._table_counts(column) - left_out, 0)
        # A fold's values must be shrunk no more than the model's. Or they could all lie on one side
        # of a threshold, and the model's on the other.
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
        folds = range(N_FOLDS if column in self._strides else 0)
        counts = self._table_counts(column).sum(axis=0)
        is_known = np.append(counts[0] >= _MIN_POOLED_ROWS, counts[1:] > 0)
        values = is_known * np.array([self._encoded(column, class_index, f) for f in (-1, *folds)])
        # These come from all the labels, so no fold may have them.
        values[0] += _tie_breaks(values[0], is_known)
        stretch = math.ceil(_MIN_REACH / (np.abs(values[0]).max() or 1))
        return (values * stretch).round(9) + 0.0


def _add_up(totals: Floats, places: Indices, addends: Any) -> None:
    totals += np.bincount(places, addends, totals.size).reshape(totals.shape)


def _features(column: int, values: Floats, shares: tuple[float, ...] = ()) -> EncodedColumn:
    """Return the features of a table by version and slot, as `TargetEncoder._values` has it."""
    (unseen, *known, missing), *folds = values.tolist()
    feature = CategoryFeature(column, tuple(known), missing, unseen, shares)
    if not folds:
        return EncodedColumn(feature, feature)
    out_of_fold = tuple(value for fold in folds for value in fold[1:-1])
    return EncodedColumn(replace(feature, values=out_of_fold, shares=()), feature)
