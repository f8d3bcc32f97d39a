"""One class against the rest: what a run learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data import Table, chunks
from .._model.features import Feature

Rows = NDArray[np.int64]


class Sample(NamedTuple):
    """Rows in table order, weighted to stand for the whole table; the weights sum to one."""

    rows: Rows
    positive: NDArray[np.bool_]
    weights: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Problem:
    """Search reads ``features`` on ``table``; the fitted model gets ``final`` in their place.

    The two differ where categories are cross-fitted. ``weights`` of None are all equal.
    """

    table: Table
    features: tuple[Feature, ...]
    final: tuple[Feature, ...]
    positive: NDArray[np.bool_]
    weights: NDArray[np.float32] | None

    @cached_property
    def counts(self) -> tuple[int, int]:
        """Negative and positive rows."""
        n_positive = int(np.count_nonzero(self.positive))
        return len(self.positive) - n_positive, n_positive

    @cached_property
    def mean_weights(self) -> tuple[float, float]:
        """Of a negative and of a positive row."""
        if self.weights is None:
            return 1.0, 1.0
        negative, positive = (
            float(self.weights.mean(where=own, dtype=np.float64))
            for own in (~self.positive, self.positive)
        )
        return negative, positive

    def weights_of(self, rows: Rows | slice) -> NDArray[np.float64]:
        if self.weights is None:
            return np.ones(len(self.positive[rows]) if isinstance(rows, slice) else len(rows))
        return self.weights[rows].astype(np.float64)

    def take(self, rows: Rows) -> "Problem":
        weights = None if self.weights is None else self.weights[rows]
        return replace(
            self, table=self.table.take(rows), positive=self.positive[rows], weights=weights
        )

    def sample(self, size: int, rng: np.random.Generator) -> Sample:
        """At most ``size`` rows, of which a rare class gets up to half."""
        if len(self.positive) <= size:
            rows = np.arange(len(self.positive))
            weights = self.weights_of(rows)
            return Sample(rows, self.positive, weights / weights.sum())
        n_rare = min(*self.counts, size // 2)
        sizes = (
            (n_rare, size - n_rare) if self.counts[0] < self.counts[1] else (size - n_rare, n_rare)
        )
        parts = [self._draw(label, n, rng) for label, n in zip((False, True), sizes, strict=True)]
        rows = np.sort(np.concatenate(parts))
        positive = self.positive[rows]
        weights = self.weights_of(rows)
        for label in (False, True):
            own = positive == label
            total = self.counts[label] * self.mean_weights[label]
            weights[own] *= total / max(weights[own].sum(), 1e-300)
        return Sample(rows, positive, weights / weights.sum())

    def _draw(self, label: bool, n: int, rng: np.random.Generator) -> Rows:
        """One row from each of ``n`` equal stretches of a class, found a chunk at a time."""
        edges = np.arange(n + 1) * self.counts[label] // n
        ranks = edges[:-1] + (rng.random(n) * np.diff(edges)).astype(np.int64)
        rows, passed = [], 0
        for chunk in chunks(len(self.positive), 1):
            own = np.flatnonzero(self.positive[chunk] == label)
            first, end = ranks.searchsorted([passed, passed + len(own)])
            rows.append(own[ranks[first:end] - passed] + chunk.start)
            passed += len(own)
        return np.concatenate(rows)

    def partition(self, part: int, n_parts: int, seed: int) -> "Problem":
        """One of ``n_parts`` stratified shares. A class too small to share is in all of them."""
        rng = np.random.default_rng(seed)
        classes = (rng.permutation(np.flatnonzero(self.positive == c)) for c in (False, True))
        shares = [rows[part::n_parts] if len(rows) >= n_parts else rows for rows in classes]
        return self.take(np.sort(np.concatenate(shares)))


class Head(NamedTuple):
    """The class that one score is to find, and its features as in `Problem`."""

    target: int
    features: tuple[Feature, ...]
    final: tuple[Feature, ...]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Everything that grows with the rows. All the runs of a fit share one."""

    table: Table
    labels: NDArray[np.unsignedinteger]
    weights: NDArray[np.float32] | None
    validation: "TrainingSet | None" = None

    def validation_problem(self, head: Head) -> Problem | None:
        if self.validation is None:
            return None
        return self.validation.problem(head._replace(features=head.final))

    def problem(self, head: Head) -> Problem:
        return Problem(
            self.table, head.features, head.final, self.labels == head.target, self.weights
        )
