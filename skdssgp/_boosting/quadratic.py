"""Moving terms in and out of a second-order model of the loss."""

import numpy as np
from scipy.linalg.blas import dger

from .._prediction.predictor import Floats


class Quadratic:
    """The loss to second order, minimised over the active terms while the others are zero.

    Sweeping a pivot of the bordered Hessian moves a term in or out. After any sweeps, the border
    holds the best weights of the active terms and the slopes of the others. The first
    ``n_active`` terms are swept at once.
    """

    def __init__(self, hessian: Floats, slope: Floats, weights: Floats, n_active: int) -> None:
        matrix = np.asfortranarray(np.column_stack([hessian, slope + hessian @ weights]))
        old, new = slice(n_active), slice(n_active, None)
        inverse = np.linalg.inv(hessian[old, old])
        solved = inverse @ matrix[old, new]
        matrix[new, new] -= matrix[new, old] @ solved
        matrix[old, new], matrix[new, old], matrix[old, old] = solved, solved[:, :-1].T, -inverse
        self._matrix, self.active = matrix, np.arange(len(slope)) < n_active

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
        return self._matrix[:, -1] ** 2 / (2 * np.abs(self._matrix.diagonal()))
