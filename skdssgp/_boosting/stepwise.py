"""Stepwise selection of the columns of a ridge-penalised generalised linear model."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.factors import normalise
from .._kernels.stepwise import select_terms
from .._utils.typing import Floats, Floats32, Indices, Mask
from .hessian import Hessian
from .params import LengthPenalty
from .working_set import WorkingSet

# Multiplications in one call of the stepwise kernel, after which Ctrl-C can be seen.
_WORK_PER_CALL = 50_000_000
# Newton's method stops when a step would gain less than this share of the loss.
_TOLERANCE = 2e-4
# Where terms are counted, this share of their size still makes the shorter of two equals win.
_SIZE_BY_COUNT = 0.05
# The terms that join in the first step of an exchange.
_N_EXCHANGED = 8


class TermTraits(NamedTuple):
    """What the stepwise search needs to know of a term.

    Its ``length`` sets its ridge, and its ``size`` counts against the budget. A term of size zero
    is the user's, and need not pay. Its weight must not be against ``sign``, unless that is zero.
    """

    length: float
    size: int
    sign: int = 0


class StepwiseGLM:
    """A generalised linear model with one or more outputs, which share their terms.

    Row 0 of the design matrix is the intercept, and each other a term's output. Those are scaled to
    a typical size of one, so that one ridge shrinks gates and products alike.
    """

    def __init__(
        self,
        rows: WorkingSet,
        terms: Sequence[Any],
        outputs: Floats32,
        traits_of: Callable[[Any], TermTraits],
        weights: Floats,
        penalty: LengthPenalty,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.penalty, self._rng = rows, penalty, rng
        self.terms: list[Any] = []
        self._traits_of, self._traits = traits_of, np.zeros((3, 1))
        self._scales, self._weights = np.ones(1), weights[:, :1]
        self._buffer = np.ones((1, len(rows)), np.float32)
        self._hessian: Hessian | None = None
        # The inverses of the penalised Hessian, and the penalty that is in them.
        self._inverses: Floats | None = None
        self._inverted_penalty = penalty
        self.append(terms, outputs)
        self._weights = weights * self._scales
        self._move_to(self._weights, self._linear_predictor(self._weights))

    @property
    def weights(self) -> Floats:
        """For each output, the intercept and the weight of each term."""
        return self._weights / self._scales

    @property
    def lengths(self) -> Floats:
        return self._traits[0]

    @property
    def sizes(self) -> Floats:
        return self._traits[1]

    def derivatives(self) -> tuple[Floats32, Floats32]:
        """Return the weighted gradients and Hessians, by output and row."""
        gradients, hessians = self._row_derivatives()
        return gradients * self.rows.weights, hessians * self.rows.weights

    def residuals(self, output: int) -> Floats32:
        """Return an output's weighted gradients, less what the terms could explain unpenalised."""
        gradients, hessians = (own[output] for own in self.derivatives())
        matrix = self._current_hessian().matrices[output]
        step = np.linalg.solve(
            matrix + np.diag(1e-4 * matrix.diagonal() + 1e-9), self._design @ gradients
        )
        return gradients - hessians * (step.astype(np.float32) @ self._design)

    def append(self, terms: Sequence[Any], outputs: Floats32) -> None:
        """Add terms with weight zero. Their ``outputs`` are overwritten."""
        first, end = len(self._design), len(self._design) + len(terms)
        if end > len(self._buffer):
            old, self._buffer = self._design, np.empty((end * 3 // 2, len(self.rows)), np.float32)
            self._buffer[:first] = old
        scales = np.empty(len(terms))
        normalise(outputs, self.rows.weights, scales)
        self._buffer[first:end] = outputs
        self.terms = [*self.terms, *terms]
        self._scales = np.append(self._scales, scales)
        traits = np.array([*map(self._traits_of, terms)], float).reshape(-1, 3)
        self._traits = np.hstack([self._traits, traits.T])
        self._weights = np.hstack([self._weights, np.zeros((len(self._weights), len(terms)))])

    def select(
        self,
        n_candidates: int,
        n_added: int,
        budget: int,
        by_count: bool = False,
        repeat: bool = False,
    ) -> None:
        """Add the best of the last terms, drop those that do not pay, and refit the weights.

        A term must gain what the penalty asks for its size, and all must fit the ``budget``: of
        instructions, or ``by_count`` of terms. With ``repeat`` it does so for ever fewer terms.
        """
        n_terms, hessian = len(self._design), self._current_hessian()
        matrices = self._swept(hessian.matrices, n_terms - n_candidates)
        active, (_, sizes, signs) = np.arange(n_terms) < n_terms - n_candidates, self._traits.copy()
        costs = self.penalty.cost(sizes * (_SIZE_BY_COUNT if by_count else 1))
        costs, sizes = np.where(sizes, costs, 1e-30), np.sign(sizes) if by_count else sizes
        n_steps, min_gain = max(_WORK_PER_CALL // matrices.size, 1), float(self.penalty.min_gain)
        for n_left in range(n_added, 0, -1) if repeat else [n_added]:
            while n_left >= 0:
                n_left = select_terms(
                    matrices, active, sizes, costs, signs, n_left, min_gain, budget, n_steps
                )
        kept = self._keep(active)
        hessian.keep(kept)
        self._inverses = inverses = -matrices.take(kept, axis=1).take(kept, axis=2)
        self._refit(matrices[:, kept, -1] - self._weights, inverses)

    def exchanged(
        self, others: Mapping[Any, Floats32], budget: int, by_count: bool = False
    ) -> Self:
        """Return the model with other terms in the places of some, if that lowers its loss.

        The others come with their outputs. The quadratic model that chooses may be wrong.
        """
        if not (absent := [term for term in others if term not in self.terms]):
            return self
        trial = copy.copy(self)
        trial._buffer, trial._hessian = self._design.copy(), copy.copy(self._hessian)
        trial.append(absent, np.array([others[term] for term in absent]))
        trial.select(len(absent), _N_EXCHANGED, budget, by_count, repeat=True)
        return trial if trial.loss < self.loss else self

    @property
    def _design(self) -> Floats32:
        return self._buffer[: 1 + len(self.terms)]

    def _linear_predictor(self, weights: Floats) -> Floats32:
        return weights.astype(np.float32) @ self._design

    def _move_to(self, weights: Floats, scores: Floats32, loss: float | None = None) -> None:
        self._weights, self.scores = weights, scores
        self.loss = self.rows.total_loss(scores) if loss is None else loss
        self._derivatives: tuple[Floats32, Floats32] | None = None

    def _row_derivatives(self) -> tuple[Floats32, Floats32]:
        if self._derivatives is None:
            self._derivatives = self.rows.loss.gradient_hessian(self.rows.y, self.scores)
        return self._derivatives

    def _gradient(self, ridges: Floats) -> Floats:
        """Return the gradient of the penalised loss, by output and term."""
        gradients = self._row_derivatives()[0] * self.rows.weights
        return (self._design @ gradients.T).T + ridges * self._weights

    def _current_hessian(self) -> Hessian:
        gradients, hessians = self.derivatives()
        if self._hessian is None or self._hessian.is_stale(hessians):
            self._hessian, self._inverses = (
                Hessian(self._design, gradients, hessians, self._rng),
                None,
            )
        elif self._hessian.matrices.shape[1] < len(self._design):
            self._hessian.extend(self._design)
        return self._hessian

    def _swept(self, hessians: Floats, n_active: int) -> Floats:
        """Return the kernel's bordered matrices, with the first ``n_active`` terms swept."""
        if (
            self._inverses is None
            or not 0.7 < self.penalty.ridge / self._inverted_penalty.ridge < 1.4
        ):
            self._inverses, self._inverted_penalty = None, self.penalty
        n, ridges = hessians.shape[1], self._inverted_penalty.ridges(self.lengths)
        matrices, diagonal = np.empty((len(hessians), n, n + 1)), np.arange(n)
        matrices[:, :, :n] = hessians
        # The relative part covers the rounding of float32 sums.
        matrices[:, diagonal, diagonal] += ridges + 4e-6 * hessians[:, diagonal, diagonal] + 1e-9
        matrices[:, :, n] = (matrices[:, :, :n] @ self._weights[:, :, None])[
            ..., 0
        ] - self._gradient(self.penalty.ridges(self.lengths))
        old, new = slice(n_active), slice(n_active, None)
        inverses = (
            np.linalg.inv(matrices[:, old, old]) if self._inverses is None else self._inverses
        )
        solved = inverses @ matrices[:, old, new]
        matrices[:, new, new] -= matrices[:, new, old] @ solved
        matrices[:, old, new], matrices[:, new, old] = solved, solved[:, :, :-1].swapaxes(1, 2)
        matrices[:, old, old] = -inverses
        return matrices

    def _keep(self, active: Mask) -> Indices:
        """Drop the inactive terms, filling their places from the end; return the old places."""
        kept = np.arange(np.count_nonzero(active))
        holes = np.flatnonzero(~active[kept])
        kept[holes] = len(kept) + np.flatnonzero(active[len(kept) :])
        has_moved = self._weights[:, ~active].any()
        self._buffer[holes] = self._buffer[kept[holes]]
        self.terms = [self.terms[k - 1] for k in kept[1:].tolist()]
        self._scales, self._traits = self._scales[kept], self._traits[:, kept]
        self._weights = self._weights[:, kept]
        if has_moved:
            self._move_to(self._weights, self._linear_predictor(self._weights))
        return kept

    def _refit(self, step: Floats, inverses: Floats) -> None:
        """Take the quadratic model's step, and then conjugate gradient steps.

        The Hessian's ``inverses`` are old and ignore how the classes interact, so they serve only
        as the preconditioner. Each step's length comes from the true curvature along it.
        """
        ridges, rows = self.penalty.ridges(self.lengths), self.rows
        self._line_search(step, self._linear_predictor(step), ridges)
        last_gradient, last_size = np.zeros_like(step), math.inf
        for _ in range(3 if len(step) == 1 else 6):
            gradient = self._gradient(ridges)
            newton = (inverses @ gradient[:, :, None])[..., 0]
            if not (size := float(np.vdot(gradient, newton))) > 2 * _TOLERANCE * self.loss:
                break
            # Polak and Ribiere's formula.
            step = max(np.vdot(gradient - last_gradient, newton) / last_size, 0) * step - newton
            change, last_gradient, last_size = self._linear_predictor(step), gradient, size
            curvature = rows.loss.curvature(rows.y, *self._row_derivatives(), change) @ rows.weights
            length = float(
                -np.vdot(gradient, step) / (curvature + (ridges * step**2).sum() + 1e-30)
            )
            length = min(max(length, -8.0), 8.0)
            if not self._line_search(length * step, length * change, ridges):
                break

    def _line_search(self, step: Floats, change: Floats32, ridges: Floats) -> bool:
        """Take as much of a step as lowers the penalised loss; return whether any of it does.

        A weight that would take the wrong sign stops at zero.
        """
        if (is_wrong := (self._weights + step) * self._traits[2] < 0).any():
            step = np.where(is_wrong, -self._weights, step)
            change = self._linear_predictor(step)
        before = self.loss + (ridges * self._weights**2).sum() / 2
        for halvings in range(10):
            weights, scores = self._weights + step / 2**halvings, self.scores + change / 2**halvings
            loss = self.rows.total_loss(scores)
            if loss + (ridges * weights**2).sum() / 2 <= before * (1 + 1e-6):
                self._move_to(weights, scores, loss)
                return True
        return False
