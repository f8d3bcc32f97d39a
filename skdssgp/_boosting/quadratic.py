"""Adding and removing terms in a second-order model of the loss."""

import numpy as np
from scipy.linalg.blas import dger

from .._utils.typing import Floats


class QuadraticModel:
    """The loss to second order, minimised over the active terms while the others are zero.

    This is the sweep operator of stepwise regression, on the Hessian bordered by the gradient.
    After any sweeps, the border holds the best weights of the active terms and the negative
    gradients of the others. The first ``n_active`` terms start active.
    """

    def __init__(self, hessian: Floats, gradient: Floats, weights: Floats, n_active: int) -> None:
        matrix = np.asfortranarray(np.column_stack([hessian, hessian @ weights - gradient]))
        old, new = slice(n_active), slice(n_active, None)
        inverse = np.linalg.inv(hessian[old, old])
        solved = inverse @ matrix[old, new]
        matrix[new, new] -= matrix[new, old] @ solved
        matrix[old, new], matrix[new, old], matrix[old, old] = solved, solved[:, :-1].T, -inverse
        self._matrix, self.active = matrix, np.arange(len(gradient)) < n_active

    def toggle(self, term: int) -> None:
        """Sweep one pivot, which adds the term or removes it."""
        matrix = self._matrix
        pivot, column, row = matrix[term, term], matrix[:, term].copy(), matrix[term].copy()
        dger(-1 / pivot, column, row, a=matrix, overwrite_a=True)
        sign = -1 if self.active[term] else 1
        matrix[:, term], matrix[term] = sign * column / pivot, sign * row / pivot
        matrix[term, term] = -1 / pivot
        self.active[term] = not self.active[term]

    @property
    def weights(self) -> Floats:
        """The weights that minimise the quadratic."""
        return np.where(self.active, self._matrix[:, -1], 0.0)

    @property
    def gains(self) -> Floats:
        """How much lower the minimum is with each term than without it."""
        return self._matrix[:, -1] ** 2 / (2 * np.abs(self._matrix.diagonal()))
