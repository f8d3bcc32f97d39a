"""What a model pays for its terms, and the most that it may have."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._utils.typing import Floats


class Penalty(NamedTuple):
    """The price of a term, and the ridge on its weight, both in units of the summed loss.

    A term must save ``price`` for its weight and again for each instruction, since a longer one
    was picked from more candidates and owes more of its gain to luck. Where it has several
    instructions, it must save ``surcharge`` times that. The ridge on a term is lightened where it
    would cost more than ``max_ridge_cost``.
    """

    price: float
    ridge: float
    surcharge: float = 1.0
    max_ridge_cost: float = math.inf

    def costs(self, sizes: Any) -> Any:
        """Return how many times the price a term of each size must save."""
        if self.surcharge == 1:
            return sizes + 1
        return (sizes + 1) * np.where(sizes > 1, self.surcharge, 1)


class Limit(NamedTuple):
    """The most instructions that a model may have, or ``by_count`` the most terms."""

    size: int
    by_count: bool = False

    def shares(self, sizes: Floats) -> Floats:
        """Return how much of the limit a term of each size takes up."""
        return np.sign(sizes) if self.by_count else sizes


class TermTraits(NamedTuple):
    """What the solver needs to know of a term, beside its outputs.

    ``size`` counts against the limit. A term of size zero is the user's, and need not pay. The
    ridge on its weight is ``ridge_factor`` times the penalty's. The weight must not be against
    ``sign``, unless that is zero.
    """

    size: int
    ridge_factor: float
    sign: int = 0
