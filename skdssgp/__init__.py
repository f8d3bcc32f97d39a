"""Linear genetic programming models with dynamic subset selection."""

from . import explain, export, metrics, monitor, plot, subsets
from ._estimators.balanced_block import BalancedBlockGPClassifier
from ._estimators.boosted_classifier import BoostedGPClassifier
from ._estimators.boosted_regressor import BoostedGPRegressor
from ._estimators.cascade import CascadeGPClassifier
from ._estimators.dss import DSSGPClassifier
from ._estimators.dss_regressor import DSSGPRegressor
from ._estimators.persistence import load, save
from ._estimators.scorecard import ScorecardClassifier
from ._evolution.linear_gp import LinearGP
from ._utils.publishing import publish as _publish
from ._utils.versions import __version__ as __version__
from .export._arrow import predict_table

__all__ = [
    "BalancedBlockGPClassifier",
    "BoostedGPClassifier",
    "BoostedGPRegressor",
    "CascadeGPClassifier",
    "DSSGPClassifier",
    "DSSGPRegressor",
    "LinearGP",
    "ScorecardClassifier",
    "explain",
    "export",
    "load",
    "metrics",
    "monitor",
    "plot",
    "predict_table",
    "save",
    "subsets",
]

for _name in __all__:
    if isinstance(globals()[_name], type):
        _publish(globals()[_name], __name__)
