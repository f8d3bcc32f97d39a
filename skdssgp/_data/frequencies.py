"""Frequency tables, in which a row stands for as many observations as its weight."""

import math
from typing import Any

import numpy as np

from .._utils.typing import Indices
from .sources import Source
from .targets import Targets

# About the most rows that a frequency table is expanded to. A longer one is left as it is.
_MAX_EXPANDED = 100_000
# Where this many duplicate rows are expected, under 1% of tables of observations have none.
_EXPECTED_COPIES = 5
# A tiny table cannot give that much evidence, and could not be fitted otherwise. So at most one
# expected duplicate is asked of this many rows.
_ROWS_PER_COPY = 10


def check_frequency_weights(value: Any) -> None:
    """Raise unless the parameter ``frequency_weights`` is valid."""
    if not isinstance(value, bool | np.bool_) and not (isinstance(value, str) and value == "auto"):
        raise ValueError(f"frequency_weights must be 'auto', True or False; got {value!r:.80}.")


def are_counts(source: Source, targets: Targets, frequency_weights: bool | str) -> bool:
    """Return whether the sample weights count observations. Under "auto" the table decides."""
    weights = targets.sample_weight
    if weights is None or not frequency_weights:
        return False
    are_whole = not (weights % 1).any()
    if frequency_weights == "auto":
        may_be_counts = are_whole and weights.max() > 1 and len(weights) <= _MAX_EXPANDED
        return bool(may_be_counts) and _is_tabulated(source, targets)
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
    scaled_down = shares * (_MAX_EXPANDED / shares.sum())
    return np.ceil(np.minimum(counts, scaled_down)).astype(np.int64)


def _is_tabulated(source: Source, targets: Targets) -> bool:
    """Return whether patterns of cells recur in a table, but never with the same target.

    Whole weights may also be survey weights or amounts of money, and repeating such rows would put
    each among both the training and the validation rows. But among separate observations whose
    patterns recur, some would have the same target too.
    """
    n_rows = len(targets.y)
    patterns = np.zeros(n_rows, np.int64)
    for k in range(len(source.names)):
        patterns = _pair_codes(patterns, source.distinct(k, targets.rows).codes + 1)
        if patterns.max() + 1 == n_rows:
            return False
    y_codes = np.unique_inverse(targets.y).inverse_indices
    if _pair_codes(patterns, y_codes).max() + 1 < n_rows:
        return False
    recurs = np.bincount(patterns)[patterns] > 1
    expected_copies = _n_equal_pairs(patterns) * _n_equal_pairs(y_codes) / math.comb(n_rows, 2)
    needed = min(_EXPECTED_COPIES, n_rows // _ROWS_PER_COPY)
    recurring_share = float(np.average(recurs, weights=targets.sample_weight))
    return recurring_share > 0.5 and expected_copies >= needed


def _pair_codes(first: Indices, second: Indices) -> Indices:
    """Return a number for each distinct pair of numbers, from 0 up."""
    return np.unique_inverse(first * (second.max() + 1) + second).inverse_indices


def _n_equal_pairs(numbers: Indices) -> float:
    """Return how many pairs of the numbers are equal."""
    counts = np.bincount(numbers)
    return float(counts @ (counts - 1)) / 2
