"""The best instruction to append to a program, found from histograms of the gradient.

Appending a gate, a hinge or a product multiplies the output by a function of one input. One pass
over the rows then scores every input and threshold, where mutation would try one at a time.
"""

import numpy as np

from .compiler import entry, inner
from .intrinsics import add_four
from .lanes import WIDTH, load, store, total, where
from .layout import FIRST_INPUT, Array, PackedPrimitives

GATE, HINGE, PRODUCT = range(3)


@entry
def find_bins(
    memory: Array, stride: int, primitives: PackedPrimitives, bins: Array, totals: Array
) -> None:
    """Give each cell of the tiles the number of its input's thresholds that it exceeds.

    Input k's bins start at ``cut_starts[k] + k``; ``totals`` gets their counts and sums.
    """
    for first in range(0, len(bins), WIDTH):
        for k in range(bins.shape[1]):
            at = first // WIDTH * stride + (FIRST_INPUT + 2 * k) * WIDTH
            values, start = load(memory, at), primitives.cut_starts[k]
            exceeded = values * 0.0
            for cut in range(np.uint64(start), np.uint64(primitives.cut_starts[k + 1])):
                exceeded = where(values > primitives.cuts[cut], exceeded + 1.0, exceeded)
            store(memory, 0, exceeded)
            for i in range(WIDTH if len(bins) - first > WIDTH else len(bins) - first):
                bins[np.uint64(first + i), k] = own = np.uint8(memory[i])
                totals[np.uint64(start + k + own), 0] += 1
                totals[np.uint64(start + k + own), 1] += memory[np.uint64(at + i)]


@entry
def output_scales(outputs: Array, weights: Array, sizes: Array) -> None:
    """Fill ``sizes`` with each program's weighted root mean square output, where not zero."""
    for p in range(len(outputs)):
        squares = support = load(weights, 0) * 0.0
        for first in range(0, len(weights), WIDTH):
            output, weight = load(outputs[p], first), load(weights, first)
            squares = squares + output * output * weight
            support = where(output == 0.0, support, support + weight)
        sizes[p] = np.sqrt(total(squares) / total(support))


@inner
def gain(
    gradient: float, mean: float, shared: float, square: float, support: float, parent: Array
) -> float:
    """Return twice the Newton gain ``G ** 2 / (2 * (H + ridge))`` of adding an output ``f``.

    ``G`` and ``H`` are taken after the intercept and the parent's output ``o`` have been refitted.
    The arguments are the sums of ``g f``, ``h f``, ``h f o``, ``h f f`` and of ``h`` where ``f`` is
    not zero, for the gradients ``g`` and Hessians ``h``. ``parent`` holds the sums of ``h``, ``g
    o`` and ``h o``, the centred sum of ``h o o``, and the ridge.
    """
    hessian, parent_gradient, parent_mean, parent_spread, ridge = (
        parent[0],
        parent[1],
        parent[2],
        parent[3],
        parent[4],
    )
    shared -= mean * parent_mean / hessian
    gradient -= shared * parent_gradient / parent_spread
    spread = square - mean * mean / hessian - shared * shared / parent_spread
    return gradient * gradient / (spread + square * (1e-5 + ridge / support))


@inner
def scan(
    sums: Array,
    levels: Array,
    cuts: Array,
    light_tails: Array,
    parent: Array,
    gains: Array,
    choices: Array,
) -> None:
    """Fill each family's best gain on one input, and its choice: twice the cut, plus 1 if below."""
    n = len(levels)
    for below in range(2):
        # Sums over one side of the cut; a suffix says how many times the input is a factor.
        g = g1 = m = m1 = s = s1 = s2 = support = 0.0
        for i in range(n):
            b = i if below else n - 1 - i
            x, at = levels[b], np.uint64(4 * b)
            own_g, own_m, own_s = sums[at], sums[4 * b + 1], sums[4 * b + 2]
            g, g1, m, m1 = g + own_g, g1 + own_g * x, m + own_m, m1 + own_m * x
            s, s1, s2 = s + own_s, s1 + own_s * x, s2 + own_s * x * x
            support += sums[4 * b + 3]
            if i == n - 1:
                value = gain(g1, m1, s1, s2, support, parent)
                gains[PRODUCT] = value if value > 0 and light_tails[0] and light_tails[1] else 0.0
            elif own_s > 0:
                cut = b if below else b - 1
                c = cuts[cut]
                value = gain(g, m, s, s, support, parent)
                if value > gains[GATE]:
                    gains[GATE], choices[GATE] = value, 2 * cut + below
                square = s2 - 2 * c * s1 + c * c * s
                value = gain(g1 - c * g, m1 - c * m, s1 - c * s, square, support, parent)
                if value > gains[HINGE] and light_tails[below] and square > 1e-9 * s2:
                    gains[HINGE], choices[HINGE] = value, 2 * cut + below


@entry
def best_extensions(
    bins: Array,
    levels: Array,
    light_tails: Array,
    primitives: PackedPrimitives,
    rows: Array,
    gradients: Array,
    hessians: Array,
    outputs: Array,
    in_model: Array,
    ridge: float,
    sums: Array,
    parent: Array,
    gains: Array,
    choices: Array,
) -> None:
    """Fill ``gains`` and ``choices`` by parent, input and family; they start at zero.

    ``gradients`` sum to zero; they, ``hessians`` and each parent's ``outputs`` follow ``rows``.
    ``light_tails`` says if an input may be a factor above and below a cut. ``sums`` and ``parent``
    are scratch.
    """
    starts = primitives.cut_starts
    for p in range(len(outputs)):
        for i in range(len(sums)):
            sums[i] = 0.0
        hessian = gradient = mean = square = 0.0
        for i in range(len(rows)):
            o, h = np.float64(outputs[p, i]), hessians[i]
            hessian += h
            if o != 0:
                own, values = bins[np.uint64(rows[i])], (gradients[i] * o, h * o, h * o * o, h)
                gradient, mean, square = gradient + values[0], mean + values[1], square + values[2]
                for k in range(len(own)):
                    add_four(sums, 4 * (starts[k] + k + own[k]), values)
        spread = square * (1 + 1e-5) - mean * mean / hessian if in_model[p] else np.inf
        parent[0], parent[1], parent[2], parent[3], parent[4] = (
            hessian,
            gradient,
            mean,
            spread,
            ridge,
        )
        for k in range(bins.shape[1]):
            first, end = starts[k] + k, starts[k + 1] + k + 1
            own_cuts = primitives.cuts[starts[k] :]
            scan(
                sums[4 * first :],
                levels[first:end],
                own_cuts,
                light_tails[k],
                parent,
                gains[p, k],
                choices[p, k],
            )
