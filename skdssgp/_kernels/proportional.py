"""Systematic sampling with probability proportional to size."""

from .compiler import entry
from .lanes import WIDTH, load, minimum, total
from .layout import Array

# Every row's size is raised by this share of the mean, which bounds the weight of an easy row.
_FLOOR = 0.1


@entry
def draw_by_size(sizes: Array, n: int, start: float, places: Array, chances: Array) -> int:
    """Draw at most ``n + 1`` rows, fill in their ``places`` and ``chances``, and count them.

    A row is drawn where the running sum of the chances, from ``start``, passes a whole number.
    The largest size is 1, unless all are 0. The outputs need one spare place.
    """
    whole = 1e-6
    for first in range(0, len(sizes), WIDTH):
        whole += total(load(sizes, first))
    floor = _FLOOR * whole / len(sizes)
    scale = n / ((1 + _FLOOR) * whole)
    # What the largest rows lose to the limit of 1 is shared among the others.
    for _ in range(2):
        expected = 0.0
        for first in range(0, len(sizes), WIDTH):
            expected += total(minimum((load(sizes, first) + floor) * scale, 1.0))
        scale *= n / expected
    passed = start
    n_drawn = 0
    for row in range(len(sizes)):
        chance = minimum((sizes[row] + floor) * scale, 1.0)
        places[n_drawn] = row
        chances[n_drawn] = chance
        passed += chance
        n_drawn = int(minimum(passed, n + 1))
    return n_drawn
