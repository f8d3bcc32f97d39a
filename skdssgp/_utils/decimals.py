"""Rounding to short decimals, which keep a printed model both readable and exact."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from .typing import Floats

# The numbers that `roundest_within` tries have this many digits fewer than one that surely fits.
_FEWER_DIGITS = np.array([[2], [1], [1], [0]])
# Numbers that differ by less than this share count as equal up to rounding.
ROUNDING = 1e-12
# A simple fraction is an integer under the first of these limits, a ratio of integers up to the
# second, or the reciprocal of an integer up to the third.
_MAX_WHOLE = 1e9
_MAX_SIMPLE = 32
_MAX_RECIPROCAL = 100


def simple_fraction(value: float, tolerance: float = ROUNDING) -> Fraction | None:
    """Return the integer or the simple fraction that a value equals up to rounding, if any.

    A fraction such as 3/10 does not count, since it is better written as a decimal.
    """
    if not abs(value) < _MAX_WHOLE:
        return None
    fraction = Fraction(value).limit_denominator(_MAX_RECIPROCAL)
    numerator, denominator = abs(fraction).as_integer_ratio()
    is_small = max(numerator, denominator) <= _MAX_SIMPLE and denominator not in (10, 20, 25)
    is_simple = is_small or 1 in (numerator, denominator)
    return fraction if is_simple and abs(value - fraction) <= tolerance * abs(value) else None


def significant(value: float, digits: int) -> float:
    """Return the value rounded to this many significant digits."""
    return float(f"{value:.{digits}g}")


def shortest_between(low: float, high: float) -> float:
    """Return a short decimal near the middle of two numbers, to serve as a threshold."""
    return round(low / 2 + high / 2, -math.floor(math.log10(high / 2 - low / 2)))


def _round_by(to_whole: Callable[[Any], Any], values: Any, decimals: Any) -> Any:
    """Return values rounded by ``to_whole``, each to its own number of decimals."""
    # Only a whole power of ten is exact, so one of these is 1.
    up = 10 ** np.maximum(decimals, 0)
    down = 10 ** np.maximum(-decimals, 0)
    return to_whole(values * up / down) / up * down


def roundest_within(lows: Floats, highs: Floats) -> Floats:
    """Return the decimals of fewest digits from ``lows`` up to but not including ``highs``."""
    middles = lows / 2 + highs / 2
    with np.errstate(all="ignore"):
        decimals = -np.floor(np.log10(highs / 2 - lows / 2)) - _FEWER_DIGITS
        options = _round_by(np.rint, np.array([middles, middles, lows, middles]), decimals)
    # The first option that is within the bounds is taken, and the last one if no other is.
    options[-1] = np.where(np.isfinite(options[-1]), options[-1], middles)
    is_within = (lows <= options) & (options < highs)
    is_within[-1] = True
    return options[is_within.argmax(axis=0), np.arange(len(lows))] + 0.0


def rounded(values: Floats, digits: int) -> Floats:
    """Return the values rounded to this many significant digits."""
    flat = [significant(value, digits) for value in values.ravel().tolist()]
    return np.reshape(flat, values.shape)


def coarsely_rounded(cells: Any, spread: float, to_whole: Callable[[Any], Any] = np.rint) -> Any:
    """Return cells rounded to two digits of their size, or of their column's spread if less.

    A positive number thus stays positive.
    """
    with np.errstate(all="ignore"):
        decimals = 1 - np.floor(np.log10(np.minimum(np.abs(cells), spread)))
        # A cell that is round already may be a hair off once it is scaled.
        result = _round_by(lambda scaled: to_whole(np.round(scaled, 9)), cells, decimals)
    return np.where(np.isfinite(result), result, cells)
