"""Linear genetic programming classifiers with dynamic subset selection."""

from . import export, metrics, plot, subsets
from ._estimators.balanced_block import BalancedBlockGPClassifier
from ._estimators.boosted import BoostedGPClassifier
from ._estimators.cascade import CascadeGPClassifier
from ._estimators.dss import DSSGPClassifier
from ._estimators.persistence import load, save

__version__ = "0.1.0"

__all__ = [
    "BalancedBlockGPClassifier",
    "BoostedGPClassifier",
    "CascadeGPClassifier",
    "DSSGPClassifier",
    "export",
    "load",
    "metrics",
    "plot",
    "save",
    "subsets",
]

# Pickles name a class by its module, and only the public one will stay.
for _kind in BalancedBlockGPClassifier, BoostedGPClassifier, CascadeGPClassifier, DSSGPClassifier:
    _kind.__module__ = __name__
