"""Ridge logistic regression on the outputs of programs, which come and go one at a time."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.blas import dger

from .._prediction import Floats
from .._program import Program
from .terms import Singles, Terms, WorkingSet

# Beside its instructions, a term costs the reader a weight.
_TERM_COST = 1


class Quadratic:
    """The loss to second order, minimised over the active terms while the others are zero.

    Sweeping a pivot of the bordered Hessian moves a term in or out. After any sweeps, the border
    holds the best weights of the active terms and the slopes of the others.
    """

    def __init__(self, hessian: Floats, slope: Floats, weights: Floats, n_active: int) -> None:
        border = slope + hessian @ weights
        self._matrix = np.asfortranarray(np.column_stack([hessian, border]))
        self._floor = 1e-6 * hessian.diagonal()
        self.active = np.zeros(len(slope), bool)
        for term in range(n_active):
            if self._matrix[term, term] > self._floor[term]:
                self.toggle(term)

    def toggle(self, term: int) -> None:
        matrix = self._matrix
        pivot, column, row = matrix[term, term], matrix[:, term].copy(), matrix[term].copy()
        dger(-1 / pivot, column, row, a=matrix, overwrite_a=True)
        sign = -1 if self.active[term] else 1
        matrix[:, term], matrix[term] = sign * column / pivot, sign * row / pivot
        matrix[term, term] = -1 / pivot
        self.active[term] = not self.active[term]

    @property
    def weights(self) -> Floats:
        return np.where(self.active, self._matrix[:, -1], 0.0)

    @property
    def worth(self) -> Floats:
        """How much lower the loss is with each term than without it."""
        pivots = self._matrix.diagonal()
        usable = self.active | (pivots > self._floor)
        return self._matrix[:, -1] ** 2 / (2 * np.where(usable, np.abs(pivots), np.inf))


class Regression:
    """Row 0 of the design is the bias. Each other is a program's output, scaled to be about one
    where it is not zero, so that one ``ridge`` shrinks gates and products alike."""

    def __init__(self, rows: WorkingSet, terms: Terms, ridge: float) -> None:
        self.rows, self.ridge = rows, ridge
        self.programs: list[Program] = []
        self.design, self._scales = np.ones((1, len(rows)), np.float32), np.ones(1)
        self._weights = terms.weights[:1]
        self._append(terms.programs)
        self._weights = terms.weights * self._scales
        self._scores = self._weights.astype(np.float32) @ self.design

    @property
    def terms(self) -> Terms:
        return Terms(tuple(self.programs), self._weights / self._scales)

    @property
    def loss(self) -> float:
        return self.rows.loss(self._scores)

    def derivatives(self) -> tuple[Singles, Singles]:
        """Each row's weighted residual and curvature."""
        p = 1 / (1 + np.exp(-self._scores.clip(-15, 15)))
        return (self.rows.targets - p) * self.rows.weights, p * (1 - p) * self.rows.weights

    def select(
        self, candidates: Sequence[Program], n_added: int, price: float, budget: int
    ) -> None:
        """Add the best candidates and drop the terms that do not pay, then refit.

        A term must save ``price`` in loss for each instruction, and all must fit the ``budget``.
        """
        n_old = len(self.design)
        self._append(candidates)
        hessian = self._hessian()
        quadratic = Quadratic(hessian, self._slope(), self._weights, n_old)
        lengths, active = np.array([0, *map(len, self.programs)]), quadratic.active
        costs = lengths + _TERM_COST
        for _ in range(n_added):
            values = np.where(active | (lengths > budget), 0, quadratic.worth / costs)
            if values.max() <= price:
                break
            quadratic.toggle(int(values.argmax()))
        while active[1:].any():
            values = np.where(active, quadratic.worth / costs, np.inf)[1:]
            if values.min() > price and lengths[active].sum() <= budget:
                break
            quadratic.toggle(1 + int(values.argmin()))

        kept = np.union1d(0, np.flatnonzero(active))
        self.programs = [self.programs[k - 1] for k in kept[1:]]
        self.design, self._scales, self._weights = (
            self.design[kept],
            self._scales[kept],
            self._weights[kept],
        )
        self._scores = self._weights.astype(np.float32) @ self.design
        self._descend(quadratic.weights[kept] - self._weights)
        self._descend(np.linalg.solve(hessian[np.ix_(kept, kept)], self._slope()))

    def converge(self, max_steps: int) -> None:
        for _ in range(max_steps):
            if self._descend(np.linalg.solve(self._hessian(), self._slope())) < 0.5:
                break

    def _append(self, programs: Sequence[Program]) -> None:
        outputs, weights = self.rows.outputs(programs), self.rows.weights
        with np.errstate(all="ignore"):
            squares = np.square(outputs)
            scales = np.sqrt((squares @ weights) / (np.sign(squares) @ weights))
            usable = np.isfinite(scales) & (scales > 0)
        scales[~usable], outputs[~usable] = 1, 0
        design = np.empty((len(self.design) + len(programs), len(weights)), np.float32)
        design[: len(self.design)] = self.design
        np.multiply(outputs, 1 / scales[:, None], out=design[len(self.design) :])
        self.design, self.programs = design, [*self.programs, *programs]
        self._scales = np.append(self._scales, scales)
        self._weights = np.append(self._weights, np.zeros(len(programs)))

    def _penalties(self) -> Floats:
        return np.append(1e-6, np.full(len(self.programs), self.ridge))

    def _slope(self) -> Floats:
        return self.design @ self.derivatives()[0] - self._penalties() * self._weights

    def _hessian(self) -> Floats:
        weighted = self.design * np.sqrt(self.derivatives()[1])
        hessian = (weighted @ weighted.T).astype(np.float64)
        # The relative part covers the rounding of float32 sums.
        return hessian + np.diag(self._penalties() + 1e-5 * hessian.diagonal())

    def _descend(self, step: Floats) -> float:
        """Take as much of the step as lowers the penalised loss, and return by how much."""
        penalties, change = self._penalties() / 2, step.astype(np.float32) @ self.design
        before = self.loss + penalties @ self._weights**2
        for halvings in range(12):
            weights, scores = (
                self._weights + step / 2**halvings,
                self._scores + change / 2**halvings,
            )
            after = self.rows.loss(scores) + penalties @ weights**2
            if after <= before * (1 + 1e-6):
                self._weights, self._scores = weights, scores
                return float(before - after)
        return 0.0
