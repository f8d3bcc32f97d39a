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
from scipy.stats import chi2

from .._data import Table
from .._data.groups import row_hashes
from .._model.model import DecisionFunction
from .._utils.typing import Floats, Indices
from .checking import MAX_ROWS
from .prediction.predictor import PackedFunction
from .preprocessing.problem import TrainingSet

# A smaller model on the front has the first terms, so fingerprints are taken of this many.
_N_TERMS = 1, 4, 16
# With a few rows in each bucket, no one row shows.
_MAX_BUCKETS, _ROWS_PER_BUCKET = 512, 4
# How seldom new rows may be taken for the training rows.
_FALSE_ALARMS = 1e-6


def _hashes(
    function: DecisionFunction, lasts: Sequence[int], table: Table, y: NDArray[Any]
) -> list[Indices]:
    """Return for each of some terms a hash of every row, from the terms that lead up to it."""
    summaries = function.summaries[: lasts[-1] + 1]
    first = DecisionFunction.of_terms(function.features, function.programs[: len(summaries)])
    factors = np.random.default_rng(0).uniform(1, 2, len(summaries))
    factors /= [summary.spread or np.inf for summary in summaries]
    places = np.arange(len(summaries))
    weights = np.array(
        [factors * (last - _N_TERMS[-1] < places) * (places <= last) for last in lasts]
    )
    intercepts = 0.5 - weights @ [summary.mean for summary in summaries]
    packed = PackedFunction(first, weights=np.column_stack([intercepts, weights]))
    # In float32, the sums are the same behind a pipeline's steps.
    with np.errstate(over="ignore"):
        sums = np.hstack([scores.astype(np.float32) for _, scores, _ in packed.stream(table)])
    return [(row_hashes(np.column_stack([own, y]).astype(float)) >> 32).astype(int) for own in sums]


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
    if not (lasts := [k for k, own in enumerate(function.summaries) if own.fingerprint]):
        return False
    before = np.array(function.summaries[lasts[-1]].fingerprint)
    (hashes,) = _hashes(function, lasts[-1:], table, y)
    counts = np.array([before, np.bincount(hashes % len(before), repeats, len(before))], float)
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = (np.square(counts - expected) / expected).sum()
    return bool(chi2.cdf(statistic, counts.shape[1] - 1) < _FALSE_ALARMS)
