"""The evidence for a ridge: the likelihood, averaged over the weights that the ridge expects."""

import numpy as np

from .._utils.floats import TINY
from .._utils.typing import Floats
from .solver import StepwiseGLM

# The range in which a ridge is sought by default.
_RIDGES = np.geomspace(0.03, 1e4, 64)


def likeliest_ridge(glm: StepwiseGLM, options: Floats = _RIDGES) -> tuple[float, float]:
    """Return the ridge of the most evidence, for a fitted model whose terms all have one ridge.

    Also returns the Occam factor, which is minus the log of the evidence, less the objective.
    """
    ridges = options[:, None]
    evidence = np.zeros(len(options))
    occam_factors = np.zeros(len(options))
    for hessian, weights in glm.quadratic_models():
        # The intercept is free, so it is eliminated. The rest is separable on the principal axes.
        of_intercept = np.outer(hessian[0, 1:], hessian[0, 1:]) / (hessian[0, 0] + TINY)
        curvatures, axes = np.linalg.eigh(hessian[1:, 1:] - of_intercept)
        curvatures = np.maximum(curvatures, 0)
        pulls = (curvatures + glm.penalty.ridge) * (weights[1:] @ axes)
        occam_factors += np.log1p(curvatures / ridges).sum(axis=1) / 2
        evidence += (pulls**2 / (curvatures + ridges)).sum(axis=1) / 2
    best = (evidence - occam_factors).argmax()
    return float(options[best]), float(occam_factors[best])
