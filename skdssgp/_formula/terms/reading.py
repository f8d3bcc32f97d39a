"""How a fit reads the columns that a user's term names."""

from collections.abc import Sequence

import numpy as np

from ..._data import Table
from ..._model.features import CategoryFeature, Feature, NumericFeature
from ..._utils.decimals import coarsely_rounded
from ..._utils.sampling import SMALL_SAMPLE


def column_reading(table: Table, features: Sequence[Feature], column: int) -> Feature:
    """Return the feature that says how a column is read: its first, or else a new one."""
    for feature in features:
        if feature.column == column and isinstance(feature, NumericFeature | CategoryFeature):
            return feature
    categories = table.columns[column].categories
    if categories is not None:
        return CategoryFeature(column, (0.0,) * len(categories), missing=0.0, unseen=0.0)
    cells = table.cells(table.typical_rows(SMALL_SAMPLE), np.array([column]))
    cells = cells[~np.isnan(cells)]
    fill = float(coarsely_rounded(np.median(cells), np.ptp(cells))) if len(cells) else 0.0
    return NumericFeature.unscaled(column, fill).unclipped()
