"""Rounding to short decimals, which keep a printed model both readable and exact."""

import math

import numpy as np

from .typing import Floats

# The numbers that `roundest_within` tries have this many digits fewer than one that surely fits.
_FEWER_DIGITS = np.array([[2], [1], [1], [0]])


def significant(value: float, digits: int) -> float:
    """Return the value rounded to this many significant digits."""
    return float(f"{value:.{digits}g}")


def shortest_between(low: float, high: float) -> float:
    """Return a short decimal near the middle of two numbers, to serve as a threshold."""
    return round(low / 2 + high / 2, -math.floor(math.log10(high / 2 - low / 2)))


def roundest_within(lows: Floats, highs: Floats) -> Floats:
    """Return the decimals of fewest digits from ``lows`` up to but not including ``highs``."""
    middles = lows / 2 + highs / 2
    with np.errstate(all="ignore"):
        digits = -np.floor(np.log10(highs / 2 - lows / 2)) - _FEWER_DIGITS
        # Only a whole power of ten is exact, so one of these is 1.
        up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
        options = np.rint(np.array([middles, middles, lows, middles]) * up / down) / up * down
    options[-1] = np.where(np.isfinite(options[-1]), options[-1], middles)
    is_within = (lows <= options) & (options < highs)
    is_within[-1] = True
    return options[is_within.argmax(axis=0), np.arange(len(lows))] + 0.0


def rounded(values: Floats, digits: int) -> Floats:
    """Return the values rounded to this many significant digits."""
    flat = [significant(value, digits) for value in values.ravel().tolist()]
    return np.reshape(flat, values.shape)
