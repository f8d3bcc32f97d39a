"""The maximum-likelihood weights of given terms, and their standard errors.

The solver of a fit will not do here: it works in float32, and its ridge would bias both.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils.typing import Floats, Indices, Mask
from .families import Family

_MAX_STEPS, _MAX_HALVINGS = 25, 40
# Newton's method ends when no score moves by more than this.
_TOLERANCE = 1e-7
# A term is redundant if the terms before it leave less than this share of its length.
_INDEPENDENCE = 1e-8


class Estimates(NamedTuple):
    """Weights and standard errors by term and output, which are NaN for a redundant term."""

    weights: Floats
    errors: Floats
    has_converged: bool


def _orthonormal(outputs: Floats) -> tuple[Floats, Floats, Mask]:
    """Return a basis by row, of the constant and the independent terms, and which terms those are.

    Between the two comes the matrix that turns weights on the basis into weights on those terms.
    """
    basis = np.empty((1 + len(outputs), outputs.shape[1]))
    basis[0], is_kept, size = outputs.shape[1] ** -0.5, np.zeros(len(outputs), bool), 1
    # About the first row, so that a large mean cannot swamp a term's spread.
    shifted = outputs - outputs[:, :1]
    for k, values in enumerate(shifted):
        rest = values - basis[:size] @ values @ basis[:size]
        rest -= basis[:size] @ rest @ basis[:size]  # again, for what rounding has left
        if (length := np.linalg.norm(rest)) > _INDEPENDENCE * np.linalg.norm(values):
            basis[size], is_kept[k], size = rest / length, True, size + 1
    triangle = np.triu(basis[1:size] @ shifted[is_kept].T)
    return basis[:size].T, np.pad(np.linalg.inv(triangle), ((0, 0), (1, 0))), is_kept


class _Likelihood(NamedTuple):
    """A family on weighted rows, as a function of each output's weights on a basis."""

    family: Family
    basis: Floats
    weights: Floats

    def loss(self, scores: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.weights @ self.family.losses(scores))

    def gradients(self, scores: Floats) -> Floats:
        """Return the weighted gradients by row and output."""
        return self.weights[:, None] * self.family.gradients(scores)

    def inverse(self, curvatures: Callable[[Floats, int], Floats], scores: Floats) -> Floats:
        """Return the inverse of the Hessian that has these curvatures."""
        blocks = [
            [(self.basis.T * (self.weights * own)) @ self.basis for own in curvatures(scores, k).T]
            for k in range(scores.shape[1])
        ]
        values, axes = np.linalg.eigh(np.block(blocks))
        # Along a term that separates the classes, the curvature vanishes and the error is huge.
        return axes / np.maximum(values, 1e-15 * values.max() + 1e-300) @ axes.T

    def maximised(self, scores: Floats) -> tuple[Floats, bool]:
        """Return the scores that Newton's method reaches from these, and whether it has ended."""
        for _ in range(_MAX_STEPS):
            slopes = self.gradients(scores).T @ self.basis
            step = self.inverse(self.family.curvatures, scores) @ slopes.ravel()
            change, loss = self.basis @ step.reshape(slopes.shape).T, self.loss(scores)
            if np.abs(change).max() <= _TOLERANCE * max(np.abs(scores).max(), 1):
                return scores - change, True
            lengths = (0.5**k for k in range(_MAX_HALVINGS))
            ceiling = loss + 1e-12 * abs(loss)
            scores = scores - change * next(
                (x for x in lengths if self.loss(scores - x * change) <= ceiling), 0
            )
        return scores, False

    def covariance(self, scores: Floats) -> Floats:
        """Return the inverse of the information, times Pearson's dispersion if that is free."""
        covariance = self.inverse(self.family.information, scores)
        if not self.family.has_dispersion:
            return covariance
        squares = self.family.gradients(scores) ** 2 / self.family.information(scores, 0)
        return covariance * (self.weights @ squares) / (len(scores) - len(covariance))

    def clustered_covariance(self, scores: Floats, groups: Indices) -> Floats:
        """Return the sandwich estimate, with the usual correction for few groups and rows."""
        bread = self.inverse(self.family.curvatures, scores)
        sums = np.array(
            [
                np.bincount(groups, own * column)
                for own in self.gradients(scores).T
                for column in self.basis.T
            ]
        )
        n_groups, n_rows, moves = sums.shape[1], len(scores), bread @ sums
        return moves @ moves.T * (n_groups / (n_groups - 1) * (n_rows - 1) / (n_rows - len(bread)))


def estimate(
    family: Family,
    outputs: Floats,
    offsets: Floats,
    start: Floats,
    weights: Floats,
    groups: Indices | None,
) -> Estimates:
    """Return the estimates for an intercept and some terms, given their outputs by term and row.

    The search starts from the scores ``start``, which must be the offsets plus a sum of the terms.
    """
    basis, to_terms, is_kept = _orthonormal(outputs)
    n_outputs, n_weights = start.shape[1], start.shape[1] * basis.shape[1]
    if len(basis) <= n_weights:
        raise ValueError(
            f"X has {len(basis)} rows with weight, too few to give {n_weights} weights errors."
        )
    likelihood = _Likelihood(family, basis, weights)
    scores, has_converged = likelihood.maximised(start)
    covariance = (
        likelihood.covariance(scores)
        if groups is None
        else likelihood.clustered_covariance(scores, groups)
    )
    by_output = covariance.reshape(2 * (n_outputs, basis.shape[1]))
    results = np.full((2, len(outputs), n_outputs), np.nan)
    results[0, is_kept] = to_terms @ (basis.T @ (scores - offsets))
    for k in range(n_outputs):
        results[1, is_kept, k] = np.sqrt((to_terms @ by_output[k, :, k] * to_terms).sum(axis=1))
    return Estimates(results[0], results[1], has_converged)
