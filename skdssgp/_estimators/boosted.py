"""What the boosted classifier and regressor share."""

from collections.abc import Sequence
from typing import Any

from .._additive.proposers.histograms import HistogramSearch
from .._model.operators import opcodes
from .._model.state import SumState
from .._training.context import FitContext
from .._utils.validation import check_integer
from ..subsets import SubsetStrategy
from .additive import AdditiveEstimator, check_strategy

DEFAULT_FUNCTIONS = ("add", "sub", "mul", "div", "log", "sqrt", "compare", "gate", "hinge", "real")


class BoostedEstimator(AdditiveEstimator):
    """The base of the estimators whose terms come from histograms."""

    max_rounds: int
    strategy: SubsetStrategy | None
    subset_size: int
    function_set: Sequence[str]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("max_rounds", self.max_rounds, 0)
        check_strategy(self.strategy)
        check_integer("subset_size", self.subset_size, 2)
        if self.population_size != 0:
            check_integer("population_size", self.population_size, 4, 100_000)
        opcodes(self.function_set)

    def _train(self, context: FitContext) -> SumState:
        settings: dict[str, Any] = {
            "ops": opcodes(self.function_set),
            "max_rounds": self.max_rounds,
            "patience": context.loss.patience,
            "strategy": self.strategy,
        }
        search = HistogramSearch(self.subset_size, self.population_size)
        return self._train_sum(context, search, settings)
