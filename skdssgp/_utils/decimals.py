"""Short decimals, which keep a printed model both readable and exact."""

import math


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def shortest_between(low: float, high: float) -> float:
    """A short decimal near the middle, so that a printed threshold is the real one."""
    return round(low / 2 + high / 2, -math.floor(math.log10(high / 2 - low / 2)))
