"""What the boosted classifier and regressor share."""

from collections.abc import Sequence

from .._additive.proposers.histograms import HistogramSearch
from .._model.operators import opcodes
from .._model.state import SumState
from .._training.context import FitContext
from .._utils.validation import check_integer
from ..subsets import SubsetStrategy
from .additive import AdditiveEstimator, check_strategy
from .base import check_population_size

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
            check_population_size(self.population_size)
        opcodes(self.function_set)

    def _train(self, context: FitContext) -> SumState:
        return self._train_sum(
            context,
            HistogramSearch(self.subset_size, self.population_size),
            ops=opcodes(self.function_set),
            max_rounds=self.max_rounds,
            patience=context.loss.patience,
            strategy=self.strategy,
        )
