"""How far the rows pin down a fit: the errors of its numbers, and its errors on rows left out."""

import math

import numpy as np

from ..._utils.typing import Floats, Indices
from ..formulas.formula import Formula
from .least_squares import Fit, FittingRows

# Under this share of the greatest singular value of a Jacobian, a direction is rounding error.
_MIN_SINGULAR_VALUE = 1e-11
# The least share of what is known about a direction that the other rows are taken to hold.
_MIN_SHARE_LEFT = 1e-6


def is_usable(jacobian: Floats) -> bool:
    """Return whether a Jacobian has any rows, and only finite cells."""
    return bool(len(jacobian) and np.isfinite(jacobian).all())


def whitening(jacobian: Floats) -> Floats:
    """Return the matrix that makes the rows of a Jacobian orthonormal.

    Its transpose times itself is the covariance of the fitted values, under errors of variance 1.
    """
    norms = np.linalg.norm(jacobian, axis=1)
    norms[norms == 0] = 1.0
    triangle = np.linalg.qr(jacobian.T / norms, mode="r")
    _, singular, directions = np.linalg.svd(triangle)
    singular = np.pad(singular, (0, len(norms) - len(singular)))
    return directions / np.maximum(singular, _MIN_SINGULAR_VALUE)[:, None] / norms


def standard_errors(sample: FittingRows, formula: Formula) -> Floats:
    """Return the standard errors of the free numbers of a formula, on rows without logarithms."""
    jacobian, residuals = Fit(sample, formula).linearised()
    n_spare = sample.n_rows - len(jacobian)
    if n_spare < 1 or not is_usable(jacobian):
        return np.full(len(jacobian), np.inf)
    variance = sample.noise.variance(residuals) * sample.n_rows / n_spare / sample.row_worth
    return np.linalg.norm(whitening(jacobian), axis=0) * math.sqrt(variance)


def left_out_residuals(
    sample: FittingRows, formula: Formula, groups: Indices | None = None
) -> Floats:
    """Return each row's residual in a fit without it or its group, to first order."""
    jacobian, residuals = Fit(sample, formula).linearised()
    if not is_usable(jacobian):
        return residuals
    basis = whitening(jacobian) @ jacobian
    leverages = (basis**2).sum(axis=0)
    result = residuals / np.maximum(1 - leverages, _MIN_SHARE_LEFT)
    if groups is not None:
        labels, counts = np.unique_counts(groups)
        for group in labels[counts > 1]:
            rows = groups == group
            inside = basis[:, rows]
            gram_outside = (1 + _MIN_SHARE_LEFT) * np.eye(len(basis)) - inside @ inside.T
            shift = np.linalg.solve(gram_outside, inside @ residuals[rows])
            result[rows] = residuals[rows] + shift @ inside
    return result
