"""Learning the features of a table: scaled numbers, missing flags and coded categories."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from .._data import Table
from .._model.features import CategoryFeature, Feature, MissingFeature, NumericFeature
from .._model.state import WarmStartState
from .._utils.sampling import subsample_indices
from .._utils.typing import ClassIndices, Floats32
from .._utils.warnings import listing, warn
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
        # As floats, large codes may all be equal.
        varies = (low < high) | [len(column.categories or ()) > 1 for column in table.columns]
        useful = np.flatnonzero(varies | (missing & (low == high)))
        if len(useful) > MAX_COLUMNS:
            useful = screen_columns(table, y, useful)
        is_numeric = np.array([table.columns[k].categories is None for k in useful], bool)
        numeric, categorical = useful[is_numeric], useful[~is_numeric]

        self._numeric: list[Feature] = []
        sample = table.cells(subsample_indices(table.n_rows, _SCALING_ROWS), numeric)
        for k, values in zip(numeric.tolist(), sample.T, strict=True):
            if low[k] < high[k]:
                feature = numeric_feature(table, k, values, self._low[k], self._high[k])
                unscaled = NumericFeature.unscaled(k, feature.fill)
                self._numeric.append(feature if scale else unscaled)
            if missing[k]:
                self._numeric.append(MissingFeature(k))
        self._encoder = TargetEncoder(table, categorical, y, weights)
        self.table = self._encoder.table
        self._left_out: set[int] = set()

    def outputs(
        self, class_indices: Iterable[int], warm_starts: Iterable[WarmStartState]
    ) -> list[OutputSpec]:
        """Return the features for each class."""
        earlier = {start.class_index: start.features for start in warm_starts}
        outputs = [self._output(k, earlier.get(k, ())) for k in class_indices]
        if names := [self.table.columns[k].name for k in sorted(self._left_out)]:
            warn(
                f"A warm start holds at most {MAX_FEATURES} features, so it has no room for the "
                f"new ones of the columns {listing(names)}. Fit afresh to use them."
            )
        return outputs

    def _output(self, class_index: int, earlier: Sequence[Feature]) -> OutputSpec:
        """Return the features for one class.

        ``earlier`` features keep their places and scales, so that programs carry over. What stands
        for a missing value, and the values of categories, are learnt anew.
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
            if isinstance(old, NumericFeature) and isinstance(new, NumericFeature):
                if new is old and self._low[k] == self._high[k]:  # the column is constant now
                    new = replace(old, fill=self._low[k], low=self._low[k], high=self._high[k])
                new = widened(replace(old, fill=new.fill), new.low, new.high)
            elif categories is not None and new is old:
                new = CategoryFeature(k, (0.0,) * len(categories), 0.0, 0.0)
            model_features.append(new)
        added, room = list(unused.values()), max(MAX_FEATURES - len(model_features), 0)
        model_features += added[:room]
        self._left_out |= {feature.column for feature in added[room:]}
        searched = tuple(self._encoder.cross_fitted(f, class_index) for f in model_features)
        return OutputSpec(class_index, searched, tuple(model_features))
