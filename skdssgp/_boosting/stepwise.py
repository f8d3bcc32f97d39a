"""Stepwise selection of programs as the columns of a ridge-penalised generalised linear model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._kernels.extension import output_scales
from .._model.program import Program
from .._utils.typing import Floats, Floats32
from .params import LengthPenalty
from .quadratic import QuadraticModel
from .terms import WeightedSum
from .working_set import WorkingSet

# Rows in one step of the Hessian's sum; few enough to stay in the cache.
_BLOCK = 1024
# The share of the loss within which the quadratic model is trusted.
_SMALL_CHANGE = 0.01


class StepwiseGLM:
    """A generalised linear model on the outputs of programs, fitted by Newton's method.

    Row 0 of the design matrix is the intercept, and each other a program's output. Weights are held
    in units of that output's scale, so that one ridge shrinks gates and products alike.
    """

    def __init__(self, rows: WorkingSet, terms: WeightedSum, penalty: LengthPenalty) -> None:
        self.rows, self.penalty = rows, penalty
        self.programs: list[Program] = []
        self._buffer = np.ones((1, len(rows.weights)), np.float32)
        self._scales, self._lengths, self._weights = np.ones(1), np.zeros(1), np.zeros(1)
        self._append(terms.programs)
        self._weights = terms.weights * self._scales
        self._set_scores(self._linear_predictor(self._weights))
        self._loss_at_hessian = np.inf

    @property
    def terms(self) -> WeightedSum:
        return WeightedSum(tuple(self.programs), self._weights / self._scales)

    def derivatives(self) -> tuple[Floats32, Floats32]:
        """Return each row's weighted gradient and Hessian."""
        rows = self.rows
        gradients, hessians = rows.loss.gradient_hessian(rows.y, self._scores)
        return gradients * rows.weights, hessians * rows.weights

    def select(self, candidates: Sequence[Program], max_added: int, budget: int) -> None:
        """Add the best candidates, drop the terms that do not pay, and refit the weights.

        A term must gain what the penalty asks for its length, and all must fit the ``budget`` of
        instructions.
        """
        n_old = len(self._design)
        self._append(candidates)
        # While terms only leave and the loss has hardly moved, the last Hessian still serves.
        if candidates or not abs(self.loss - self._loss_at_hessian) < _SMALL_CHANGE * self.loss:
            self._last_hessian, self._loss_at_hessian = self._hessian(), self.loss
        hessian = self._last_hessian
        quadratic = QuadraticModel(hessian, self._gradient(), self._weights, n_old)
        lengths, costs, active = self._lengths, self.penalty.cost(self._lengths), quadratic.active
        for _ in range(max_added):
            values = np.where(active | (lengths > budget), 0, quadratic.gains / costs)
            if values.max() <= self.penalty.min_gain:
                break
            quadratic.toggle(int(values.argmax()))
        while active[1:].any():
            values = np.where(active, quadratic.gains / costs, np.inf)[1:]
            if values.min() > self.penalty.min_gain and lengths @ active <= budget:
                break
            quadratic.toggle(1 + int(values.argmin()))

        # Going straight to the new weights keeps what the dropped terms had contributed. Where the
        # quadratic is a poor guide, the step from the old weights is shortened.
        kept = self._keep(active)
        self._last_hessian = hessian[np.ix_(kept, kept)]
        self._line_search(quadratic.weights[kept] - self._weights)
        if (
            self._line_search(np.linalg.solve(self._last_hessian, -self._gradient()))
            > _SMALL_CHANGE * self.loss
        ):
            self.converge(3)

    def converge(self, max_steps: int) -> None:
        """Take Newton steps until the loss hardly falls."""
        for _ in range(max_steps):
            if (
                self._line_search(np.linalg.solve(self._hessian(), -self._gradient()))
                < _SMALL_CHANGE * self.loss
            ):
                break

    @property
    def _design(self) -> Floats32:
        return self._buffer[: 1 + len(self.programs)]

    def _set_scores(self, scores: Floats32) -> None:
        self._scores, self.loss = scores, self.rows.total_loss(scores)

    def _linear_predictor(self, weights: Floats) -> Floats32:
        return (weights / self._scales).astype(np.float32) @ self._design

    def _append(self, programs: Sequence[Program]) -> None:
        """Add programs to the design matrix, with weight zero."""
        first, end = len(self._design), len(self._design) + len(programs)
        if end > len(self._buffer):
            old, self._buffer = (
                self._design,
                np.empty((end + 64, self._buffer.shape[1]), np.float32),
            )
            self._buffer[:first] = old
        outputs, scales = self._buffer[first:end], np.empty(len(programs))
        output_scales(self.rows.outputs(programs, outputs), self.rows.weights, scales)
        unusable = ~((scales > 1e-12) & (scales < 1e15))
        scales[unusable], outputs[unusable] = 1, 0
        self.programs = [*self.programs, *programs]
        self._scales = np.append(self._scales, scales)
        self._lengths = np.append(self._lengths, [len(program) for program in programs])
        self._weights = np.append(self._weights, np.zeros(len(programs)))

    def _keep(self, active: Any) -> Any:
        """Drop the inactive terms, filling their places from the end; return the old places."""
        kept = np.arange(np.count_nonzero(active))
        holes = np.flatnonzero(~active[kept])
        kept[holes] = len(kept) + np.flatnonzero(active[len(kept) :])
        self._buffer[holes] = self._buffer[kept[holes]]
        self.programs = [self.programs[k - 1] for k in kept[1:]]
        self._scales, self._lengths, self._weights = (
            self._scales[kept],
            self._lengths[kept],
            self._weights[kept],
        )
        self._set_scores(self._linear_predictor(self._weights))
        return kept

    def _ridges(self) -> Floats:
        return self.penalty.ridges(self._lengths)

    def _gradient(self) -> Floats:
        """Return the gradient of the penalised loss in the weights."""
        return self._design @ self.derivatives()[0] / self._scales + self._ridges() * self._weights

    def _hessian(self) -> Floats:
        """Return the Hessian of the penalised loss in the weights."""
        design, roots = self._design, np.sqrt(self.derivatives()[1])
        hessian = np.zeros((len(design), len(design)))
        for first in range(0, len(roots), _BLOCK):
            weighted = design[:, first : first + _BLOCK] * roots[first : first + _BLOCK]
            hessian += weighted @ weighted.T
        hessian /= np.outer(self._scales, self._scales)
        # The relative part covers the rounding of float32 sums.
        return hessian + np.diag(self._ridges() + 2e-6 * hessian.diagonal())

    def _line_search(self, step: Any) -> float:
        """Take as much of the step as lowers the penalised loss, and return by how much."""
        ridges, change = self._ridges() / 2, self._linear_predictor(step)
        before = self.loss + ridges @ self._weights**2
        for halvings in range(12):
            weights, scores = (
                self._weights + step / 2**halvings,
                self._scores + change / 2**halvings,
            )
            loss = self.rows.total_loss(scores)
            after = loss + ridges @ weights**2
            if after <= before * (1 + 1e-6):
                self._weights, self._scores, self.loss = weights, scores, loss
                return float(before - after)
        return 0.0
