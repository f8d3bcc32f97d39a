"""The training data of a fit, and the problem that it poses to one run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data import Table
from .._data.weights import class_totals
from .._model.features import Feature
from .._utils.sampling import rows_by_rank, subsample_indices
from .._utils.typing import ClassIndices, Floats, Floats32, Indices


class Sample(NamedTuple):
    """Some rows in table order, their targets, and weights that undo the sampling and sum to 1."""

    rows: Indices
    y: NDArray[Any]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows, features, targets and weights that one run learns from.

    The search reads ``features``, and the fitted model gets ``model_features`` in their place; they
    differ where categories are cross-fitted. ``strata`` numbers the groups of rows that
    samples and folds keep apart, which for a classifier are its classes. ``weights`` of None are
    all equal.
    """

    table: Table
    features: tuple[Feature, ...]
    model_features: tuple[Feature, ...]
    y: NDArray[Any]
    strata: NDArray[Any]
    weights: Floats32 | None

    @cached_property
    def counts(self) -> list[int]:
        """The number of rows in each stratum."""
        return class_totals(self.strata, None, int(self.strata.max()) + 1).astype(int).tolist()

    @cached_property
    def totals(self) -> Floats:
        """The weight of each stratum."""
        if self.weights is None:
            return np.array(self.counts, float)
        return class_totals(self.strata, self.weights, len(self.counts))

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
        """Return a sample of about ``size`` rows, of which rare strata get up to an equal share."""
        if len(self.strata) <= size:
            rows = np.arange(len(self.strata))
            weights = self.weights_of(rows)
            return Sample(rows, self.y, weights / weights.sum())
        sizes = list(self.counts)
        for n_left, k in zip(range(len(sizes), 0, -1), np.argsort(sizes).tolist(), strict=True):
            sizes[k] = min(sizes[k], max(size // n_left, 1))
            size -= sizes[k]
        rows = np.sort(np.concatenate([self._draw(k, n, rng) for k, n in enumerate(sizes) if n]))
        strata, weights = self.strata[rows].astype(np.intp), self.weights_of(rows)
        weights *= (self.totals / np.maximum(np.bincount(strata, weights, len(sizes)), 1e-300))[
            strata
        ]
        return Sample(rows, self.y[rows], weights / weights.sum())

    def _draw(self, stratum: int, n: int, rng: np.random.Generator) -> Indices:
        """Return one row from each of ``n`` equal stretches of a stratum."""
        edges = np.arange(n + 1) * self.counts[stratum] // n
        ranks = edges[:-1] + (rng.random(n) * np.diff(edges)).astype(np.int64)
        return rows_by_rank(self.strata, stratum, ranks)

    def partition(self, part: int, n_parts: int, seed: int) -> "Problem":
        """Return one of ``n_parts`` stratified parts. A stratum too small to split is in all."""
        rng = np.random.default_rng(seed)
        has_weight = self.weights is None or self.weights > 0
        strata = (
            rng.permutation(np.flatnonzero((self.strata == c) & has_weight)) for c in (False, True)
        )
        parts = [rows[part::n_parts] if len(rows) >= n_parts else rows for rows in strata]
        return self.take(np.sort(np.concatenate(parts)))


class OutputSpec(NamedTuple):
    """The class that one decision function scores, and its features as in `Problem`."""

    class_index: int
    features: tuple[Feature, ...]
    model_features: tuple[Feature, ...]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All the data that grows with the rows. The runs of a fit share one.

    ``weights`` combine the class weights with the ``sample_weight``, which only a scorer needs.
    """

    table: Table
    y: NDArray[Any]
    weights: Floats32 | None
    validation: "TrainingSet | None" = None
    sample_weight: NDArray[np.floating] | None = None

    def repeated(self, repeats: Indices | None) -> "TrainingSet":
        """Return the data with each row repeated, and its weight shared among the copies."""
        if repeats is None:
            return self
        rows = np.repeat(np.arange(len(repeats)), repeats)
        weights = (1.0 if self.weights is None else self.weights) / repeats
        weights = (weights / weights.max()).astype(np.float32)[rows]
        kept = None if weights.min() > 1 - 1e-6 else weights
        given = None if self.sample_weight is None else (self.sample_weight / repeats)[rows]
        table, y = self.table.take(rows), self.y[rows]
        return replace(self, table=table, y=y, weights=kept, sample_weight=given)

    @cached_property
    def strata(self) -> ClassIndices:
        """A classifier's classes; a regressor's lowest and highest hundredth, and the rest."""
        if self.y.dtype.kind != "f":
            return self.y
        low, high = np.quantile(self.y[subsample_indices(len(self.y), 10_000)], [0.01, 0.99])
        return (self.y < low).view(np.uint8) + 2 * (self.y > high).view(np.uint8)

    def whole_problem(
        self, features: tuple[Feature, ...] = (), model_features: tuple[Feature, ...] = ()
    ) -> Problem:
        """Return the problem of all the classes at once, or of a regressor."""
        return Problem(self.table, features, model_features, self.y, self.strata, self.weights)

    def validation_problem(self, features: tuple[Feature, ...]) -> Problem | None:
        """Return the whole problem of the user's validation rows, if there are any."""
        return self.validation.whole_problem(features, features) if self.validation else None

    def problem(self, output: OutputSpec) -> Problem:
        """Return the one-vs-rest problem of an output's class."""
        y = self.y == output.class_index
        return Problem(self.table, output.features, output.model_features, y, y, self.weights)
