"""SplitMix64, with its state in a one-element array so that each run owns its stream."""

import numpy as np

from .compiler import inlined
from .layout import Array

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
# The shifts are unsigned too, so that numba keeps the arithmetic unsigned.
_FIRST_SHIFT = np.uint64(30)
_SECOND_SHIFT = np.uint64(27)
_HALF = np.uint64(32)


@inlined
def below(rng: Array, n: int) -> np.int64:
    """Return a random integer in ``range(n)``."""
    z = rng[0] + _STEP
    rng[0] = z
    z = (z ^ (z >> _FIRST_SHIFT)) * _FIRST_MULTIPLIER
    z = (z ^ (z >> _SECOND_SHIFT)) * _SECOND_MULTIPLIER
    return np.int64(((z >> _HALF) * np.uint64(n)) >> _HALF)


@inlined
def uniform(rng: Array) -> float:
    """Return a random number in [0, 1)."""
    return below(rng, 2**32) / 2**32
