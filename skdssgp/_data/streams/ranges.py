"""Finding the ranges of a table's columns on all its rows, in the pass that samples it."""

from typing import Any

import numpy as np

from ..._model.categories import NUMBER_TYPES
from ..cells import Cells, Numbers

# The minimum and the maximum of some columns, by their index.
Ranges = dict[int, tuple[float, float]]


def number_range(numbers: Any) -> tuple[float, float]:
    """Return the minimum and the maximum of the numbers that are not NaN, or NaN for both."""
    return np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)


def cell_range(cells: Cells) -> tuple[float, float]:
    """Return the `number_range` of a column's cells."""
    if isinstance(cells, Numbers):
        return number_range(cells.values)
    # Decimals come as objects.
    return number_range([float(value) for value in cells.values if isinstance(value, NUMBER_TYPES)])
