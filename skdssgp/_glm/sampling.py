"""Drawing rows in proportion to how much they matter."""

import numpy as np

from .._kernels.lanes import WIDTH
from .._kernels.proportional import draw_by_size
from .._utils.typing import Floats, Floats32, Indices


def sample_proportionally(
    sizes: Floats32, n: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Draw about ``n`` rows in proportion to ``sizes``, which must fill whole tiles.

    Returns the places of the rows, and the chance that each had.
    """
    if len(sizes) <= n:
        return np.arange(len(sizes)), np.ones(len(sizes))
    assert len(sizes) % WIDTH == 0
    # As shares of the largest, the sizes can neither overflow nor underflow in the kernel.
    shares = np.divide(sizes, sizes.max() or 1, dtype=np.float32)
    places = np.empty(n + 2, np.int64)
    chances = np.empty(n + 2)
    n_drawn = draw_by_size(shares, n, rng.random(), places, chances)
    return places[:n_drawn], chances[:n_drawn]
