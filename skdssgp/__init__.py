"""Linear genetic programming models with dynamic subset selection."""

from . import export, metrics, plot, subsets
from ._estimators.balanced_block import BalancedBlockGPClassifier
from ._estimators.boosted_classifier import BoostedGPClassifier
from ._estimators.boosted_regressor import BoostedGPRegressor
from ._estimators.cascade import CascadeGPClassifier
from ._estimators.dss import DSSGPClassifier
from ._estimators.persistence import load, save

__version__ = "0.1.0"

__all__ = [
    "BalancedBlockGPClassifier",
    "BoostedGPClassifier",
    "BoostedGPRegressor",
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
for _kind in (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    BoostedGPRegressor,
    CascadeGPClassifier,
    DSSGPClassifier,
):
    _kind.__module__ = __name__
