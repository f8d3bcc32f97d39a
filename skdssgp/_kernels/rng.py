"""SplitMix64, with its state in a one-element array so that each run owns its stream."""

import numpy as np

from .compiler import inlined
from .layout import Array

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_A, _MIX_B = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_30, _27, _32 = np.uint64(30), np.uint64(27), np.uint64(32)


@inlined
def below(rng: Array, n: int) -> np.int64:
    """Return a random integer in ``range(n)``."""
    z = rng[0] + _STEP
    rng[0] = z
    z = (z ^ (z >> _30)) * _MIX_A
    z = (z ^ (z >> _27)) * _MIX_B
    return np.int64(((z >> _32) * np.uint64(n)) >> _32)


_FINE = np.int64(2**32)


@inlined
def uniform(rng: Array) -> float:
    """Return a random number in [0, 1)."""
    return below(rng, _FINE) / _FINE
