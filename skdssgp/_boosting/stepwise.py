"""Ridge logistic regression on the outputs of programs, which come and go one at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._kernels.extension import typical_sizes
from .._model.program import Program
from .._prediction.predictor import Floats
from .quadratic import Quadratic
from .terms import Singles, Terms, WorkingSet

# Rows in one step of the Hessian's sum; few enough to stay in the cache.
_BLOCK = 1024


def cost(length: Any) -> Any:
    """Longer programs are picked from far more candidates, so more of their gain is luck."""
    return length**1.5 + 1


class Regression:
    """Row 0 of the design is the bias, and each other a program's output.

    Weights are held in units of that output's typical size, so that one ``ridge`` shrinks gates
    and products alike. It grows with the square of the program's length.
    """

    def __init__(self, rows: WorkingSet, terms: Terms, ridge: float) -> None:
        self.rows, self.ridge = rows, ridge
        self.programs: list[Program] = []
        self._room = np.ones((1, len(rows.weights)), np.float32)
        self._sizes, self._lengths, self._weights = np.ones(1), np.zeros(1), np.zeros(1)
        self._append(terms.programs)
        self._weights = terms.weights * self._sizes
        self._move(self._combined(self._weights))
        self._loss_at_hessian = np.inf

    @property
    def terms(self) -> Terms:
        return Terms(tuple(self.programs), self._weights / self._sizes)

    def derivatives(self) -> tuple[Singles, Singles]:
        """Each row's weighted residual and curvature."""
        p = 1 / (1 + np.exp(-self._scores.clip(-15, 15)))
        return (self.rows.targets - p) * self.rows.weights, p * (1 - p) * self.rows.weights

    def select(
        self, candidates: Sequence[Program], n_added: int, price: float, budget: int
    ) -> None:
        """Add the best candidates and drop the terms that do not pay, then refit.

        A term must save ``price`` in loss for each unit of its cost, and all must fit the budget.
        """
        n_old = len(self._design)
        self._append(candidates)
        # While terms only leave and the loss has hardly moved, the last Hessian still serves.
        if candidates or not abs(self.loss - self._loss_at_hessian) < 0.01 * self.loss:
            self._last_hessian, self._loss_at_hessian = self._hessian(), self.loss
        hessian = self._last_hessian
        quadratic = Quadratic(hessian, self._slope(), self._weights, n_old)
        lengths, costs, active = self._lengths, cost(self._lengths), quadratic.active
        for _ in range(n_added):
            values = np.where(active | (lengths > budget), 0, quadratic.worth / costs)
            if values.max() <= price:
                break
            quadratic.toggle(int(values.argmax()))
        while active[1:].any():
            values = np.where(active, quadratic.worth / costs, np.inf)[1:]
            if values.min() > price and lengths @ active <= budget:
                break
            quadratic.toggle(1 + int(values.argmin()))

        # Going straight to the new weights keeps what the dropped terms had contributed. Where the
        # quadratic is a poor guide, the step from the old weights is shortened.
        kept = self._keep(active)
        self._last_hessian = hessian[np.ix_(kept, kept)]
        self._descend(quadratic.weights[kept] - self._weights)
        if self._descend(np.linalg.solve(self._last_hessian, self._slope())) > 0.01 * self.loss:
            self.converge(3)

    def converge(self, max_steps: int) -> None:
        for _ in range(max_steps):
            if self._descend(np.linalg.solve(self._hessian(), self._slope())) < 0.01 * self.loss:
                break

    @property
    def _design(self) -> Singles:
        return self._room[: 1 + len(self.programs)]

    def _move(self, scores: Singles) -> None:
        self._scores, self.loss = scores, self.rows.loss(scores)

    def _combined(self, weights: Floats) -> Singles:
        return (weights / self._sizes).astype(np.float32) @ self._design

    def _append(self, programs: Sequence[Program]) -> None:
        first, end = len(self._design), len(self._design) + len(programs)
        if end > len(self._room):
            old, self._room = self._design, np.empty((end + 64, self._room.shape[1]), np.float32)
            self._room[:first] = old
        outputs, sizes = self._room[first:end], np.empty(len(programs))
        typical_sizes(self.rows.outputs(programs, outputs), self.rows.weights, sizes)
        unusable = ~((sizes > 1e-12) & (sizes < 1e15))
        sizes[unusable], outputs[unusable] = 1, 0
        self.programs = [*self.programs, *programs]
        self._sizes = np.append(self._sizes, sizes)
        self._lengths = np.append(self._lengths, [len(program) for program in programs])
        self._weights = np.append(self._weights, np.zeros(len(programs)))

    def _keep(self, active: Any) -> Any:
        """Drop the other terms, filling their places from the end; return the old places."""
        kept = np.arange(np.count_nonzero(active))
        holes = np.flatnonzero(~active[kept])
        kept[holes] = len(kept) + np.flatnonzero(active[len(kept) :])
        self._room[holes] = self._room[kept[holes]]
        self.programs = [self.programs[k - 1] for k in kept[1:]]
        self._sizes, self._lengths, self._weights = (
            self._sizes[kept],
            self._lengths[kept],
            self._weights[kept],
        )
        self._move(self._combined(self._weights))
        return kept

    def _penalties(self) -> Floats:
        return self.ridge * self._lengths**2 + 1e-6

    def _slope(self) -> Floats:
        return (
            self._design @ self.derivatives()[0] / self._sizes - self._penalties() * self._weights
        )

    def _hessian(self) -> Floats:
        design, roots = self._design, np.sqrt(self.derivatives()[1])
        hessian = np.zeros((len(design), len(design)))
        for first in range(0, len(roots), _BLOCK):
            weighted = design[:, first : first + _BLOCK] * roots[first : first + _BLOCK]
            hessian += weighted @ weighted.T
        hessian /= np.outer(self._sizes, self._sizes)
        # The relative part covers the rounding of float32 sums.
        return hessian + np.diag(self._penalties() + 2e-6 * hessian.diagonal())

    def _descend(self, step: Any) -> float:
        """Take as much of the step as lowers the penalised loss, and return by how much."""
        penalties, change = self._penalties() / 2, self._combined(step)
        before = self.loss + penalties @ self._weights**2
        for halvings in range(12):
            weights, scores = (
                self._weights + step / 2**halvings,
                self._scores + change / 2**halvings,
            )
            loss = self.rows.loss(scores)
            after = loss + penalties @ weights**2
            if after <= before * (1 + 1e-6):
                self._weights, self._scores, self.loss = weights, scores, loss
                return float(before - after)
        return 0.0
