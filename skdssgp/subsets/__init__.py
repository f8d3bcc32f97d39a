"""Strategies that choose which rows a search sees."""

from .._utils.publishing import publish as _publish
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

for _name in __all__:
    _publish(globals()[_name], __name__)
