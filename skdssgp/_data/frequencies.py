"""Frequency tables, in which a row stands for as many observations as its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.typing import Indices
from .sources import Source
from .targets import Targets

# About the most rows that a frequency table is expanded to. A longer one is left as it is.
_MAX_EXPANDED = 100_000
# Separate observations have no row twice in under 1% of the tables where so many are expected.
_EXPECTED_COPIES = 5
_TINY_TABLE = 10


def check_frequency_weights(value: Any) -> None:
    """Raise unless the parameter ``frequency_weights`` is valid."""
    if not isinstance(value, bool | np.bool_) and not (isinstance(value, str) and value == "auto"):
        raise ValueError(f"frequency_weights must be 'auto', True or False; got {value!r:.80}.")


def are_counts(source: Source, targets: Targets, frequency_weights: bool | str) -> bool:
    """Return whether the sample weights count observations, as the user or else the table says."""
    weights = targets.sample_weight
    if weights is None or not frequency_weights:
        return False
    are_whole = not (weights % 1).any()
    if frequency_weights == "auto":
        may_be_counts = are_whole and weights.max() > 1 and len(weights) <= _MAX_EXPANDED
        return bool(may_be_counts) and _is_tabulated(source, targets.rows, targets.y, weights)
    if not are_whole:
        raise ValueError("frequency_weights=True needs a sample_weight of whole numbers.")
    return True


def count_repeats(
    source: Source, targets: Targets, frequency_weights: bool | str
) -> Indices | None:
    """Return how often to repeat each row of a frequency table; None for any other table."""
    if len(targets.y) > _MAX_EXPANDED or not are_counts(source, targets, frequency_weights):
        return None
    counts: Any = targets.sample_weight
    shares = counts / counts.max()
    return np.ceil(np.minimum(counts, shares * (_MAX_EXPANDED / shares.sum()))).astype(np.int64)


def _is_tabulated(
    source: Source, rows: Indices | None, y: NDArray[Any], weights: NDArray[np.floating]
) -> bool:
    """Return whether a table has each pattern of cells once for each of its targets.

    Whole weights may also be survey weights or amounts of money, and repeating such rows would put
    each on both sides of a hold-out. But among separate observations whose patterns recur, some
    would have the same target too.
    """
    n_rows = len(y)
    patterns = np.zeros(n_rows, np.int64)
    for k in range(len(source.names)):
        cells: Any = source.cells(k, rows, exact=True)
        patterns = _combined(patterns, cells.codes + 1)
        if patterns.max() + 1 == n_rows:
            return False
    values = np.unique_inverse(y).inverse_indices
    has_copies = _combined(patterns, values).max() + 1 < n_rows
    recurs = np.bincount(patterns)[patterns] > 1
    expected = _n_pairs(patterns) * _n_pairs(values) / (n_rows * (n_rows - 1) / 2)
    # A table of a few rows cannot give that much evidence, and could not be fitted otherwise.
    needed = min(_EXPECTED_COPIES, n_rows // _TINY_TABLE)
    return not has_copies and np.average(recurs, weights=weights) > 0.5 and expected >= needed


def _combined(first: Indices, second: Indices) -> Indices:
    """Return a number for each distinct pair of numbers, from 0 up."""
    return np.unique_inverse(first * (second.max() + 1) + second).inverse_indices


def _n_pairs(numbers: Indices) -> float:
    """Return how many pairs of the numbers are equal."""
    counts = np.bincount(numbers)
    return float(counts @ (counts - 1)) / 2
