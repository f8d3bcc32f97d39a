"""The solver: stepwise selection of terms, and Newton's method on their weights."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.stepwise import select_terms
from .._utils.floats import TINY
from .._utils.typing import Floats, Floats32, Mask
from .design import Candidates, Design
from .hessian import MAX_DRIFT, Hessian
from .penalty import Limit, Penalty
from .rows import Rows

# Newton's method stops when a step would gain less than this share of the loss.
_TOLERANCE = 2e-4
# The most steps of Newton's method, and the most halvings of one step.
_MAX_STEPS = 20
# A Hessian that takes more steps than this to converge is checked for being stale.
_STEPS_PER_HESSIAN = 4
# How often a selection is made again, when the quadratic model has misled it.
_MAX_ATTEMPTS = 4
# Multiplications in one call of the stepwise kernel, after which Ctrl-C can be seen.
_WORK_PER_CALL = 50_000_000
# Added to the Hessian's diagonal, as a share of it, to cover the rounding of float32 sums.
_DAMPING = 4e-6


class _Point(NamedTuple):
    """Weights on the design matrix, the scores that they give, and their loss."""

    weights: Floats
    scores: Floats32
    loss: float


class StepwiseGLM:
    """A generalised linear model with a ridge, whose outputs share their terms.

    Its ``objective`` is the loss plus the ridge. No method raises that, but to drop terms that do
    not pay their price or do not fit the limit.
    """

    def __init__(
        self,
        rows: Rows,
        penalty: Penalty,
        terms: Candidates,
        weights: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.penalty, self._rng = rows, penalty, rng
        self._design = Design.of_intercept(rows).extended(terms)
        self._hessian: Hessian | None = None
        # The inverse of the penalised Hessian for each output, and the ridge that is in it.
        self._inverses: tuple[Floats, float] | None = None
        # A floor on the rows' Hessians, from steps that cost more than those had predicted.
        self._secants: Any = 0.0
        self._point = self._point_at(self._design.standardised(weights))
        self._derivatives: tuple[Floats32, Floats32] | None = None

    @property
    def terms(self) -> Sequence[Any]:
        return self._design.terms

    @property
    def sizes(self) -> Floats:
        return self._design.traits[0, 1:]

    @property
    def size(self) -> int:
        """The instructions of all the terms but the user's."""
        return int(self.sizes.sum())

    @property
    def n_terms(self) -> int:
        """The number of terms, without the user's."""
        return int(np.count_nonzero(self.sizes))

    @property
    def means(self) -> Floats:
        """The mean output of each term."""
        return self._design.moments[0, 1:]

    @property
    def weights(self) -> Floats:
        """For each output, the intercept and the weight of each term."""
        return self._design.unstandardised(self._point.weights)

    @property
    def scores(self) -> Floats32:
        return self._point.scores

    @property
    def loss(self) -> float:
        return self._point.loss

    @property
    def objective(self) -> float:
        return self._objective_at(self._point)

    def penalised_loss(self, limit: Limit) -> float:
        """Return the objective plus the price of the terms."""
        return self.objective + self.penalty.price * float(self._costs(limit).sum())

    def derivatives(self) -> tuple[Floats32, Floats32]:
        """Return the weighted gradients and Hessians, by output and row."""
        gradients, hessians = self._row_derivatives()
        return gradients * self.rows.weights, hessians * self.rows.weights

    def quadratic_model(self) -> tuple[Floats, Floats]:
        """Return the Hessian of the loss and the weights, both on the standardised terms."""
        return self._current_hessian().matrices, self._point.weights

    def rename(self, terms: Sequence[Any]) -> None:
        """Know the terms by these objects from now on."""
        self._design = self._design._replace(terms=terms)

    def residuals(self, output: int) -> Floats32:
        """Return an output's weighted gradients, less what the terms could explain unpenalised."""
        gradients, hessians = (by_output[output] for by_output in self.derivatives())
        matrix, design = self._current_hessian().matrices[output], self._design.matrix
        step = np.linalg.solve(_damped(matrix, 0.0), design @ gradients)
        return gradients - hessians * (step.astype(np.float32) @ design)

    def select(self, candidates: Candidates | None, n_added: int, limit: Limit) -> None:
        """Add up to ``n_added`` candidates, drop the terms that do not pay or fit, and refit.

        Terms are chosen on a quadratic model of the loss. That can be far off: it sees no cost in
        dropping a term that separates a class. So the choice is kept only if the true loss bears
        it out. If not, the rows that were spoilt get the curvature that they showed, and the
        choice is made again.
        """
        n_old = len(self._design.matrix)
        must_shrink = limit.shares(self.sizes).sum() > limit.size
        before = self.penalised_loss(limit)
        if candidates:
            self._design = self._design.extended(candidates)
            padding = np.zeros((len(self.scores), len(candidates.terms)))
            self._point = self._point._replace(weights=np.hstack([self._point.weights, padding]))
        for n_left in reversed(range(_MAX_ATTEMPTS)):
            kept, matrices, predicted = self._choose(n_old, n_added, limit)
            gradients, scores, old_state = self._row_derivatives()[0], self.scores, dict(vars(self))
            allowed = self.objective + 2 * max(predicted, 0) + _TOLERANCE * self.loss
            self._take(kept, matrices, allowed)
            was_misled = not self.objective <= allowed
            if not (was_misled and n_left) if must_shrink else self.penalised_loss(limit) <= before:
                return
            rises, steps = self._row_derivatives()[0] - gradients, self.scores - scores
            vars(self).update(old_state)
            self._design.restricted(kept)
            if not was_misled:
                break
            self._secants = np.fmax(self._secants, np.abs(rises) / np.maximum(np.abs(steps), 1))
            self._hessian = None
        self._keep(np.arange(len(kept)) < n_old)
        self.refit()

    def refit(self) -> None:
        """Minimise the objective over the weights, by conjugate gradient steps.

        The Hessian may be old and ignores how the classes interact, so it serves only as the
        preconditioner. Each step's length comes from the true curvature along it.
        """
        rows, ridges, design = self.rows, self._ridges, self._design.matrix
        step = last_gradient = np.zeros_like(self._point.weights)
        inverses = None
        for n_steps in range(1, _MAX_STEPS):
            if not n_steps % _STEPS_PER_HESSIAN:
                self._current_hessian()
            if inverses is not (inverses := self._current_inverses(len(design))):
                last_size = math.inf  # a new preconditioner restarts the method
            gradient = self._gradient()
            newton = (inverses @ gradient[:, :, None])[..., 0]
            if not (size := float(np.vdot(gradient, newton))) > 2 * _TOLERANCE * self.loss:
                break
            # Polak and Ribiere's formula.
            step = max(np.vdot(gradient - last_gradient, newton) / last_size, 0) * step - newton
            last_gradient, last_size = gradient, size
            change = step.astype(np.float32) @ design
            curvature = rows.total(rows.loss.curvature(rows.y, *self._row_derivatives(), change))
            length = -float(np.vdot(gradient, step) / (curvature + np.sum(ridges * step**2) + TINY))
            if not self._line_search(length * step, length * change):
                break

    def relax_ridges(self, most: float) -> None:
        """Lighten the ridge on each term whose weights cost more than ``most``, to cost that."""
        costs = self._ridges * np.square(self._point.weights).sum(axis=0) / 2
        if (costs > most).any():
            traits = self._design.traits.copy()
            traits[1] *= most / np.maximum(costs, most)
            self._design, self._inverses = self._design._replace(traits=traits), None

    @property
    def _ridges(self) -> Floats:
        return self.penalty.ridge * self._design.traits[1]

    def _costs(self, limit: Limit) -> Floats:
        """Return how many times the price each term must save."""
        sizes = self._design.traits[0]
        # Where terms are counted, size matters less. But a further factor must still be worth it.
        return np.where(sizes, self.penalty.costs(sizes) ** (0.25 if limit.by_count else 1), TINY)

    def _point_at(self, weights: Floats) -> _Point:
        scores = weights.astype(np.float32) @ self._design.matrix + self.rows.offsets
        return _Point(weights, scores, self.rows.total(self.rows.losses(scores)))

    def _objective_at(self, point: _Point) -> float:
        return point.loss + float(np.vdot(self._ridges * point.weights, point.weights)) / 2

    def _move_to(self, point: _Point) -> None:
        self._point, self._derivatives = point, None

    def _row_derivatives(self) -> tuple[Floats32, Floats32]:
        if self._derivatives is None:
            self._derivatives = self.rows.loss.gradient_hessian(self.rows.y, self.scores)
        return self._derivatives

    def _gradient(self) -> Floats:
        """Return the gradient of the objective, by output and term."""
        gradients = self._row_derivatives()[0] * self.rows.weights
        return (self._design.matrix @ gradients.T).T + self._ridges * self._point.weights

    def _current_hessian(self) -> Hessian:
        (gradients, hessians), weights = self._row_derivatives(), self.rows.weights
        hessians, design = np.maximum(hessians, self._secants) * weights, self._design.matrix
        if self._hessian is None or self._hessian.is_stale(hessians):
            self._hessian = Hessian.of(design, gradients * weights, hessians, self._rng)
            self._inverses = None
        elif self._hessian.matrices.shape[1] < len(design):
            self._hessian = self._hessian.extended(design)
        return self._hessian

    def _current_inverses(self, n_terms: int) -> Floats:
        """Return the inverse of the penalised Hessian of the first terms, for each output."""
        ridge = self.penalty.ridge
        if self._inverses is None or abs(self._inverses[1] - ridge) > MAX_DRIFT * ridge:
            matrices = self._current_hessian().matrices[:, :n_terms, :n_terms]
            inverses: Any = np.linalg.inv(_damped(matrices, self._ridges[:n_terms]))
            self._inverses = inverses, ridge
        return self._inverses[0]

    def _choose(self, n_old: int, n_added: int, limit: Limit) -> tuple[Mask, Floats, float]:
        """Return the terms to keep, the swept matrices, and the objective's predicted rise."""
        (sizes, ridge_factors, signs), weights = self._design.traits, self._point.weights
        gradient = self._gradient()
        hessians, inverses = self._current_hessian().matrices, self._current_inverses(n_old)
        costs = self._costs(limit)
        costs[n_old:][_are_copies(hessians.sum(axis=0), costs, n_old)] = np.inf
        assert self._inverses
        hessians = _damped(hessians, self._inverses[1] * ridge_factors)
        border = hessians @ weights[:, :, None] - gradient[:, :, None]
        # The old terms are swept as one block, from the inverse that is at hand.
        matrices, old, new = np.dstack([hessians, border]), slice(n_old), slice(n_old, None)
        solved = inverses @ matrices[:, old, new]
        matrices[:, new, new] -= matrices[:, new, old] @ solved
        matrices[:, old, new], matrices[:, new, old] = solved, solved[:, :, :-1].swapaxes(1, 2)
        matrices[:, old, old] = -inverses

        kept, n_steps = np.arange(len(sizes)) < n_old, _WORK_PER_CALL // matrices.size + 1
        rule = limit.shares(sizes), costs, signs
        while n_added >= 0:
            n_added = select_terms(
                matrices, kept, *rule, n_added, float(self.penalty.price), limit.size, n_steps
            )
        step = matrices[:, :, -1] * kept - weights
        rise = np.vdot(step, gradient + (hessians @ step[:, :, None])[..., 0] / 2)
        return kept, matrices, float(rise)

    def _keep(self, kept: Mask) -> Any:
        """Drop the other terms without moving the scores, and return the old places."""
        self._design, places = self._design.restricted(kept)
        self._hessian = self._hessian and self._hessian.restricted(places)
        self._point = self._point._replace(weights=self._point.weights[:, places])
        return places

    def _take(self, kept: Mask, matrices: Floats, allowed: float) -> None:
        """Go on with the chosen terms, from the quadratic model's weights unless those are poor."""
        assert self._inverses
        places = self._keep(kept)
        self._inverses = -matrices.take(places, axis=1).take(places, axis=2), self._inverses[1]
        start = self._point_at(matrices[:, places, -1])
        if not self._objective_at(start) <= allowed:
            constant = np.zeros_like(start.weights)
            constant[:, 0] = self.rows.baseline
            others = map(self._point_at, (self._point.weights, constant))
            start = min(start, *others, key=self._objective_at)
        self._move_to(start)
        self.refit()

    def _line_search(self, step: Floats, change: Floats32) -> bool:
        """Take a step, halved until it lowers the objective; return whether any part of it does.

        A weight that would take the wrong sign stops at zero.
        """
        rows, (weights, scores, _), before = self.rows, self._point, self.objective
        if (is_wrong := (weights + step) * self._design.traits[2] < 0).any():
            step = np.where(is_wrong, -weights, step)
            change = step.astype(np.float32) @ self._design.matrix
        for halvings in range(_MAX_STEPS):
            moved = scores + change / 2**halvings
            point = _Point(weights + step / 2**halvings, moved, rows.total(rows.losses(moved)))
            if self._objective_at(point) < before:
                self._move_to(point)
                return True
        return False


def _are_copies(hessian: Floats, costs: Floats, n_old: int) -> Mask:
    """Return for each new term whether its outputs are those of one that costs no more.

    Such a copy would gain only by dodging the ridge, and may differ on new rows.
    """
    diagonal, ranks = hessian.diagonal(), costs.argsort(kind="stable").argsort()
    are_equal = hessian[n_old:] ** 2 > (1 - _DAMPING) * np.outer(diagonal[n_old:], diagonal)
    return np.count_nonzero(are_equal & (ranks < ranks[n_old:, None]), axis=1) > 0


def _damped(matrices: Floats, ridges: Any) -> Floats:
    """Return some Hessians with the ridges on their diagonals, and enough more to be invertible."""
    result, diagonal = matrices.copy(), np.arange(matrices.shape[-1])
    result[..., diagonal, diagonal] += ridges + _DAMPING * result[..., diagonal, diagonal] + 1e-9
    return result
