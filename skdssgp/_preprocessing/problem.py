"""The training data of a fit, and the problem that it poses to one run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data import Table
from .._model.features import Feature
from .._utils.sampling import rows_by_rank
from .._utils.typing import ClassIndices, Floats, Floats32, Indices, Mask


class Sample(NamedTuple):
    """Some rows in table order, their targets, and weights that undo the sampling and sum to 1."""

    rows: Indices
    y: NDArray[Any]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows, features, targets and weights that one run learns from.

    The search reads ``features``, and the fitted model gets ``model_features`` in their place; they
    differ where categories are cross-fitted. ``strata`` splits the rows into two groups that
    samples and folds keep apart, which for a classifier are its classes. ``weights`` of None are
    all equal.
    """

    table: Table
    features: tuple[Feature, ...]
    model_features: tuple[Feature, ...]
    y: NDArray[Any]
    strata: Mask
    weights: Floats32 | None

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The number of rows in each stratum."""
        n_second = int(np.count_nonzero(self.strata))
        return len(self.strata) - n_second, n_second

    @cached_property
    def mean_weights(self) -> tuple[float, float]:
        """The mean weight of a row in each stratum."""
        if self.weights is None:
            return 1.0, 1.0
        first, second = (
            float(self.weights.mean(where=own, dtype=np.float64))
            for own in (~self.strata, self.strata)
        )
        return first, second

    def weights_of(self, rows: Indices | slice) -> Floats:
        """Return the weights of some rows."""
        if self.weights is None:
            return np.ones(len(self.strata[rows]) if isinstance(rows, slice) else len(rows))
        return self.weights[rows].astype(np.float64)

    def take(self, rows: Indices) -> "Problem":
        """Return the problem on some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        table, y = self.table.take(rows), self.y[rows]
        strata = y if self.strata is self.y else self.strata[rows]
        return replace(self, table=table, y=y, strata=strata, weights=weights)

    def sample(self, size: int, rng: np.random.Generator) -> Sample:
        """Return a stratified sample of at most ``size`` rows; a rare stratum gets up to half."""
        if len(self.strata) <= size:
            rows = np.arange(len(self.strata))
            weights = self.weights_of(rows)
            return Sample(rows, self.y, weights / weights.sum())
        n_rare = min(*self.counts, size // 2)
        sizes = (
            (n_rare, size - n_rare) if self.counts[0] < self.counts[1] else (size - n_rare, n_rare)
        )
        parts = [
            self._draw(stratum, n, rng) for stratum, n in zip((False, True), sizes, strict=True)
        ]
        rows = np.sort(np.concatenate(parts))
        strata = self.strata[rows]
        weights = self.weights_of(rows)
        for stratum in (False, True):
            own = strata == stratum
            total = self.counts[stratum] * self.mean_weights[stratum]
            weights[own] *= total / max(weights[own].sum(), 1e-300)
        return Sample(rows, self.y[rows], weights / weights.sum())

    def _draw(self, stratum: bool, n: int, rng: np.random.Generator) -> Indices:
        """Return one row from each of ``n`` equal stretches of a stratum."""
        edges = np.arange(n + 1) * self.counts[stratum] // n
        ranks = edges[:-1] + (rng.random(n) * np.diff(edges)).astype(np.int64)
        return rows_by_rank(self.strata, stratum, ranks)

    def partition(self, part: int, n_parts: int, seed: int) -> "Problem":
        """Return one of ``n_parts`` stratified parts. A stratum too small to split is in all."""
        rng = np.random.default_rng(seed)
        strata = (rng.permutation(np.flatnonzero(self.strata == c)) for c in (False, True))
        parts = [rows[part::n_parts] if len(rows) >= n_parts else rows for rows in strata]
        return self.take(np.sort(np.concatenate(parts)))


class OutputSpec(NamedTuple):
    """The class that one decision function scores, and its features as in `Problem`."""

    class_index: int
    features: tuple[Feature, ...]
    model_features: tuple[Feature, ...]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All the data that grows with the rows. The runs of a fit share one."""

    table: Table
    y: ClassIndices
    weights: Floats32 | None
    validation: "TrainingSet | None" = None

    def repeated(self, repeats: Indices | None) -> "TrainingSet":
        """Return the data with each row repeated, and its weight shared among the copies."""
        if repeats is None:
            return self
        rows = np.repeat(np.arange(len(repeats)), repeats)
        weights = (1.0 if self.weights is None else self.weights) / repeats
        weights = (weights / weights.max()).astype(np.float32)[rows]
        kept = None if weights.min() > 1 - 1e-6 else weights
        return replace(self, table=self.table.take(rows), y=self.y[rows], weights=kept)

    def validation_problem(self, output: OutputSpec) -> Problem | None:
        """Return an output's problem on the user's validation rows, if there are any."""
        if self.validation is None:
            return None
        return self.validation.problem(output._replace(features=output.model_features))

    def problem(self, output: OutputSpec) -> Problem:
        """Return the one-vs-rest problem of an output's class."""
        y = self.y == output.class_index
        return Problem(self.table, output.features, output.model_features, y, y, self.weights)
