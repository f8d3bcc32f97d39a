"""Learning the features of a table: scaled numbers, missing flags and coded categories."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_selection import f_classif

from .._data import Table, chunks
from .._model.features import CategoryFeature, Feature, MissingFeature, NumericFeature
from .._model.operators import LIMIT

MAX_COLUMNS = 1000
MAX_FEATURES = 2 * MAX_COLUMNS
N_FOLDS = 5
_SAMPLE = 4096
# Scaled values stop here, so that a product of three still fits in float32.
_REACH = 1e12

Labels = NDArray[np.unsignedinteger]


def spread_rows(n_rows: int, size: int) -> NDArray[np.int64]:
    """A fixed sample of rows, in order, that follows no period the table may have."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.unique(np.random.default_rng(0).integers(n_rows, size=size))


def deal(n_rows: int, n_shares: int, rng: np.random.Generator) -> NDArray[np.int8]:
    """A share for each row, in equal numbers and in a random order that repeats only far apart."""
    pattern = rng.permutation(np.arange(min(n_rows, 100_000)) % n_shares).astype(np.int8)
    return np.resize(pattern, n_rows)


def _round_scale(scale: float) -> float:
    """The nearest of 1, 2, 5, 10, 20 and so on, by which a short decimal divides to a short one."""
    power, third = divmod(round(3 * math.log10(scale)), 3)
    return float(f"{(1, 2, 5)[third]}e{power}")


def numeric_feature(
    column: int, values: NDArray[np.float64], low: float, high: float
) -> NumericFeature:
    """Centre and scale come from quantiles, which outliers cannot move; both are kept short."""
    values = np.sort(values[~np.isnan(values)])
    centre = float(values[len(values) // 2]) if len(values) else low
    # Halves cannot overflow. Leaving out the median's ties gives a mostly constant column a scale.
    distances = np.sort(np.abs(values[values != centre] / 2 - centre / 2))
    half = float(distances[len(distances) * 3 // 4]) if len(distances) else high / 2 - low / 2
    scale = _round_scale(min(max(2 * half, 1e-300), 1e300))
    if abs(centre) < 1e308:  # or rounding could overflow
        centre = min(max(round(centre, 1 - math.floor(math.log10(scale))), low), high)
    if (low, high) == (0, 1) and np.isin(values, (0, 1)).all():
        return NumericFeature(column, centre, 0.0, 1.0, 0.0, 1.0)
    return _covering(NumericFeature(column, centre, centre, centre, centre, scale), low, high)


def _covering(feature: NumericFeature, low: float, high: float) -> NumericFeature:
    reach = min(_REACH * feature.scale, 8e307)
    return replace(
        feature,
        low=min(feature.low, max(low, feature.centre - reach)),
        high=max(feature.high, min(high, feature.centre + reach)),
    )


def log_odds(positive: NDArray[np.float64], negative: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each category's log-odds less the table's, drawn to zero by two rows of the rarer class."""
    totals = np.array([positive.sum(), negative.sum()])
    if not totals.all():
        return np.zeros(len(positive))
    prior = 2 / totals.min()
    ratio = (positive / totals[0] + prior) / (negative / totals[1] + prior)
    return np.log(ratio).round(2) + 0.0


class Preprocessor:
    """Numeric features serve every class; a category's value depends on the class to be found.

    A category's value has seen the labels of its own rows. Where categories are many enough for
    that to matter, search reads ``table``, on which each fold has values from the other folds.
    """

    def __init__(
        self, table: Table, labels: Labels, weights: NDArray[np.float32] | None, scale: bool
    ) -> None:
        low, high, missing = table.extent()
        for k in np.flatnonzero(np.isinf(low) | np.isinf(high)):
            raise ValueError(
                f"Column {table.columns[k].name!r} contains infinity. Replace it with NaN or with "
                "a finite number."
            )
        self._low, self._high = low.tolist(), high.tolist()
        useful = np.flatnonzero((low < high) | (missing & (low == high)))
        if len(useful) > MAX_COLUMNS:
            useful = _strongest(table, labels, useful)
        is_numeric = np.array([table.columns[k].categories is None for k in useful], bool)
        numeric, categorical = useful[is_numeric], useful[~is_numeric]

        self._shared: list[Feature] = []
        sample = table.cells(spread_rows(table.n_rows, _SAMPLE), numeric)
        for k, values in zip(numeric.tolist(), sample.T, strict=True):
            if low[k] < high[k]:
                feature = numeric_feature(k, values, self._low[k], self._high[k])
                unscaled = NumericFeature(k, feature.fill, -LIMIT, LIMIT, 0.0, 1.0)
                self._shared.append(feature if scale else unscaled)
            if missing[k]:
                self._shared.append(MissingFeature(k))
        self.table = table
        self._counts = self._count(categorical, labels, weights) if len(categorical) else {}

    def _count(
        self, columns: NDArray[np.int64], labels: Labels, weights: NDArray[np.float32] | None
    ) -> dict[int, NDArray[np.float64]]:
        """For each column, its weight by class, fold and category; the last is the missing one."""
        plain, classes = self.table, range(int(labels.max()) + 1)
        sizes = {k: len(plain.columns[k].categories or ()) for k in columns.tolist()}
        class_sizes = np.array([np.count_nonzero(labels == c) for c in classes])
        rarest = class_sizes[class_sizes > 0].min()
        strides = {k: size for k, size in sizes.items() if size > max(8, rarest / 50)}
        folds = np.zeros(len(labels), np.uint8)
        if strides:
            for c, size in enumerate(class_sizes):
                # Shuffled: in a table sorted by category, folds in turn would give labels away.
                folds[labels == c] = deal(size, N_FOLDS, np.random.default_rng(c))
            self.table = replace(plain, strides=strides, folds=folds)
        # Within a class the weights average one, so that smoothing still counts in rows.
        means = np.ones(len(classes))
        if weights is not None:
            means = np.array([weights.sum(where=labels == c, dtype=float) for c in classes])
            means = np.where(means > 0, means, 1) / np.maximum(class_sizes, 1)
        counts = {k: np.zeros((len(classes), N_FOLDS, size + 2)) for k, size in sizes.items()}
        for chunk in chunks(plain.n_rows, len(columns)):
            cells = plain.cells(np.arange(chunk.start, chunk.stop), columns)
            groups = labels[chunk].astype(np.int64) * N_FOLDS + folds[chunk]
            own = None if weights is None else weights[chunk] / means[labels[chunk]]
            for (k, total), codes in zip(counts.items(), cells.T, strict=True):
                slots = np.where(np.isnan(codes), sizes[k], codes).astype(np.int64) + 1
                flat = np.bincount(groups * (sizes[k] + 2) + slots, own, total.size)
                total += flat.reshape(total.shape)
        return counts

    def features(
        self, target: int, earlier: Sequence[Feature] = ()
    ) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
        """The features to search on, and those that the fitted model gets in their place.

        ``earlier`` features keep their places and their scales, so that programs carry over.
        """
        fresh = [*self._shared, *(self._category(k, target) for k in self._counts)]
        by_role = {(type(f), f.column): f for f in sorted(fresh, key=lambda f: f.column)}
        final: list[Feature] = []
        for old in earlier:
            new, k = by_role.pop((type(old), old.column), old), old.column
            categories = self.table.columns[k].categories
            if isinstance(old, CategoryFeature) != (categories is not None):
                raise ValueError(
                    f"Column {self.table.columns[k].name!r} has changed between numbers and "
                    "categories since the last fit. Give it the same type, or fit afresh."
                )
            if isinstance(old, NumericFeature) and new is not old:
                new = _covering(old, self._low[k], self._high[k])
            elif categories is not None and new is old:
                new = CategoryFeature(k, (0.0,) * len(categories), 0.0, 0.0)
            final.append(new)
        final += list(by_role.values())[: max(MAX_FEATURES - len(final), 0)]
        return tuple(self._cross_fitted(f, target) for f in final), tuple(final)

    def _category(self, column: int, target: int, without_fold: int = -1) -> CategoryFeature:
        counts = self._counts[column][:, np.arange(N_FOLDS) != without_fold].sum(axis=1)
        is_target = np.arange(len(counts)) == target
        values = log_odds(counts[is_target].sum(axis=0), counts[~is_target].sum(axis=0)).tolist()
        return CategoryFeature(column, tuple(values[1:-1]), missing=values[-1], unseen=values[0])

    def _cross_fitted(self, feature: Feature, target: int) -> Feature:
        if not isinstance(feature, CategoryFeature) or feature.column not in self.table.strides:
            return feature
        folds = (self._category(feature.column, target, fold) for fold in range(N_FOLDS))
        return replace(feature, values=tuple(value for fold in folds for value in fold.values))


def _strongest(table: Table, labels: Labels, columns: NDArray[np.int64]) -> NDArray[np.int64]:
    """The columns whose means differ most between the classes. Categorical ones come first."""
    is_sparse = sparse.issparse(table.matrix)
    rows = spread_rows(table.n_rows, 100_000 if is_sparse else max(2**24 // len(columns), 256))
    if is_sparse:
        cells = table.matrix[table.original(rows)][:, columns].astype(np.float64)
        cells.data = np.nan_to_num(cells.data)
    else:
        cells = np.nan_to_num(table.cells(rows, columns))
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        strength = np.nan_to_num(f_classif(cells, labels[rows])[0])
    strength[[table.columns[k].categories is not None for k in columns]] = np.inf
    return np.sort(columns[np.argsort(-strength, kind="stable")[:MAX_COLUMNS]])
