"""A weighted sum of programs, and the rows that it is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from .._evolution.workspace import Workspace, stack
from .._kernels.lanes import WIDTH
from .._model.features import Feature
from .._model.model import Scorer
from .._model.program import Program
from .._prediction.predictor import Floats, PackedScorer
from .._preprocessing.problem import Problem, Rows

Singles = NDArray[np.float32]

# Each working set is drawn from a new pool of this many rows, which bounds time and memory.
POOL_SIZE = 2**19
_MAX_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Terms:
    """``weights`` start with the bias."""

    programs: tuple[Program, ...]
    weights: Floats

    @property
    def n_instructions(self) -> int:
        return sum(map(len, self.programs))

    def scorer(self, features: tuple[Feature, ...]) -> Scorer:
        bias, *weights = self.weights.tolist()
        return Scorer(features, self.programs, tuple(weights), bias)

    @classmethod
    def mean(cls, sums: Sequence["Terms"]) -> "Terms":
        totals: dict[Program, float] = {}
        for terms in sums:
            for program, weight in zip(terms.programs, terms.weights[1:], strict=True):
                totals[program] = totals.get(program, 0.0) + weight
        bias = sum(terms.weights[0] for terms in sums)
        return cls(tuple(totals), np.array([bias, *totals.values()]) / len(sums))


def draw_by_size(
    sizes: NDArray[np.floating], n: int, rng: np.random.Generator
) -> tuple[Rows, Floats]:
    """About ``n`` places, each with a chance in proportion to its size, and those chances."""
    if len(sizes) <= n:
        return np.arange(len(sizes)), np.ones(len(sizes))
    # A floor bounds the weight that an easy row gets when it is drawn.
    chances = sizes / (sizes.sum(dtype=np.float64) + 1e-300) + np.float64(0.1 / len(sizes))
    for _ in range(3):
        chances = np.minimum(chances * (n / chances.sum()), 1)
    passed = np.floor(chances.cumsum() + rng.random())
    places = np.flatnonzero(np.diff(passed, prepend=0))
    return places, chances[places]


class WorkingSet:
    """Some rows of a problem in tiles, weighted to stand for all of them.

    The last tile is filled up with a row of weight zero.
    """

    def __init__(self, problem: Problem, rows: Rows, weights: Floats) -> None:
        padding = 0, -len(rows) % WIDTH
        rows, weights = np.pad(rows, padding, "edge"), np.pad(weights, padding)
        self.problem, self.weights = problem.take(rows), weights.astype(np.float32)
        self.targets = self.problem.positive.astype(np.float32)
        self.workspace = Workspace(problem)
        self.workspace.load(0, [len(rows)], rows, self.targets, self.weights)

    @classmethod
    def hardest(
        cls, problem: Problem, terms: Terms, size: int, rng: np.random.Generator
    ) -> "WorkingSet":
        """Rows drawn by the size of their gradient and curvature. A mean row has weight one."""
        size = min(size, max(_MAX_CELLS // (len(problem.features) + 1), 2048))
        rows, positive, weights = problem.sample(POOL_SIZE, rng)
        weights = weights * problem.table.n_rows
        if len(rows) <= size:
            return cls(problem, rows, weights)
        scores = PackedScorer(terms.scorer(problem.features).pruned()).raw(problem.table, rows)
        missed = expit(np.where(positive, -scores, scores).astype(np.float32))
        places, chances = draw_by_size(weights * np.sqrt(missed), size, rng)
        return cls(problem, rows[places], weights[places] / chances)

    def __len__(self) -> int:
        return len(self.weights)

    def outputs(self, programs: Sequence[Program], out: Singles | None = None) -> Singles:
        return self.workspace.outputs(*stack(programs), len(self), out)

    def loss(self, scores: Singles) -> float:
        """The total log loss; infinite if a score overflowed."""
        with np.errstate(all="ignore"):
            losses = np.log1p(np.exp(-np.abs(scores))) + (
                np.maximum(scores, 0) - scores * self.targets
            )
            total = float((losses * self.weights).sum(dtype=np.float64))
        return total if total == total else np.inf

    def scores(self, terms: Terms) -> Singles:
        with np.errstate(all="ignore"):
            weights = terms.weights.astype(np.float32)
            return weights[1:] @ self.outputs(terms.programs) + weights[0]
