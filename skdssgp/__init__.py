from ._estimators.balanced_block import BalancedBlockGPClassifier
from ._estimators.cascade import CascadeGPClassifier
from ._estimators.dss import DSSGPClassifier
from ._estimators.boosted import BoostedGPClassifier
