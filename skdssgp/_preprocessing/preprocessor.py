"""Learning the features of a table: scaled numbers, missing flags and coded categories."""

from collections.abc import Sequence

import numpy as np

from .._data import Table
from .._model.features import CategoryFeature, Feature, MissingFeature, NumericFeature
from .._model.operators import LIMIT
from .._utils.sampling import subsample_indices
from .._utils.typing import ClassIndices, Floats32
from .problem import OutputSpec
from .scaling import numeric_feature, widened
from .screening import MAX_COLUMNS, screen_columns
from .target_encoding import TargetEncoder

MAX_FEATURES = 2 * MAX_COLUMNS
# Rows from which a numeric column's centre and scale are estimated.
_SCALING_ROWS = 4096


class Preprocessor:
    """Learns the features of a training table.

    Numeric features serve every class, while categories are encoded for each class in turn. The
    search must read ``table``, which may be cross-fitted.
    """

    def __init__(
        self, table: Table, y: ClassIndices, weights: Floats32 | None, scale: bool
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
            useful = screen_columns(table, y, useful)
        is_numeric = np.array([table.columns[k].categories is None for k in useful], bool)
        numeric, categorical = useful[is_numeric], useful[~is_numeric]

        self._numeric: list[Feature] = []
        sample = table.cells(subsample_indices(table.n_rows, _SCALING_ROWS), numeric)
        for k, values in zip(numeric.tolist(), sample.T, strict=True):
            if low[k] < high[k]:
                feature = numeric_feature(k, values, self._low[k], self._high[k])
                unscaled = NumericFeature(k, feature.fill, -LIMIT, LIMIT, 0.0, 1.0)
                self._numeric.append(feature if scale else unscaled)
            if missing[k]:
                self._numeric.append(MissingFeature(k))
        self._encoder = TargetEncoder(table, categorical, y, weights)
        self.table = self._encoder.table

    def output(self, class_index: int, earlier: Sequence[Feature] = ()) -> OutputSpec:
        """Return the features for one class.

        ``earlier`` features keep their places and their scales, so that programs carry over.
        """
        fresh = [
            *self._numeric,
            *(self._encoder.feature(k, class_index) for k in self._encoder.counts),
        ]
        unused = {(type(f), f.column): f for f in sorted(fresh, key=lambda f: f.column)}
        model_features: list[Feature] = []
        for old in earlier:
            new, k = unused.pop((type(old), old.column), old), old.column
            categories = self.table.columns[k].categories
            if isinstance(old, CategoryFeature) != (categories is not None):
                raise ValueError(
                    f"Column {self.table.columns[k].name!r} has changed between numbers and "
                    "categories since the last fit. Give it the same type, or fit afresh."
                )
            if isinstance(old, NumericFeature) and new is not old:
                new = widened(old, self._low[k], self._high[k])
            elif categories is not None and new is old:
                new = CategoryFeature(k, (0.0,) * len(categories), 0.0, 0.0)
            model_features.append(new)
        model_features += list(unused.values())[: max(MAX_FEATURES - len(model_features), 0)]
        searched = tuple(self._encoder.cross_fitted(f, class_index) for f in model_features)
        return OutputSpec(class_index, searched, tuple(model_features))
