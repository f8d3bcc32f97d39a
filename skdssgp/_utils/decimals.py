"""Rounding to short decimals, which keep a printed model both readable and exact."""

import math

import numpy as np

from .typing import Floats


def significant(value: float, digits: int) -> float:
    """Return the value rounded to this many significant digits."""
    return float(f"{value:.{digits}g}")


def shortest_between(low: float, high: float) -> float:
    """Return a short decimal near the middle of two numbers, to serve as a threshold."""
    return round(low / 2 + high / 2, -math.floor(math.log10(high / 2 - low / 2)))


def roundest_within(low: float, high: float) -> float:
    """Return the decimal with the fewest digits from ``low`` up to but not including ``high``."""
    middle, digits = low / 2 + high / 2, -math.floor(math.log10(high / 2 - low / 2))
    for fewer, near in ((2, middle), (1, middle), (1, low)) if abs(middle) < 1e300 else ():
        if low <= (value := round(near, digits - fewer)) < high:
            return value + 0.0
    return round(middle, digits)


def rounded(values: Floats, digits: int) -> Floats:
    """Return the values rounded to this many significant digits."""
    flat = [significant(value, digits) for value in values.ravel().tolist()]
    return np.reshape(flat, values.shape)
