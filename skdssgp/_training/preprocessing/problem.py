"""The training data of a fit, and the problem that it poses to one run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._data import Table
from ..._data.groups import design_effect
from ..._data.weights import class_totals
from ..._glm.losses.base import Loss
from ..._glm.rows import Rows
from ..._glm.splitting import Splitter
from ..._kernels.lanes import WIDTH
from ..._model.features import Feature
from ..._utils.sampling import rows_by_rank, subsample_indices
from ..._utils.typing import ClassIndices, Floats, Floats32, Indices
from .target_encoding import CrossFittedTable


class Sample(NamedTuple):
    """Some rows in table order, their targets, and weights that undo the sampling and sum to 1."""

    rows: Indices
    y: NDArray[Any]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows, features, targets and weights that one run learns from.

    The search reads ``features``, and the fitted model gets ``model_features`` in their place; they
    differ where categories are cross-fitted. ``strata`` numbers the kinds of row of which samples
    and folds each get their share, which for a classifier are its classes. The other fields are
    those of `TrainingSet`.
    """

    table: Table
    features: tuple[Feature, ...]
    model_features: tuple[Feature, ...]
    y: NDArray[Any]
    strata: NDArray[Any]
    weights: Floats32 | None
    offsets: Floats | None = None
    groups: Indices | None = None
    design_effect: float = 1.0

    @cached_property
    def n_informative(self) -> int:
        """The rows outside the largest class. For a regressor those not 0, but at most half."""
        if self.y.dtype.kind == "f":
            return min(len(self.y) // 2, int(np.count_nonzero(self.y)))
        return len(self.y) - max(self.counts)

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

    def weights_of(self, rows: Indices | slice = slice(None)) -> Floats:
        """Return the weights of some rows, or of all."""
        if self.weights is None:
            return np.ones(len(self.strata[rows]))
        return self.weights[rows].astype(np.float64)

    def take(self, rows: Indices) -> "Problem":
        """Return the problem on some of the rows."""
        y = self.y[rows]
        return replace(
            self,
            table=self.table.take(rows),
            y=y,
            strata=y if self.strata is self.y else self.strata[rows],
            weights=_taken(self.weights, rows),
            offsets=_taken(self.offsets, rows),
            groups=_taken(self.groups, rows),
        )

    def without_weight(self, rows: Indices) -> "Problem":
        """Return the problem with no weight on some rows. A strategy still knows every row."""
        if not len(rows):
            return self
        weights = np.ones(len(self.y), np.float32) if self.weights is None else self.weights.copy()
        weights[rows] = 0
        return replace(self, weights=weights)

    def against_rest(self, class_index: int) -> "Problem":
        """Return the problem of telling one class from all the others."""
        y = self.y == class_index
        return replace(self, y=y, strata=y)

    def as_predicted(self) -> "Problem":
        """Return the problem as the fitted model reads it: with no category cross-fitted."""
        table = self.table.plain() if isinstance(self.table, CrossFittedTable) else self.table
        return replace(self, table=table, features=self.model_features)

    def rows(self, loss: Loss, indices: Indices, weights: Any) -> Rows:
        """Return a sample for the solver, filled up to whole tiles with rows of no weight."""
        n_spare = -len(indices) % WIDTH
        indices = np.append(indices, indices[-1:].repeat(n_spare))
        weights = np.append(weights, np.zeros(n_spare))
        offsets = np.zeros(len(indices)) if self.offsets is None else self.offsets[indices]
        counts = weights / np.maximum(self.weights_of(indices), 1e-300)
        counts *= self.table.expansion_of(indices)
        counts *= self.table.n_represented / counts.sum()
        y, fixed_scores = loss.standardised(self.y[indices], offsets)
        if offsets.ndim == 2:  # a refit under softmax has an offset for each class
            fixed_scores = np.ascontiguousarray(offsets.T[list(loss.class_indices)], np.float32)
        return Rows(
            loss=loss,
            indices=indices,
            y=y,
            offsets=fixed_scores,
            weights=weights.astype(np.float32),
            counts=counts.astype(np.float32),
            design_effect=self.design_effect,
        )

    def sample(self, size: int, rng: np.random.Generator) -> Sample:
        """Return a sample of about ``size`` rows, of which rare strata get up to an equal share."""
        if len(self.strata) <= size:
            weights = self.weights_of()
            return Sample(np.arange(len(weights)), self.y, weights / weights.sum())
        sizes = list(self.counts)
        # From the rarest stratum up, each gets an equal share of the rows that are left to draw.
        for n_left, k in zip(range(len(sizes), 0, -1), np.argsort(sizes).tolist(), strict=True):
            sizes[k] = min(sizes[k], max(size // n_left, 1))
            size -= sizes[k]
        rows = np.sort(np.concatenate([self._draw(k, n, rng) for k, n in enumerate(sizes) if n]))
        strata = self.strata[rows].astype(np.intp)
        weights = self.weights_of(rows)
        drawn_totals = np.bincount(strata, weights, len(sizes))
        weights *= (self.totals / np.maximum(drawn_totals, 1e-300))[strata]
        return Sample(rows, self.y[rows], weights / weights.sum())

    def subsampled(self, size: int, rng: np.random.Generator) -> "Problem":
        """Return the problem on a `sample` of its rows, if they are more than ``size``."""
        if len(self.strata) <= size:
            return self
        rows, _, weights = self.sample(size, rng)
        return replace(self.take(rows), weights=(weights / weights.max()).astype(np.float32))

    def _draw(self, stratum: int, n: int, rng: np.random.Generator) -> Indices:
        """Return one row from each of ``n`` equal stretches of a stratum."""
        edges = np.arange(n + 1) * self.counts[stratum] // n
        ranks = edges[:-1] + (rng.random(n) * np.diff(edges)).astype(np.int64)
        return rows_by_rank(self.strata, stratum, ranks)

    def partition(self, part: int, n_parts: int, seed: int) -> "Problem":
        """Return one of ``n_parts`` stratified parts of the rows that have weight."""
        weighted = self if self.weights is None else self.take(np.flatnonzero(self.weights))
        splitter = Splitter(weighted.strata, weighted.groups)
        return weighted.take(splitter.part(part, n_parts, np.random.default_rng(seed)))


def _taken(values: Any, rows: Indices) -> Any:
    return None if values is None else values[rows]


class OutputSpec(NamedTuple):
    """The class that one decision function scores, and its features as in `Problem`."""

    class_index: int
    features: tuple[Feature, ...]
    model_features: tuple[Feature, ...]


_NO_FEATURES = OutputSpec(0, (), ())


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All the data that grows with the rows. The runs of a fit share one.

    ``weights`` combine the class weights with the ``sample_weight``, which only a scorer needs.
    ``offsets`` are the part of each row's score that is given. ``groups`` number the rows that
    every split keeps together, and ``design_effect`` is how many rows they make worth one. None
    stands for equal weights, no offset, and rows that are all independent. If the rows are a
    sample, ``category_shares`` has the `CategoryTally.shares` of the whole table, and
    ``extent`` the least and the greatest of its cells in each numeric column.
    """

    table: Table
    y: NDArray[Any]
    weights: Floats32 | None
    validation: "TrainingSet | None" = None
    sample_weight: NDArray[np.floating] | None = None
    offsets: Floats | None = None
    groups: Indices | None = None
    design_effect: float = 1.0
    category_shares: Mapping[int, Floats] = field(default_factory=dict)
    extent: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    def grouped(self, groups: Indices | None) -> "TrainingSet":
        """Return the data with these groups, if there are any."""
        if groups is None:
            return self
        effect = design_effect(self.table, self.y, self.weights, groups)
        return replace(self, groups=groups, design_effect=effect)

    def with_offsets(self, offsets_of: Callable[[Table], Floats]) -> "TrainingSet":
        """Return the data with the offsets of its rows, and of any validation rows."""
        validation = self.validation and self.validation.with_offsets(offsets_of)
        return replace(self, offsets=offsets_of(self.table), validation=validation)

    def repeated(self, repeats: Indices) -> "TrainingSet":
        """Return the data with each row repeated, and its weight shared among the copies."""
        rows = np.repeat(np.arange(len(repeats)), repeats)
        weights = (1.0 if self.weights is None else self.weights) / repeats
        weights = (weights / weights.max()).astype(np.float32)[rows]
        kept = None if weights.min() > 1 - 1e-6 else weights
        given = None if self.sample_weight is None else (self.sample_weight / repeats)[rows]
        return replace(
            self, table=self.table.take(rows), y=self.y[rows], weights=kept, sample_weight=given
        )

    @cached_property
    def strata(self) -> ClassIndices:
        """A classifier's classes; a regressor's lowest and highest hundredth, and the rest."""
        if self.y.dtype.kind != "f":
            return self.y
        low, high = np.quantile(self.y[subsample_indices(len(self.y), 10_000)], [0.01, 0.99])
        return (self.y < low).view(np.uint8) + 2 * (self.y > high).view(np.uint8)

    def whole_problem(self, output: OutputSpec = _NO_FEATURES) -> Problem:
        """Return the problem of all the classes at once, or of a regressor."""
        return Problem(
            table=self.table,
            features=output.features,
            model_features=output.model_features,
            y=self.y,
            strata=self.strata,
            weights=self.weights,
            offsets=self.offsets,
            groups=self.groups,
            design_effect=self.design_effect,
        )

    def validation_problem(self, features: tuple[Feature, ...]) -> Problem | None:
        """Return the whole problem of the user's validation rows, if there are any."""
        output = OutputSpec(0, features, features)
        return self.validation.whole_problem(output) if self.validation else None

    def problem(self, output: OutputSpec) -> Problem:
        """Return the one-vs-rest problem of an output's class."""
        return self.whole_problem(output).against_rest(output.class_index)
