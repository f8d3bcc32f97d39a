"""New weights for a model's terms, shrunk towards the old ones as far as the evidence warrants.

The changes have a Gaussian prior about zero, whose width is the likeliest on the new rows. The old
score is one more term, since the commonest change is that all the effects grow or fade together.
"""

from dataclasses import replace

import numpy as np

from .._utils.floats import TINY
from .._utils.typing import Floats, Floats32
from .design import Candidates
from .evidence import likeliest_ridge
from .penalty import Penalty, TermTraits
from .rows import Rows
from .solver import StepwiseGLM

# The ridges that are tried, as multiples of the rows' summed Hessian.
_RIDGES = np.geomspace(1e-7, 1e3, 81)
# The ridge of the fit from which the likeliest one is found, in the same unit.
_FIRST_RIDGE = 0.1
# A change may gain only a few units of log-likelihood, out of a million.
_TOLERANCE = 1e-9


def _in_likelihood(rows: Rows, scores: Floats32) -> Rows:
    """Return the rows with weights under which their loss is minus a log-likelihood."""
    # A row that was drawn to stand for many still has the noise of one.
    has_weight = (rows.weights > 0).astype(np.float32)
    weights = rows.weights * np.float32(has_weight.sum() / rows.total_weight)
    drawn = replace(rows, weights=weights, counts=has_weight)
    dispersion = max(drawn.dispersion(scores), rows.loss.resolution)
    return rows.with_weights(weights / np.float32(dispersion))


def _fitted(rows: Rows, outputs: Floats32, prior_rows: float | None) -> Floats:
    """Return the weights of some outputs that are to be added to the rows' offsets."""
    traits = [TermTraits(size=1, ridge_factor=1.0)] * len(outputs)
    terms = Candidates.of(range(len(outputs)), outputs, traits)
    weights = np.column_stack([rows.baseline, np.zeros((len(rows.y), len(outputs)))])
    scores = rows.shifted(rows.baseline)
    rng = np.random.default_rng(0)
    share = float(_FIRST_RIDGE if prior_rows is None else prior_rows / rows.counts.sum())
    # The noise is first what the old model leaves, and then what the new one does.
    for _ in range(2):
        weighted = _in_likelihood(rows, scores)
        hessian = weighted.total(rows.loss.gradient_hessian(rows.y, scores)[1].mean(axis=0)) + TINY
        ridge = float(np.clip(share, _RIDGES[0], 1 / _RIDGES[0])) * hessian
        penalty = Penalty(price=0.0, ridge=ridge)
        glm = StepwiseGLM(weighted, penalty, terms, weights, rng, tolerance=_TOLERANCE)
        glm.refit()
        if prior_rows is None:
            ridge, _ = likeliest_ridge(glm, _RIDGES * hessian)
            glm.penalty = Penalty(price=0.0, ridge=ridge)
            share = ridge / hessian
            glm.refit()
        weights = glm.weights
        scores = glm.scores
    return glm.weights[:, 1:]


def weight_changes(
    rows: Rows, outputs: Floats32, weights: Floats, signs: Floats, prior_rows: float | None
) -> Floats:
    """Return what to add to the ``weights`` of some terms, by output and term.

    The rows' offsets are the old scores. The old weights count as so many ``prior_rows``; with None
    the rows decide. A weight that would go against its sign becomes zero, and that of a term which
    is constant on these rows stays.
    """
    changes = np.zeros_like(weights)
    is_free = np.ptp(outputs, axis=1) > 0
    while is_free.any():
        free = outputs[is_free]
        old = weights[:, is_free]
        dropped = changes[:, ~is_free].astype(np.float32) @ outputs[~is_free]
        shifted = replace(rows, offsets=rows.offsets + dropped)
        fitted = _fitted(shifted, np.vstack([free, old.astype(np.float32) @ free]), prior_rows)
        changes[:, is_free] = fitted[:, : len(free)] + fitted[:, len(free) :] @ old
        crosses = ((weights + changes) * signs < 0).any(axis=0)
        if not crosses.any():
            break
        changes[:, crosses] = -weights[:, crosses]
        is_free &= ~crosses
    return changes
