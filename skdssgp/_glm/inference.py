"""The maximum-likelihood weights of given terms, and their standard errors.

The solver of a fit will not do here: it works in float32, and its ridge would bias both.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils.typing import Floats, Indices, Mask
from .families import Family, Multinomial

# The most steps of Newton's method.
_MAX_STEPS = 25
# The most times that a step is halved in search of a lower loss.
_MAX_HALVINGS = 40
# Newton's method ends when no score moves by more than this.
_TOLERANCE = 1e-7
# A term is redundant if the terms before it leave less than this share of its length.
_INDEPENDENCE = 1e-8
# A weight is unbounded if, after all those steps, the next would move some score by this much.
_STILL_MOVING = 0.1


class Estimates(NamedTuple):
    """Weights and standard errors by term and output, which are NaN for a redundant term.

    The weights of the ``unbounded`` terms grow without limit.
    """

    weights: Floats
    errors: Floats
    unbounded: Indices


def _orthonormal(outputs: Floats) -> tuple[Floats, Floats, Mask]:
    """Orthonormalise the constant and the terms by Gram and Schmidt's method.

    Returns the basis by row, the matrix that turns weights on the basis into weights on the
    independent terms, and the mask of those terms.
    """
    basis = np.empty((1 + len(outputs), outputs.shape[1]))
    basis[0] = outputs.shape[1] ** -0.5
    is_kept = np.zeros(len(outputs), bool)
    size = 1
    # About the first row, so that a large mean cannot swamp a term's spread.
    shifted = outputs - outputs[:, :1]
    for k, values in enumerate(shifted):
        rest = values - basis[:size] @ values @ basis[:size]
        rest -= basis[:size] @ rest @ basis[:size]  # again, for what rounding has left
        length = np.linalg.norm(rest)
        if length > _INDEPENDENCE * np.linalg.norm(values):
            basis[size] = rest / length
            is_kept[k] = True
            size += 1
    triangle = np.triu(basis[1:size] @ shifted[is_kept].T)
    return basis[:size].T, np.pad(np.linalg.inv(triangle), ((0, 0), (1, 0))), is_kept


class _Likelihood(NamedTuple):
    """A family on weighted rows, as a function of each output's weights on a basis.

    Each row has some ``counts`` of observations, among which its weight is shared.
    """

    family: Family
    basis: Floats
    weights: Floats
    counts: Floats

    def loss(self, scores: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.weights @ self.family.losses(scores))

    def gradients(self, scores: Floats) -> Floats:
        """Return the weighted gradients by row and output."""
        return self.weights[:, None] * self.family.gradients(scores)

    def inverse(self, curvatures: Callable[[Floats, int], Floats], scores: Floats) -> Floats:
        """Return the inverse of the Hessian that has these curvatures."""
        blocks = [
            [
                (self.basis.T * (self.weights * by_row)) @ self.basis
                for by_row in curvatures(scores, k).T
            ]
            for k in range(scores.shape[1])
        ]
        values, axes = np.linalg.eigh(np.block(blocks))
        # Along a term that separates the classes, the curvature vanishes and the error is huge.
        return axes / np.maximum(values, 1e-15 * values.max() + 1e-300) @ axes.T

    def newton_step(self, scores: Floats) -> Floats:
        """Return what Newton's method takes off the weights, by basis vector and output."""
        slopes = self.gradients(scores).T @ self.basis
        step = self.inverse(self.family.curvatures, scores) @ slopes.ravel()
        return step.reshape(slopes.shape).T

    def maximised(self, scores: Floats) -> tuple[Floats, bool]:
        """Return the scores that Newton's method reaches from these, and whether it has ended."""
        for _ in range(_MAX_STEPS):
            change = self.basis @ self.newton_step(scores)
            loss = self.loss(scores)
            if np.abs(change).max() <= _TOLERANCE * max(np.abs(scores).max(), 1):
                return scores - change, True
            for length in 0.5 ** np.arange(_MAX_HALVINGS):
                trial = scores - length * change
                if self.loss(trial) <= loss + 1e-12 * abs(loss):
                    scores = trial
                    break
        return scores, False

    def covariance(self, scores: Floats) -> Floats:
        """Return the inverse of the information, times Pearson's dispersion if that is free."""
        covariance = self.inverse(self.family.information, scores)
        if not self.family.has_dispersion:
            return covariance
        squares = self.family.gradients(scores) ** 2 / self.family.information(scores, 0)
        return covariance * (self.weights @ squares) / (self.counts.sum() - len(covariance))

    def sandwich(self, scores: Floats, groups: Indices | None) -> Floats:
        """Return the sandwich estimate, with the usual correction for few groups and rows.

        Without ``groups``, each observation is one.
        """
        bread = self.inverse(self.family.curvatures, scores)
        gradients = self.gradients(scores)
        n_rows = n_groups = self.counts.sum()
        if groups is None:
            gradients /= np.sqrt(self.counts)[:, None]
            groups = np.arange(len(scores))
        else:
            n_groups = groups.max() + 1
        sums = [
            np.bincount(groups, gradient * column)
            for gradient in gradients.T
            for column in self.basis.T
        ]
        moves = bread @ sums
        correction = n_groups / (n_groups - 1) * (n_rows - 1) / (n_rows - len(bread))
        return moves @ moves.T * correction

    def sandwich_noise(self, scores: Floats, to_terms: Floats) -> Floats:
        """Return by term how far chance moves the sandwich's variance, as a share of the true one.

        A variance is a sum over the rows of squared residuals, times their leverage on the term.
        """
        bread = self.inverse(self.family.information, scores)
        leverages = np.square(self.basis @ bread @ to_terms.T) * self.family.information(scores, 0)
        noise = np.sqrt(2 * self.counts @ leverages**2) / (self.counts @ leverages)
        return noise[:, None]

    def variances(self, scores: Floats, to_terms: Floats, groups: Indices | None) -> Floats:
        """Return the variance of each term's weights.

        It is the family's own, unless weights or groups leave that unknown, or the residuals show
        it to be too small. It is then the sandwich estimate, which is noisier but needs no family.
        """

        def of_terms(covariance: Floats) -> Floats:
            by_output = covariance.reshape(2 * (scores.shape[1], self.basis.shape[1]))
            return np.einsum("ti,kikj,tj->tk", to_terms, by_output, to_terms, optimize=True)

        if groups is not None or (self.weights != self.counts).any():
            return of_terms(self.sandwich(scores, groups))
        of_family = of_terms(self.covariance(scores))
        if isinstance(self.family, Multinomial):  # whose variance follows from its mean
            return of_family
        robust = of_terms(self.sandwich(scores, groups=None))
        ceiling = of_family * (1 + 2 * self.sandwich_noise(scores, to_terms))
        return np.where(robust > ceiling, robust, of_family)


def estimate(
    family: Family,
    outputs: Floats,
    offsets: Floats,
    start: Floats,
    weights: Floats,
    groups: Indices | None,
    are_counts: bool,
) -> Estimates:
    """Return the estimates for an intercept and some terms, given their outputs by term and row.

    The search starts from the scores ``start``, which must be the offsets plus a sum of the terms.
    Unless the ``weights`` ``are_counts``, each row is one observation.
    """
    basis, to_terms, is_kept = _orthonormal(outputs)
    n_outputs = start.shape[1]
    n_weights = n_outputs * basis.shape[1]
    counts = weights if are_counts else np.ones(len(weights))
    if counts.sum() <= n_weights:
        raise ValueError(
            f"X has {len(basis)} rows with weight, too few to give {n_weights} weights errors."
        )
    likelihood = _Likelihood(family, basis, weights, counts)
    scores, has_converged = likelihood.maximised(start)
    fitted, errors = np.full((2, len(outputs), n_outputs), np.nan)
    fitted[is_kept] = to_terms @ (basis.T @ (scores - offsets))
    errors[is_kept] = np.sqrt(likelihood.variances(scores, to_terms, groups))
    moves = np.zeros(len(outputs))
    if not has_converged:
        steps = np.abs(to_terms @ likelihood.newton_step(scores)).max(axis=1)
        moves[is_kept] = steps * np.ptp(outputs[is_kept], axis=1)
    # The curvature that is left may be too small to give a step of any size.
    least = min(_STILL_MOVING, moves.max(initial=0) / 2)
    return Estimates(fitted, errors, np.flatnonzero(moves > least))
