"""One step of Newton's method on all the rows, for the weights and the effects together.

The gradient is exact. The Hessian comes from a sample, since all rows would cost the square of
the terms each. That errs by a share of the step, which is itself small.
"""

from collections.abc import Sequence

import numpy as np

from ..._glm.losses.base import noisiness
from ..._glm.rows import Rows
from ..._kernels.hessian import DAMPING
from ..._kernels.totals import GRADIENT
from ..._training.sums import program_outputs
from ..._utils.floats import TINY, bounded
from ..._utils.typing import Floats, Floats32, Mask
from .effects import GridEffect, derivatives, prior, times_hessian
from .formula import WeightedTerms
from .measuring import PassTotals
from .sample import ScoredSample

# The present weights are a prior worth this many rows. Where the rows say little, that keeps
# what the ridge and the averaging of the ensemble members have gained.
_PRIOR_ROWS = 4096
# The line search tries these shares of the step.
_STEP_LENGTHS = 1, 1 / 2, 1 / 4, 1 / 8, 0


def _solved(hessian: Floats, gradient: Floats, is_free: Mask, room: Floats) -> Floats:
    """Return Newton's step on the free weights. Those that it takes past their room stay too.

    A weight has no limit if its ``room`` is 0, and else may move by that much towards zero.
    """
    while True:
        step = np.zeros(len(gradient))
        scales = np.sqrt(hessian.diagonal()[is_free])
        scaled = hessian[np.ix_(is_free, is_free)] / np.outer(scales, scales)
        step[is_free] = -np.linalg.solve(scaled, gradient[is_free] / scales) / scales
        crosses = step * np.sign(room) < -np.abs(room)
        if not crosses.any():
            return step
        is_free = is_free & ~crosses


def _sampled_hessian(design: Floats32, hessians: Floats32) -> Floats:
    """Return the Hessian of a design whose rows are centred, but for the intercept's."""
    means = np.append(0, design[1:] @ hessians / (hessians.sum(dtype=float) + TINY))
    centred = design - means.astype(np.float32)[:, None]
    centred *= np.sqrt(hessians)
    return (centred @ centred.T).astype(float)


def _prior_share(rows: Rows, scores: Floats32) -> float:
    """Return the weight of the prior over that of the table.

    Few events amid much noise say only as much as few rows with equal residuals would.
    """
    sizes = np.abs(rows.loss.gradient_hessian(rows.y, scores)[0]).sum(axis=0, dtype=float) + TINY
    n_effective = float((sizes @ rows.counts) ** 2 / (sizes**2 @ rows.counts))
    unexplained = rows.mean_loss(scores) / (rows.mean_loss(rows.shifted(rows.baseline)) + TINY)
    return _PRIOR_ROWS * max(1 / rows.total_weight, noisiness(min(unexplained, 1)) / n_effective)


def _along(effect: GridEffect, target: GridEffect, sums: Floats) -> Floats:
    """Return the `PassTotals.terms` and the ridge of a weight that moves an effect to a target."""
    change = target.values - effect.values
    pulls = target.ridge * times_hessian(prior(change.shape[-1]), change)
    gradient = sums[..., GRADIENT] * change + pulls * effect.values
    bent = times_hessian(sums, change)
    return np.sum([gradient, bent, bent * change, pulls * change], axis=(2, 3, 4))


def newton_step(
    formula: WeightedTerms,
    effects: Sequence[GridEffect],
    targets: Sequence[GridEffect],
    totals: PassTotals,
    sample: ScoredSample,
    is_free: Mask,
    signs: Floats,
) -> tuple[WeightedTerms, list[GridEffect]]:
    """Return the formula and the effects after the step.

    Each effect moves along the line to its own best values in ``targets``, so it counts as one more
    weight. Only the terms that are free get new weights, and those keep to their ``signs``.
    """
    problem, rows, scores, locator = sample
    n_weights = formula.weights.shape[1]
    pairs = list(zip(effects, targets, strict=True))
    on_rows = [locator.places(old.grid).read(new.values - old.values) for old, new in pairs]

    # The exact sums over all the rows, for each weight and then for each effect.
    of_weights = [*totals.terms, np.zeros_like(formula.weights)]
    of_effects = map(_along, effects, targets, (sums.sum(axis=0) for sums in totals.effects))
    gradients, first_moments, second_moments, ridges = np.dstack([of_weights, *of_effects])
    means = first_moments / (first_moments[:, :1] + TINY)
    means[:, 0] = 0
    # The first factor keeps rounding from leaving a constant term without any curvature.
    variances = second_moments * (1 + 1e-9) - means * first_moments

    # Each output takes its own step, with the Hessian of the sample.
    design = np.ones((gradients.shape[1], len(rows)), np.float32)
    design[1:n_weights] = bounded(program_outputs(problem, formula.programs, rows.indices))
    is_free = np.concatenate([[True], is_free, np.ones(len(effects), bool)])
    row_gradients, row_hessians = derivatives(rows, scores)
    prior_share = _prior_share(rows, scores)
    steps = np.empty_like(gradients)
    change = np.empty_like(scores)
    curvature = 0.0
    for k, (gradient, diagonal) in enumerate(zip(gradients, ridges, strict=True)):
        for place, by_output in enumerate(on_rows, start=n_weights):
            design[place] = by_output[k]
        hessian = _sampled_hessian(design, row_hessians[k])
        # The sample may lack the rows of a rare term, and its weight would then move too far.
        diagonal += np.maximum(variances[k] - 2 * hessian.diagonal(), 0) + TINY
        diagonal[1:] += (DAMPING + prior_share) * hessian.diagonal()[1:]
        room = np.zeros(len(design))
        room[1:n_weights] = signs * (np.abs(formula.weights[k, 1:]) + TINY)
        centred_gradient = gradient - means[k] * gradient[0]
        steps[k] = _solved(hessian + np.diag(diagonal), centred_gradient, is_free, room)
        curvature += float(diagonal @ steps[k] ** 2)
        steps[k, 0] -= means[k] @ steps[k]
        change[k] = steps[k].astype(np.float32) @ design
    slope = float(np.vdot(gradients, steps) - np.vdot(row_gradients.astype(float), change))

    def objective(length: float) -> float:
        """Return the sample's true loss, with the slope that all the rows have."""
        loss = rows.total(rows.losses(scores + np.float32(length) * change))
        return loss + length * slope + length**2 * curvature / 2

    steps *= min(_STEP_LENGTHS, key=objective)
    shares = steps.T[n_weights:, :, None, None, None]
    moved = [
        new._replace(values=old.values + share * (new.values - old.values))
        for (old, new), share in zip(pairs, shares, strict=True)
    ]
    return formula._replace(weights=formula.weights + steps[:, :n_weights]), moved
