"""Keeping float32 arithmetic finite."""

from typing import Any

import numpy as np

from .typing import Floats32

# Added to a divisor that may be zero.
TINY = 1e-30
# Its square still fits in float32.
HUGE = 1e18


def bounded(values: Any) -> Floats32:
    """Return values as float32, clipped to `HUGE`, and with zero for any that is not a number."""
    with np.errstate(over="ignore"):
        result = np.asarray(values, np.float32)
    if result.min(initial=0) >= -HUGE and result.max(initial=0) <= HUGE:
        return result
    return np.nan_to_num(result).clip(-HUGE, HUGE)
