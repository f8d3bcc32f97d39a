"""The best factor to multiply a term by, found from histograms of the gradient.

One pass over the rows scores every variable and threshold for 16 parent terms, one in each lane. A
bin holds four sums for each lane, with ``o`` the parent's output: of ``g o``, of ``h o``, of
``h o o``, and of ``h`` where ``o`` is not zero.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiler import entry, inlined, inner, vectorised
from .factors import GATE_OVER, HINGE_OVER, KIND_SHIFT, LINEAR
from .lanes import NARROW, WIDTH, load, load_narrow, maximum, minimum, store, where
from .layout import Array

# The families of factors, of which each offers its own best.
N_FAMILIES = 3
GATE, HINGE, PRODUCT = range(N_FAMILIES)
# The sums of a block of rows stay in the cache while the variables of a group take their turns.
BLOCK_ROWS = 512
GROUP_SIZE = 64
# The offsets of the four sums in a bin.
_SUM_GO, _SUM_HO, _SUM_HOO, _SUPPORT = range(0, WIDTH, NARROW)
# The offsets of the parts of the `parent` of `gain`, in the totals of some parents.
_PER_HESSIAN, _PARENT_G, _PARENT_MEAN, _PER_SPREAD, _RIDGE, _SIGN = range(0, 6 * NARROW, NARROW)


class Binned(NamedTuple):
    """The variables: each row's bin, the mean value in each bin, and the factors allowed.

    The score must rise with a variable whose direction is 1, and fall with one of -1.
    """

    bins: Array
    levels: Array
    cuts: Array
    n_cuts: Array
    kinds: Array
    directions: Array


class Subset(NamedTuple):
    """Some ``rows``, and their weighted derivatives by output. The gradients sum to zero."""

    rows: Array
    gradients: Array
    hessians: Array


@inlined
def gain(g: Any, mean: Any, shared: Any, square: Any, support: Any, parent: Any, sign: Any) -> Any:
    """Return twice the Newton gain ``G ** 2 / (2 * (H + ridge))`` of adding an output ``f``.

    ``G`` and ``H`` are taken after the intercept and the parent have been refitted. The arguments
    are the sums of ``g f``, ``h f``, ``h f o``, ``h f f`` and of ``h`` where ``f`` is not zero.
    ``parent`` holds 1 over the sum of ``h``, the sums of ``g o`` and ``h o``, 1 over the centred
    sum of ``h o o`` (or 0 if the parent is not in the model), the ridge, and the sign that
    the parent's weight must have. The gain is zero if the new weight would be against that or
    against ``sign``; a sign of zero allows both.
    """
    per_hessian, parent_g, parent_mean, per_spread, ridge, parent_sign = parent
    shared -= mean * parent_mean * per_hessian
    g -= shared * parent_g * per_spread
    # The first factor keeps float32 rounding from passing for variance.
    spread = square * 1.0001 - mean * mean * per_hessian - shared * shared * per_spread
    is_wrong = maximum(g * sign, g * parent_sign) > 0.0
    return where(is_wrong, 0.0, g * (g / (spread + square * (ridge / support))))


@inner
def scan(sums: Array, binned: Binned, k: int, totals: Array, out: Array) -> None:
    """Put each family's best gain on variable ``k`` in ``out``, and then its choice.

    The choice is the factor without its variable.
    """
    levels = binned.levels[k]
    cuts = binned.cuts[k]
    n_cuts = binned.n_cuts[k]
    allowed = binned.kinds[k]
    direction = binned.directions[k]
    ridge = load_narrow(totals, _RIDGE)
    parent = (
        load_narrow(totals, _PER_HESSIAN),
        load_narrow(totals, _PARENT_G),
        load_narrow(totals, _PARENT_MEAN),
        load_narrow(totals, _PER_SPREAD),
        ridge,
        load_narrow(totals, _SIGN),
    )
    gate = hinge = gate_choice = hinge_choice = zero = ridge * 0.0
    for under in range(2):
        # The sums of `g o` (g), `h o` (m) and `h o o` (s) over one side of the cut. A digit says
        # to which power the distance from the cut weighs them.
        g = g1 = m = m1 = s = s1 = s2 = support = zero
        last = cuts[0] if under else cuts[n_cuts - 1]
        sign = -direction if under else direction
        for i in range(n_cuts):
            cut = i if under else n_cuts - 1 - i
            b = cut + 1 - under
            at = b * WIDTH
            c = cuts[cut]
            bin_g = load_narrow(sums, at)
            bin_m = load_narrow(sums, at + _SUM_HO)
            bin_s = load_narrow(sums, at + _SUM_HOO)
            # Moving the cut adds only positive amounts, so nothing cancels in float32.
            step = abs(c - last)
            x = abs(levels[b] - c)
            last = c
            s2 = s2 + (s1 + s1 + s * step) * step + bin_s * x * x
            g1 = g1 + g * step + bin_g * x
            m1 = m1 + m * step + bin_m * x
            s1 = s1 + s * step + bin_s * x
            g += bin_g
            m += bin_m
            s += bin_s
            support += load_narrow(sums, at + _SUPPORT)
            if allowed[GATE_OVER + under]:
                value = gain(g, m, s, s, support, parent, sign)
                choice = (GATE_OVER + under) << KIND_SHIFT | cut
                gate_choice = where(value > gate, choice, gate_choice)
                gate = maximum(value, gate)
            if allowed[HINGE_OVER + under]:
                value = gain(g1, m1, s1, s2, support, parent, sign)
                choice = (HINGE_OVER + under) << KIND_SHIFT | cut
                hinge_choice = where(value > hinge, choice, hinge_choice)
                hinge = maximum(value, hinge)
    g = m = s = s2 = support = zero
    for b in range(n_cuts + 1 if allowed[LINEAR] else 0):
        at = b * WIDTH
        x = levels[b]
        g += load_narrow(sums, at) * x
        m += load_narrow(sums, at + _SUM_HO) * x
        bin_s = load_narrow(sums, at + _SUM_HOO) * x
        s += bin_s
        s2 += bin_s * x
        support += load_narrow(sums, at + _SUPPORT)
    value = gain(g, m, s, s2, support, parent, direction)
    store(out, GATE * NARROW, gate)
    store(out, HINGE * NARROW, hinge)
    store(out, PRODUCT * NARROW, where(value > 0.0, value, zero))
    store(out, (N_FAMILIES + GATE) * NARROW, gate_choice)
    store(out, (N_FAMILIES + HINGE) * NARROW, hinge_choice)
    store(out, (N_FAMILIES + PRODUCT) * NARROW, zero + (LINEAR << KIND_SHIFT))


@vectorised
def fill_row_sums(
    outputs: Array, lanes: Array, subset: Subset, first: int, count: int, row_sums: Array
) -> None:
    """Put the four sums of each of ``count`` rows of the subset in place, from ``first`` on."""
    rows, gradients, hessians = subset
    # A row's room first gathers each lane's `o`, `g` and `h`, which then make way for the sums.
    for i in range(count):
        at = i * WIDTH
        place = np.uint64(first + i)
        row = np.uint64(rows[place])
        for lane in range(NARROW):
            row_sums[np.uint64(at + lane)] = outputs[lane, row]
        if len(gradients) == 1:
            continue
        for lane in range(NARROW):
            row_sums[np.uint64(at + NARROW + lane)] = gradients[np.uint64(lanes[lane]), place]
            row_sums[np.uint64(at + 2 * NARROW + lane)] = hessians[np.uint64(lanes[lane]), place]
    for i in range(count):
        at = i * WIDTH
        place = np.uint64(first + i)
        o = load_narrow(row_sums, at)
        g = load_narrow(row_sums, at + NARROW)
        h = load_narrow(row_sums, at + 2 * NARROW)
        if len(gradients) == 1:
            g = o * 0.0 + gradients[0, place]
            h = o * 0.0 + hessians[0, place]
        store(row_sums, at, g * o)
        store(row_sums, at + _SUM_HO, h * o)
        store(row_sums, at + _SUM_HOO, h * o * o)
        store(row_sums, at + _SUPPORT, where(o == 0.0, 0.0, h))


@inner
def add_to_bins(
    binned: Binned, members: Array, block: Array, row_sums: Array, sums: Array, is_first: bool
) -> None:
    """Add a block of rows to the bins of some variables, which follow each other in ``sums``.

    Two variables share each read of a row. An odd one's partner has the spare bins at the end.
    """
    start = 0
    for pair in range(0, len(members), 2):
        k = members[pair]
        other = members[minimum(pair + 1, len(members) - 1)]
        middle = start + (binned.n_cuts[k] + 1) * WIDTH
        end = middle + (binned.n_cuts[other] + 1) * WIDTH
        if is_first:
            for at in range(start, end, WIDTH):
                store(sums, at, 0.0)
        bins = binned.bins[k]
        other_bins = binned.bins[other]
        for i in range(len(block)):
            row = np.uint64(block[i])
            addends = load(row_sums, i * WIDTH)
            at = start + bins[row] * WIDTH
            other_at = middle + other_bins[row] * WIDTH
            store(sums, at, load(sums, at) + addends)
            store(sums, other_at, load(sums, other_at) + addends)
        start = end


@inner
def add_totals(sums: Array, n_bins: int, scratch: Array, totals: Array) -> None:
    """Complete the ``parent`` of `gain` in ``totals``, from the bins of any one variable."""
    whole = load(sums, 0)
    for b in range(1, n_bins):
        whole += load(sums, b * WIDTH)
    store(scratch, 0, whole)
    mean = load_narrow(scratch, _SUM_HO)
    square = load_narrow(scratch, _SUM_HOO)
    spread = square * 1.0001 - mean * mean * load_narrow(totals, _PER_HESSIAN) + 1e-30
    store(totals, _PARENT_G, load_narrow(scratch, _SUM_GO))
    store(totals, _PARENT_MEAN, mean)
    store(totals, _PER_SPREAD, load_narrow(totals, _PER_SPREAD) / spread)


@entry
def best_extensions(
    binned: Binned,
    searched: Array,
    subset: Subset,
    outputs: Array,
    lanes: Array,
    parents: Array,
    row_sums: Array,
    sums: Array,
    results: Array,
) -> None:
    """Fill ``results`` for each `NARROW` parents and each ``searched`` variable, as `scan` does.

    A parent has a row of ``outputs``, and uses the derivatives of output ``lanes[parent]``.
    ``parents`` has the ``parent`` of `gain`, of which the caller gives the first and the last two,
    and in the fourth place 1 for a parent that is in the model. ``row_sums`` and ``sums`` are
    scratch, for a block of rows and for the bins of a group of variables.
    """
    n_cuts = binned.n_cuts
    for panel in range(len(results)):
        for group in range(0, len(searched), GROUP_SIZE):
            members = searched[group : group + GROUP_SIZE]
            for first in range(0, len(subset.rows), BLOCK_ROWS):
                block = subset.rows[first : first + BLOCK_ROWS]
                fill_row_sums(outputs[panel], lanes[panel], subset, first, len(block), row_sums)
                add_to_bins(binned, members, block, row_sums, sums, first == 0)
            totals = parents[panel]
            start = 0
            if group == 0:
                add_totals(sums, n_cuts[members[0]] + 1, row_sums, totals)
            for i in range(len(members)):
                k = members[i]
                scan(sums[start:], binned, k, totals, results[panel, group + i])
                start += (n_cuts[k] + 1) * WIDTH
