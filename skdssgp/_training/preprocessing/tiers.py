"""Splitting a long table of categories into short ones, of which a model takes what it can afford.

The first tier names the categories that say most. Each later one names twice as many, in a few
groups of equal value. A category is zero in all tiers but its own.
"""

import numpy as np

from ..._model.features import MAX_UNGROUPED
from ..._utils.decimals import significant
from ..._utils.typing import Floats

# The groups on each side of zero.
_N_LEVELS = 4


def split_into_tiers(values: Floats, counts: Floats, max_named: int) -> list[Floats]:
    """Return tables that add up to about ``values``, and name about ``max_named`` categories.

    Both arrays are by version and slot, where the first slot is that of unseen cells. The first
    version is the model's. Each of the others has left out a fold, and so ranks on its own.
    """
    values = (values - values[:, :1]) * (counts > 0)
    ranks = np.argsort(-values * values * counts, axis=1, kind="stable").argsort(axis=1)
    tiers = list[Floats]()
    first = 0
    size = MAX_UNGROUPED
    while not tiers or first < min(int(np.count_nonzero(values[0])), max_named - size // 2):
        tier = np.where((first <= ranks) & (ranks < first + size), values, 0.0)
        if tiers:
            step = significant(np.abs(tier[0]).max() / _N_LEVELS, 1)
            tier = np.sign(tier) * np.rint(np.abs(tier) / step).clip(1, _N_LEVELS) * step
        tiers.append(tier.round(9) + 0.0)
        first += size
        size *= 2
    return tiers
