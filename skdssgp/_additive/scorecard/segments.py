"""The best division of a sequence of weighted values into runs, by dynamic programming."""

from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats, Indices, Mask


class RunLimits(NamedTuple):
    """The most runs, the fewest rows in one, and the squared error that a cut must save."""

    max_runs: int
    min_count: float
    price: float


def best_runs(
    values: Floats,
    weights: Floats,
    counts: Floats,
    limits: RunLimits,
    is_step: Mask,
    cuts_steps: bool = False,
) -> Indices:
    """Return each value's run, for the least weighted squared error about the means of the runs.

    ``is_step`` marks some of the places between two values, and a cut there wins a tie. With
    ``cuts_steps``, those cuts are all made and do not count, and a run between two may be small.
    """
    n = len(values)
    centred = values - (np.average(values, weights=weights) if weights.any() else 0)
    sizes, masses, sums = (np.append(0, x.cumsum()) for x in (counts, weights, weights * centred))
    is_fixed = np.array([True, *(is_step & cuts_steps), True])
    prices = np.where(is_fixed, 0, limits.price * (1 - 1e-3 * np.array([0, *is_step, 0])))
    # By the number of free cuts and by the end of the last run: the best gain, and its start.
    gains = np.full((min(limits.max_runs, n), n + 1), -np.inf)
    starts = np.zeros(gains.shape, int)
    gains[0, 0] = 0
    # No run starts before the last fixed cut.
    first = 0
    for end in range(1, n + 1):
        start = slice(first, end)
        explained = (sums[end] - sums[start]) ** 2 / np.maximum(masses[end] - masses[start], 1e-300)
        is_allowed = sizes[end] - sizes[start] >= limits.min_count
        is_allowed |= is_fixed[start] & is_fixed[end]
        options = gains[:, start] + np.where(is_allowed, explained - prices[end], -np.inf)
        n_new = 0 if is_fixed[end] else 1
        options = options[: len(gains) - n_new]
        gains[n_new:, end] = options.max(axis=1)
        starts[n_new:, end] = first + options.argmax(axis=1)
        if is_fixed[end]:
            first = end
    # The best runs are read off from the last to the first.
    is_start = np.zeros(n, int)
    n_cuts = int(gains[:, n].argmax())
    end = n
    while cut := starts[n_cuts, end]:
        is_start[cut] = 1
        if not is_fixed[end]:
            n_cuts -= 1
        end = cut
    return is_start.cumsum()
