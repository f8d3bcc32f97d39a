"""The children of some terms: each times the best factors that `extension` found for it."""

import numpy as np

from .._utils.floats import HUGE
from .compiler import entry, inner
from .extension import N_FAMILIES
from .factors import GATE_UNDER, KIND_SHIFT, MAX_LENGTH, NO_FACTOR, VARIABLE_SHIFT, kind_of
from .lanes import NARROW, minimum
from .layout import Array

# The constant starts new terms, so it offers the best of each family on this many variables.
N_NEW = 10


@inner
def multiply_term(parent: Array, factor: int, child: Array) -> None:
    """Sort a factor into the parent's. A gate replaces one on the same side of its variable."""
    is_gate = kind_of(factor) <= GATE_UNDER
    n = 0
    for other in parent:
        if other != NO_FACTOR and not (is_gate and other >> KIND_SHIFT == factor >> KIND_SHIFT):
            child[n] = other
            n += 1
    while n and child[n - 1] > factor:
        child[n] = child[n - 1]
        n -= 1
    child[n] = factor


@entry
def pick_children(
    results: Array,
    searched: Array,
    sizes: Array,
    parents: Array,
    lengths: Array,
    may_follow: Array,
    may_interact: Array,
    costs: Array,
    children: Array,
    origins: Array,
    values: Array,
) -> int:
    """Find each parent's best child of each family, its parent, and its gain over its cost.

    ``may_follow`` says by family whether it may start a term, and then whether it may extend one.
    ``costs`` are by length, and ``children`` start without factors. Returns the number of children.
    """
    n_children = 0
    for p in range(len(parents)):
        gains = results[p // NARROW]
        families = may_follow[1 if lengths[p] else 0]
        n_offered = 1 if lengths[p] else N_NEW
        for family in range(N_FAMILIES):
            at = family * NARROW + p % NARROW
            for _ in range(n_offered if families[family] else 0):
                chosen = 0
                best = 0.0
                for i in range(len(searched)):
                    length = lengths[p] + 1 + sizes[searched[i]]
                    if length <= MAX_LENGTH and may_interact[p, searched[i]]:
                        value = minimum(HUGE, gains[i, at]) / costs[length]
                        if value > best:
                            chosen = i
                            best = value
                if best > 0:
                    choice = np.int64(gains[chosen, at + N_FAMILIES * NARROW])
                    factor = searched[chosen] << VARIABLE_SHIFT | choice
                    multiply_term(parents[p], factor, children[n_children])
                    origins[n_children] = p
                    values[n_children] = best
                    gains[chosen, at] = 0.0
                    n_children += 1
    return n_children
