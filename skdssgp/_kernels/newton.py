"""Newton's method on the weights of a linear model with a ridge, by conjugate gradient steps.

The inverse Hessian may be old and ignores how the classes interact, so it serves only as the
preconditioner. Each step's length comes from the true curvature along it.
"""

from typing import NamedTuple

import numpy as np

from .._utils.floats import TINY
from .blas import PLAIN, gemv
from .compiler import entry, inner
from .design import SIGNS, Matrix
from .lanes import WIDTH, absolute, load, store, total
from .layout import Array
from .losses import GRADIENTS, HESSIANS, SCORES, curvature, fill_by_row
from .products import Scratch, inner_products, weighted_sums

# The share by which the rows' Hessians may drift before their inverse Hessian is computed anew.
MAX_DRIFT = 0.4
# A Hessian that takes more steps than this to converge is checked for drift.
_STEPS_PER_CHECK = 3
# The most times that a step is halved in search of a lower objective.
_MAX_HALVINGS = 20


class Objective(NamedTuple):
    """A loss on some rows, and for each term of the design matrix its ridge."""

    kind: int
    parameter: float
    y: Array
    offsets: Array
    row_weights: Array
    design: Matrix
    ridges: Array


@inner
def add_scaled(base: Array, change: Array, share: float, out: Array) -> None:
    """Fill ``out`` with ``base + share * change``."""
    for at in range(0, base.size, WIDTH):
        store(out, at, load(base, at) + load(change, at) * share)


@inner
def drift(hessians: Array, earlier: Array) -> float:
    """Return how far the rows' Hessians are from earlier ones, as a share of their sum."""
    distance = size = TINY
    for at in range(0, hessians.size, WIDTH):
        distance += total(absolute(load(hessians, at) - load(earlier, at)))
        size += total(load(hessians, at))
    return distance / size


@inner
def ridge_cost(ridges: Array, weights: Array, step: Array, share: float) -> float:
    """Return the ridge on the weights after a share of a step."""
    cost = 0.0
    for k in range(len(weights)):
        for t in range(len(ridges)):
            weight = weights[k, t] + share * step[k, t]
            cost += ridges[t] * weight * weight
    return cost / 2


@entry
def minimise(
    objective: Objective,
    weights: Array,
    slopes: Array,
    by_row: Array,
    swept: Array,
    earlier_hessians: Array,
    n_steps: int,
    tolerance: float,
    ceiling: float,
    vectors: Array,
    scratch: Array,
    room: Scratch,
) -> tuple[float, float, float, bool]:
    """Improve ``weights`` in place, and fill ``by_row`` and the loss's ``slopes`` for them.

    ``swept`` starts with minus the inverse Hessians, made from ``earlier_hessians``. Returns the
    loss, the objective, the `drift`, and whether to go on with a new Hessian. A start whose
    objective is above ``ceiling`` is left as it is. ``vectors`` is four arrays of zeros like the
    weights, and ``scratch`` two arrays like the scores.
    """
    kind, parameter, y, offsets, row_weights, design, ridges = objective
    gradient = vectors[0]
    newton = vectors[1]
    direction = vectors[2]
    step = vectors[3]
    scores = by_row[SCORES]
    base = scratch[0]
    change = scratch[1]
    n_terms = len(ridges)
    weighted_sums(design, weights, change, room)
    add_scaled(offsets, change, 1.0, scores)
    loss = fill_by_row(kind, parameter, y, row_weights, by_row)
    value = loss + ridge_cost(ridges, weights, step, 0.0)
    last_size = np.inf
    is_stale = False
    if not value <= ceiling:
        n_steps = 0
    for n_taken in range(n_steps + 1):
        inner_products(design, 0, by_row[GRADIENTS], slopes, room)
        if n_taken == n_steps:
            break

        # The size is twice the gain that a full Newton step promises. Until the next step is
        # known, its array keeps the last gradient.
        size = overlap = 0.0
        for k in range(len(weights)):
            for t in range(n_terms):
                step[k, t] = gradient[k, t]
                gradient[k, t] = slopes[k, t] + ridges[t] * weights[k, t]
            gemv((PLAIN, n_terms, n_terms, 1.0, swept[k], gradient[k], 0.0, newton[k]))
            for t in range(n_terms):
                size -= gradient[k, t] * newton[k, t]
                overlap -= step[k, t] * newton[k, t]
        if not size > 2 * tolerance * loss:
            break
        if n_taken and n_taken % _STEPS_PER_CHECK == 0:
            is_stale = drift(by_row[HESSIANS], earlier_hessians) > MAX_DRIFT
            if is_stale:
                break

        # Polak and Ribiere's formula.
        momentum = (size - overlap) / last_size if size > overlap else 0.0
        last_size = size
        # The step's length is the slope along the direction, over the curvature along it.
        descent = 0.0
        ridge_curvature = TINY
        for k in range(len(weights)):
            for t in range(n_terms):
                along = momentum * direction[k, t] + newton[k, t]
                direction[k, t] = along
                descent -= gradient[k, t] * along
                ridge_curvature += ridges[t] * along * along
        weighted_sums(design, direction, change, room)
        loss_curvature = curvature(kind, parameter, y, row_weights, by_row, change)
        length = descent / (ridge_curvature + loss_curvature)

        # A weight that would take the wrong sign stops at zero.
        is_stopped = False
        for k in range(len(weights)):
            for t in range(n_terms):
                along = length * direction[k, t]
                if (weights[k, t] + along) * design.table[SIGNS, t] < 0:
                    along = -weights[k, t]
                    is_stopped = True
                step[k, t] = along
        if is_stopped:
            weighted_sums(design, step, change, room)
            length = 1.0

        # The step is halved until it lowers the objective, and in the end is none at all.
        # A share of zero then multiplies finite arrays, since the step may have overflowed.
        add_scaled(scores, offsets, 0.0, base)  # a copy
        share = 1.0
        before = value
        for n_halvings in range(_MAX_HALVINGS + 1):
            add_scaled(base, change if share else offsets, share * length if share else 0.0, scores)
            loss = fill_by_row(kind, parameter, y, row_weights, by_row)
            value = loss + ridge_cost(ridges, weights, step if share else weights, share)
            if value < before:
                break
            share = share / 2 if n_halvings < _MAX_HALVINGS - 1 else 0.0
        if not share:
            inner_products(design, 0, by_row[GRADIENTS], slopes, room)
            break
        for k in range(len(weights)):
            for t in range(n_terms):
                weights[k, t] += share * step[k, t]
    return loss, value, drift(by_row[HESSIANS], earlier_hessians), is_stale
