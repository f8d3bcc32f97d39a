"""Strategies that choose which rows evolution sees."""

from ._balanced_block import BalancedBlockDSS
from ._dynamic import DynamicSubset
from ._hierarchical import HierarchicalDSS
from ._limited_error import LimitedErrorFitness
from ._protocol import Outcome, SubsetStrategy, Visit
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
    "SubsetStrategy",
    "TopologySubset",
    "Visit",
]
