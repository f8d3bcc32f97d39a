"""The best instruction to append to a program, found from histograms of the gradient.

Appending a gate, a hinge or a product multiplies the output by a function of one input. One pass
over the rows then scores every input and threshold, where mutation would try one at a time.
"""

import numpy as np

from .compiler import entry, inner
from .intrinsics import add_four
from .lanes import WIDTH, load, store, total, where
from .layout import FIRST_INPUT, Alphabet, Array

GATE, HINGE, PRODUCT = range(3)


@entry
def find_bins(memory: Array, stride: int, alphabet: Alphabet, bins: Array, totals: Array) -> None:
    """Give each cell of the tiles the number of its input's thresholds that it exceeds.

    Input k's bins start at ``cut_starts[k] + k``; ``totals`` gets their counts and sums.
    """
    for first in range(0, len(bins), WIDTH):
        for k in range(bins.shape[1]):
            at = first // WIDTH * stride + (FIRST_INPUT + 2 * k) * WIDTH
            values, start = load(memory, at), alphabet.cut_starts[k]
            exceeded = values * 0.0
            for cut in range(np.uint64(start), np.uint64(alphabet.cut_starts[k + 1])):
                exceeded = where(values > alphabet.cuts[cut], exceeded + 1.0, exceeded)
            store(memory, 0, exceeded)
            for i in range(WIDTH if len(bins) - first > WIDTH else len(bins) - first):
                bins[np.uint64(first + i), k] = own = np.uint8(memory[i])
                totals[np.uint64(start + k + own), 0] += 1
                totals[np.uint64(start + k + own), 1] += memory[np.uint64(at + i)]


@entry
def typical_sizes(outputs: Array, weights: Array, sizes: Array) -> None:
    """The weighted root mean square of each row of outputs, where it is not zero."""
    for p in range(len(outputs)):
        squares = support = load(weights, 0) * 0.0
        for first in range(0, len(weights), WIDTH):
            output, weight = load(outputs[p], first), load(weights, first)
            squares = squares + output * output * weight
            support = where(output == 0.0, support, support + weight)
        sizes[p] = np.sqrt(total(squares) / total(support))


@inner
def gain(
    slope: float, mean: float, shared: float, square: float, support: float, whole: Array
) -> float:
    """The second-order gain of an output ``f``, once the bias and the parent have adapted.

    The arguments are the sums of ``g f``, ``h f``, ``h f o``, ``h f f`` and of ``h`` where ``f``
    is not zero, for the gradient ``g``, the curvature ``h`` and the parent's output ``o``.
    """
    curvature, parent_slope, parent_mean, parent_spread, ridge = (
        whole[0],
        whole[1],
        whole[2],
        whole[3],
        whole[4],
    )
    shared -= mean * parent_mean / curvature
    slope -= shared * parent_slope / parent_spread
    spread = square - mean * mean / curvature - shared * shared / parent_spread
    return slope * slope / (spread + square * (1e-5 + ridge / support))


@inner
def scan(
    sums: Array, levels: Array, cuts: Array, tame: Array, whole: Array, gains: Array, choices: Array
) -> None:
    """Each family's best gain on one input, and its choice: twice the cut, plus 1 if below."""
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
                value = gain(g1, m1, s1, s2, support, whole)
                gains[PRODUCT] = value if value > 0 and tame[0] and tame[1] else 0.0
            elif own_s > 0:
                cut = b if below else b - 1
                c = cuts[cut]
                value = gain(g, m, s, s, support, whole)
                if value > gains[GATE]:
                    gains[GATE], choices[GATE] = value, 2 * cut + below
                square = s2 - 2 * c * s1 + c * c * s
                value = gain(g1 - c * g, m1 - c * m, s1 - c * s, square, support, whole)
                if value > gains[HINGE] and tame[below] and square > 1e-9 * s2:
                    gains[HINGE], choices[HINGE] = value, 2 * cut + below


@entry
def best_extensions(
    bins: Array,
    levels: Array,
    tame: Array,
    alphabet: Alphabet,
    rows: Array,
    gradients: Array,
    curvatures: Array,
    outputs: Array,
    in_model: Array,
    ridge: float,
    sums: Array,
    whole: Array,
    gains: Array,
    choices: Array,
) -> None:
    """Fill ``gains`` and ``choices`` by parent, input and family; they start at zero.

    ``gradients`` sum to zero; they, ``curvatures`` and each parent's ``outputs`` follow ``rows``.
    ``tame`` says if an input may be a factor above and below a cut. ``sums`` and ``whole`` are
    scratch.
    """
    starts = alphabet.cut_starts
    for p in range(len(outputs)):
        for i in range(len(sums)):
            sums[i] = 0.0
        curvature = slope = mean = square = 0.0
        for i in range(len(rows)):
            o, h = np.float64(outputs[p, i]), curvatures[i]
            curvature += h
            if o != 0:
                own, values = bins[np.uint64(rows[i])], (gradients[i] * o, h * o, h * o * o, h)
                slope, mean, square = slope + values[0], mean + values[1], square + values[2]
                for k in range(len(own)):
                    add_four(sums, 4 * (starts[k] + k + own[k]), values)
        spread = square * (1 + 1e-5) - mean * mean / curvature if in_model[p] else np.inf
        whole[0], whole[1], whole[2], whole[3], whole[4] = curvature, slope, mean, spread, ridge
        for k in range(bins.shape[1]):
            first, end = starts[k] + k, starts[k + 1] + k + 1
            own_cuts = alphabet.cuts[starts[k] :]
            scan(
                sums[4 * first :],
                levels[first:end],
                own_cuts,
                tame[k],
                whole,
                gains[p, k],
                choices[p, k],
            )
