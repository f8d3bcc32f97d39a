"""Strategies that choose which rows a search sees."""

from ._balanced_block import BalancedBlockDSS
from ._dynamic import DynamicSubset
from ._hierarchical import HierarchicalDSS
from ._limited_error import LimitedErrorFitness
from ._protocol import Outcome, RowPool, SubsetStrategy, Visit
from ._simple import ClassBalancedSubset, FullData, RandomSubset
from ._topology import TopologySubset

__all__ = [
    "BalancedBlockDSS",
    "ClassBalancedSubset",
    "DynamicSubset",
    "FullData",
    "HierarchicalDSS",
    "LimitedErrorFitness",
    "Outcome",
    "RandomSubset",
    "RowPool",
    "SubsetStrategy",
    "TopologySubset",
    "Visit",
]

# Pickles name a class by its module, and only the public one will stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
