"""Recognising the rows that chose a model's terms, without keeping any of them.

Each row falls in one of some buckets, by a hash of its target and of its first few terms. A
fingerprint is the number of rows in each. Another sample's numbers differ from those by chance. If
they differ by far less, the two have rows in common.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, chi2_contingency

from .._data import Table
from .._data.groups import row_hashes
from .._model.model import DecisionFunction
from .._utils.typing import Floats, Indices
from .checking import MAX_ROWS
from .prediction.predictor import PackedFunction
from .preprocessing.problem import TrainingSet

# A smaller model on the pruning path has only the first terms, so fingerprints are taken of the
# first 1, 4 and 16.
_N_TERMS = 1, 4, 16
_MAX_BUCKETS = 512
# With a few rows in each bucket, no single row can be read from the counts.
_ROWS_PER_BUCKET = 4
# The probability that new rows are mistaken for the training rows.
_FALSE_ALARMS = 1e-6


def _hashes(
    function: DecisionFunction, lasts: Sequence[int], table: Table, y: NDArray[Any]
) -> list[Indices]:
    """Return a hash of every row for each term in ``lasts``.

    It hashes the target and a random combination of that term and those just before it.
    """
    summaries = function.summaries[: lasts[-1] + 1]
    leading = DecisionFunction.of_terms(function.features, function.programs[: len(summaries)])
    factors = np.random.default_rng(0).uniform(1, 2, len(summaries))
    factors /= [summary.spread or np.inf for summary in summaries]
    places = np.arange(len(summaries))
    weights = np.array(
        [factors * (last - _N_TERMS[-1] < places) * (places <= last) for last in lasts]
    )
    intercepts = 0.5 - weights @ [summary.mean for summary in summaries]
    packed = PackedFunction(leading, weights=np.column_stack([intercepts, weights]))
    # In float32, the sums are the same behind a pipeline's steps.
    with np.errstate(over="ignore"):
        sums = packed.scores(table).astype(np.float32)
    keys = (np.column_stack([combination, y]).astype(float) for combination in sums)
    return [(row_hashes(key) >> 32).astype(int) for key in keys]


def fingerprinted(function: DecisionFunction, data: TrainingSet, chosen: range) -> DecisionFunction:
    """Return a summarised function with fingerprints on some of the terms that a search has chosen.

    The rows of a sample cannot be recognised in the whole table, so they get none.
    """
    table = data.table
    if not chosen or table.expansion is not None or table.n_rows > MAX_ROWS:
        return function
    lasts = sorted({chosen[:n_terms][-1] for n_terms in _N_TERMS})
    n_buckets = min(table.n_rows // _ROWS_PER_BUCKET + 1, _MAX_BUCKETS)
    summaries = list(function.summaries)
    for last, hashes in zip(lasts, _hashes(function, lasts, table, data.y), strict=True):
        counts = np.bincount(hashes % n_buckets, minlength=n_buckets)
        summaries[last] = summaries[last]._replace(fingerprint=tuple(counts.tolist()))
    return replace(function, summaries=tuple(summaries))


def has_training_rows(
    function: DecisionFunction, table: Table, y: NDArray[Any], repeats: Floats | None
) -> bool:
    """Return whether some rows are too like the training rows to be new, by a chi-squared test."""
    lasts = [k for k, summary in enumerate(function.summaries) if summary.fingerprint]
    if not lasts:
        return False
    stored = function.summaries[lasts[-1]].fingerprint
    (hashes,) = _hashes(function, lasts[-1:], table, y)
    counts = np.array([stored, np.bincount(hashes % len(stored), repeats, len(stored))], float)
    test = chi2_contingency(counts[:, counts.any(axis=0)], correction=False)
    return bool(chi2.cdf(test.statistic, test.dof) < _FALSE_ALARMS)
