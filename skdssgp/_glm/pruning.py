"""Pruning: ever smaller models by backward elimination, and their losses on held-out rows."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._utils.floats import bounded
from .._utils.typing import Floats, Floats32
from .design import Candidates
from .penalty import Limit
from .rows import Rows
from .solver import StepwiseGLM

# The sizes to which models are pruned, each about a quarter more than the last.
SIZES = sorted({0, *(round(1.25**power) for power in range(70))})
# Out of time, pruning takes steps that are this many times longer.
HASTE = 4
# Pruning fits a larger model's predictions, with this share of the true targets mixed in. That
# undoes some of the bias from the ridge under which the model grew.
TRUTH_SHARE = 0.15
# The terms that may join in the first step of an exchange.
_N_EXCHANGED = 8
# The held-out log-likelihood, for each fold, that a smaller model may lack.
_MARGIN = 1


def eliminate(
    glm: StepwiseGLM, max_size: int, max_terms: int, stride: Callable[[int], int]
) -> Iterator[Limit]:
    """Prune a model until no term is left, and pause at each step that is within both limits.

    It yields the limit of that step. From each size, it goes down by ``stride(size)`` of the
    `SIZES`. Each step lowers the number of instructions or of terms, so the loop ends.
    Once the model is within the limits, its terms need no longer pay.
    """
    limit = Limit(glm.size)
    while True:
        glm.select(candidates=None, n_added=0, limit=limit)
        if glm.size <= max_size and glm.n_terms <= max_terms:
            yield limit._replace(size=min(limit.size, max_terms if limit.by_count else max_size))
            glm.penalty = glm.penalty._replace(price=0.0)
        if not glm.size:
            return
        # The limit that is further away says whether terms are weighed by their size.
        by_count = glm.n_terms * max_size > glm.size * max_terms
        current = glm.n_terms if by_count else glm.size
        allowed = max_terms if by_count else max_size
        smaller = SIZES[max(bisect_left(SIZES, current) - stride(current), 0)]
        if current > allowed:
            smaller = max(smaller, allowed)
        limit = Limit(smaller, by_count)


def exchange(
    glm: StepwiseGLM, others: Candidates, limit: Limit, n_added: int = _N_EXCHANGED
) -> None:
    """Let other terms take the places of some, where that lowers the loss within the limit.

    Elimination alone misses these, as the best few terms are seldom among the best many.
    """
    while n_added:
        present = set(glm.terms)
        absent = [k for k, term in enumerate(others.terms) if term not in present]
        glm.select(others.take(absent), n_added, limit)
        n_added //= 2


class Figures(NamedTuple):
    """A model's mean loss on some rows, and its error there."""

    loss: float
    error: float

    @classmethod
    def of(cls, scores: Floats32, rows: Rows) -> Self:
        finite = bounded(scores)
        return cls(rows.mean_loss(finite), rows.loss.error(rows.y, finite, rows.weights))


class Curve(NamedTuple):
    """Models of growing ``sizes`` on held-out rows: their mean ``losses``, and their ``errors``.

    ``evidence`` is the log-likelihood that one unit of mean loss is worth on those rows.
    """

    sizes: Sequence[int]
    losses: Floats
    errors: Floats
    evidence: float

    @classmethod
    def of(
        cls, sizes: Sequence[int], figures: Sequence[Figures], rows: Rows, dispersion: float
    ) -> Self:
        """Return the curve of models that have these figures on the rows."""
        losses, errors = np.transpose(figures)
        return cls(sizes, losses, errors, rows.total_weight / dispersion)

    def places(self, sizes: Sequence[int]) -> list[int]:
        """Return for each size the place of the largest model that is no larger."""
        return (np.searchsorted(self.sizes, sizes, "right") - 1).tolist()


def justified_size(curves: Sequence[Curve]) -> int:
    """Return the least size whose held-out log-likelihood is within a fixed margin of the best.

    A standard error would not do as the margin: a few large residuals can make that huge.
    """
    sizes = SIZES[: bisect_left(SIZES, max(curve.sizes[-1] for curve in curves)) + 1]
    likelihoods = -sum(curve.evidence * curve.losses[curve.places(sizes)] for curve in curves)
    is_near_best = likelihoods >= np.max(likelihoods) - _MARGIN * len(curves)
    return sizes[np.argmax(is_near_best)]


def held_out_figures(curves: Sequence[Curve], sizes: Sequence[int]) -> tuple[Floats, Floats]:
    """Return for each size the folds' mean loss and error, at their best size up to about that.

    Between the sizes that a fold has measured, its figures are interpolated.
    """
    grid = SIZES[: bisect_left(SIZES, max(sizes)) + 1]

    def on_grid(curve: Curve, figures: Floats) -> Floats:
        return np.interp(np.log1p(grid), np.log1p(curve.sizes), figures)

    losses = np.mean([on_grid(curve, curve.losses) for curve in curves], axis=0)
    errors = np.mean([on_grid(curve, curve.errors) for curve in curves], axis=0)
    best = [losses[: bisect_left(grid, size) + 1].argmin() for size in sizes]
    return losses[best], errors[best]
