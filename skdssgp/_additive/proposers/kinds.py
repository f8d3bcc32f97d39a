"""Which kinds of factor may read a variable."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from ..._model.features import NumericFeature
from ..._model.operators import Op

# A variable that reaches this many times its scale from its median has a heavy tail on that side.
HEAVY_TAIL = 30


def with_ends(values: Any, feature: NumericFeature | None) -> Any:
    """Return a sample of a variable, and the ends of its range if it is a clipped feature."""
    if not (feature and feature.is_clipped):
        return values
    ends = np.array([feature.low, feature.high])
    return np.append(values, (ends - feature.centre) / feature.scale)


def allowed_kinds(values: Any, ops: Collection[Op]) -> tuple[bool, ...]:
    """Return which kinds of factor a variable allows, given a sample of it and its extremes.

    In a heavy tail one row could outweigh all others, so only gates read it. That is waived
    without gates.
    """
    ordered = np.sort(values).astype(float)
    median = ordered[len(ordered) // 2]
    distances = np.sort(np.abs(ordered[ordered != median] - median))
    reach = HEAVY_TAIL * distances[int(0.75 * len(distances))] if len(distances) else 0.0
    reach = reach if Op.GATE_ABOVE in ops else math.inf
    above = ordered[-1] - median <= reach
    below = median - ordered[0] <= reach
    return True, True, above, below, above and below
