"""What the paper's three classifiers share."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import clone

from .._dss.params import CascadeParams, evolution_params
from .._dss.trainer import train_cascades
from .._losses.base import Loss
from .._losses.log_loss import LogLoss
from .._model.operators import opcodes
from .._model.state import CascadeState
from .._preprocessing.preprocessor import Preprocessor
from .._preprocessing.problem import OutputSpec, TrainingSet
from .._storage.reading import read_cascade_state
from .._training.context import FitContext
from .._utils.validation import check_flag, check_integer, check_option
from ..subsets import HierarchicalDSS, SubsetStrategy
from .classifier import BaseGPClassifier
from .scoring import check_scoring, scorer_on_rows

_ARITHMETIC = ("add", "sub", "mul", "div")
_PIECEWISE = ("add", "sub", "mul", "compare", "gate", "hinge")
_FLAT_PARAMETERS = "subset_size", "block_size", "difficulty_weight", "max_blocks", "max_subsets"


class PaperClassifier(BaseGPClassifier):
    """The base of the classifiers that `_dss` trains."""

    _state: CascadeState
    _read_state = staticmethod(read_cascade_state)

    function_set: Any
    fitness: str
    scoring: Any
    combine: str
    partition_rows: bool
    calibrate: bool
    scale: bool

    @abstractmethod
    def _strategy(self) -> SubsetStrategy:
        """Return the subset strategy, of which each run gets a clone."""

    def _n_layers(self) -> int:
        return 1

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("population_size", self.population_size, 4, 100_000)
        check_option("fitness", self.fitness, ("auto", "log_loss", "sse", "wmw", "error"))
        check_scoring(self.scoring)
        check_option("combine", self.combine, ("best", "vote"))
        for name in "partition_rows", "calibrate", "scale":
            check_flag(name, getattr(self, name))
        if self.partition_rows and self.combine != "vote":
            raise ValueError("partition_rows=True needs combine='vote'.")
        self._params()

    def _fitness(self) -> str:
        """Return the fitness, with "auto" resolved."""
        if self.fitness != "auto":
            return self.fitness
        return "log_loss" if self.calibrate else "sse"

    def _params(self) -> CascadeParams:
        fitness, functions = self._fitness(), self.function_set
        if functions is None:
            functions = _PIECEWISE if fitness == "log_loss" else _ARITHMETIC
        return CascadeParams(
            evolution_params(opcodes(functions), fitness, self.population_size),
            self._strategy(),
            self._n_layers(),
            self.n_runs,
            self.combine == "vote",
            self.partition_rows,
            self.calibrate,
        )

    def _keeps_copies_together(self) -> bool:
        # The paper's fitnesses draw their rows as the paper does, whatever is in them.
        return self._fitness() == "log_loss"

    def _few_categories(self) -> int:
        # A linear model adds up what every column's values have learnt of their own rows.
        return 2 if self.calibrate or self._fitness() == "log_loss" else super()._few_categories()

    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        return preprocessor.one_vs_rest(indices, warm_starts)

    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        return LogLoss()

    def _loss_name(self) -> str:
        return {"wmw": "1 - AUC", "log_loss": "log loss"}.get(self._fitness(), "error")

    def _train(self, context: FitContext) -> CascadeState:
        scorer = None if self.scoring is None else partial(scorer_on_rows, self, context)
        return train_cascades(context, self._params(), scorer)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Evolve the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, memory map, sparse matrix, list of rows or of dicts, or pandas, polars or
            Arrow frame; or a lazy table of polars, pyarrow, DuckDB or Dask (:doc:`/large_data`).
            Text, dates and missing values are allowed.
        y : array-like of shape (n_samples,) or str
            The labels, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column. A row of weight zero has no effect.
        groups : array-like of shape (n_samples,) or str, default=None
            A label for each row's group, such as its patient or customer, or the name of their
            column. Every split inside the fit keeps a group together (:ref:`groups`).

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit((X, y, sample_weight, groups))


def configured_strategy(estimator: Any) -> SubsetStrategy:
    """Return a clone of the estimator's ``strategy``, with its flat parameters set."""
    given = HierarchicalDSS() if estimator.strategy is None else estimator.strategy
    if not isinstance(given, SubsetStrategy):
        raise ValueError(
            f"strategy must be None or an instance of a SubsetStrategy; got {given!r}."
        )
    flat = {n: value for n in _FLAT_PARAMETERS if (value := getattr(estimator, n)) is not None}
    for name in sorted(flat.keys() - given.get_params().keys()):
        raise ValueError(f"{name} is set, but {type(given).__name__} has no such parameter.")
    return clone(given).set_params(**flat)
