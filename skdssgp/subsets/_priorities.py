"""The parts from which the strategies make the priorities of a working set's rows."""

import numpy as np
from numpy.typing import NDArray

from .._utils.floats import TINY
from .._utils.validation import check_number
from ._protocol import RowPool, SubsetStrategy

Priorities = NDArray[np.floating]


def has_own_priorities(strategy: SubsetStrategy) -> bool:
    """Return whether a strategy overrides `SubsetStrategy.priorities`."""
    return type(strategy).priorities is not SubsetStrategy.priorities


def by_difficulty_and_age(pool: RowPool, difficulty_weight: float) -> Priorities:
    """Return the mixture of the paper's equation 1."""
    check_number("difficulty_weight", difficulty_weight, 0, 1)
    age = pool.age * pool.weight
    return difficulty_weight * pool.difficulty + (1 - difficulty_weight) / age.sum() * age


def with_class_shares(
    priorities: Priorities, pool: RowPool, minority_fraction: float
) -> Priorities:
    """Return the priorities, scaled so that each rarer class has a fixed share beside the largest.

    With two classes, that share is ``minority_fraction``.
    """
    check_number("minority_fraction", minority_fraction, 0, 1, strict=True)
    if pool.y is None:
        raise ValueError(
            "This strategy balances the classes, and a regressor has none. Use HierarchicalDSS."
        )
    counts = np.bincount(pool.y)
    shares = np.full(len(counts), minority_fraction)
    shares[counts.argmax()] = 1 - minority_fraction
    factors = shares / (np.bincount(pool.y, priorities) + TINY)
    return priorities * factors[pool.y]
