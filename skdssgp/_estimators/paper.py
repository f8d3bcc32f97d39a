"""What the paper's three classifiers share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from .._additive.dss.params import SumParams
from .._additive.dss.resuming import as_terms
from .._additive.dss.trainer import train_sum
from .._evolution.evolver import EvolutionParams
from .._evolution.linear_gp import LinearGP, configured_evolution
from .._evolution.paper.params import CascadeParams
from .._evolution.paper.trainer import train_cascades
from .._formula.terms.table import population_table, term_table
from .._glm.losses.base import Loss
from .._glm.losses.log_loss import LogLoss, SoftmaxLoss
from .._model.features import Column
from .._model.model import Model
from .._model.operators import opcodes
from .._model.state import CascadeState, ChainState, WarmStartState
from .._training.context import FitContext
from .._training.preprocessing.preprocessor import Preprocessor
from .._training.preprocessing.problem import OutputSpec, TrainingSet
from .._utils.validation import check_flag, check_integer, check_option
from ..subsets import HierarchicalDSS, SubsetStrategy
from .classifier import BaseGPClassifier
from .constraints import read_constraints
from .scoring import check_scoring, scorer_on_rows
from .storage.reading import read_cascade_state

_ARITHMETIC = ("add", "sub", "mul", "div")
_PIECEWISE = ("add", "sub", "mul", "compare", "gate", "hinge")
# The rounds without progress that end a run under the log loss, by default.
_PATIENCE = 2
_FLAT_PARAMETERS = "subset_size", "block_size", "difficulty_weight", "max_blocks", "max_subsets"


class PaperClassifier(BaseGPClassifier):
    """The base of the DSS classifiers: `_dss` trains them under the log loss, and else `_paper`."""

    _is_cascade: ClassVar = False
    _state: CascadeState
    _read_state = staticmethod(read_cascade_state)

    evolver: LinearGP | None
    published_search: bool
    n_iter_no_change: int | None
    max_terms: int | None
    monotonic_cst: Any
    function_set: Any
    fitness: str
    scoring: Any
    combine: str
    partition_rows: bool
    calibrate: bool
    scale: bool

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """Return an estimator that runs the paper's algorithm, with none of our additions.

        It has the paper's fitness, function set and rates, one run, ``published_search=True``, and
        neither scaling nor calibration. Only what the paper leaves open is ours
        (:ref:`as_published`). It clones, tunes and saves like any other.

        Parameters
        ----------
        **overrides
            Parameters to set otherwise, such as ``random_state`` or ``evolver__n_registers``.

        Returns
        -------
        estimator
            Not yet fitted.
        """
        paper = EvolutionParams()
        evolver = LinearGP(**{name: getattr(paper, name) for name in LinearGP().get_params()})
        search = {"evolver": evolver, "function_set": _ARITHMETIC, "fitness": paper.fitness}
        aids = {"published_search": True, "n_runs": 1, "scale": False, "calibrate": False}
        return cls().set_params(**search | aids | overrides)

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
        check_option("combine", self.combine, ("auto", "best", "vote"))
        for name in "partition_rows", "calibrate", "scale", "published_search":
            check_flag(name, getattr(self, name))
        if self.partition_rows and not self._votes():
            raise ValueError("partition_rows=True needs combine='vote'.")
        for name in "n_iter_no_change", "max_terms":
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), 1)
        if self._has_log_loss() and self.published_search:
            raise ValueError(
                "published_search=True needs a fitness of the paper's, such as 'sse', and not the "
                "log loss. See as_published."
            )
        for name in () if self._has_log_loss() else self._log_loss_parameters():
            if getattr(self, name) is not None:
                raise ValueError(
                    f"{name} needs the log loss, but the fitness is {self._fitness()!r}."
                )
        self._evolution()
        self._strategy()
        self._n_layers()

    def _log_loss_parameters(self) -> tuple[str, ...]:
        """Return the parameters that have no meaning under another fitness."""
        return "max_terms", "monotonic_cst", "n_iter_no_change"

    def _fitness(self) -> str:
        """Return the fitness, with "auto" resolved."""
        if self.fitness != "auto":
            return self.fitness
        return "log_loss" if self.calibrate else "sse"

    def _has_log_loss(self) -> bool:
        return self._fitness() == "log_loss"

    def _votes(self) -> bool:
        """Return whether the runs are averaged, with "auto" resolved."""
        if self.combine != "auto":
            return self.combine == "vote"
        # A scorer is there to choose among the runs.
        return self._has_log_loss() and self.scoring is None

    def _evolution(self) -> EvolutionParams:
        has_terms, functions = self._has_log_loss(), self.function_set
        if functions is None:
            functions = _PIECEWISE if has_terms else _ARITHMETIC
        settings = EvolutionParams.for_terms if has_terms else EvolutionParams.for_programs
        defaults = settings(opcodes(functions), self._fitness(), self.population_size)
        return configured_evolution(
            self.evolver, replace(defaults, as_published=self.published_search)
        )

    def _keeps_copies_together(self) -> bool:
        # The paper's fitnesses draw their rows as the paper does, whatever is in them.
        return self._has_log_loss()

    def _few_categories(self) -> int:
        # A linear model adds up what every column's values have learnt of their own rows.
        return 2 if self.calibrate or self._has_log_loss() else super()._few_categories()

    def _warm_starts(self, columns: Sequence[Column], scale: bool) -> Sequence[WarmStartState]:
        starts = super()._warm_starts(columns, scale)
        if self._has_log_loss():
            return as_terms(starts)
        return [start for start in starts if isinstance(start, ChainState)]

    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        if self._has_log_loss():
            return [preprocessor.joint(indices, warm_starts)]
        return preprocessor.one_vs_rest(indices, warm_starts)

    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        return SoftmaxLoss(indices) if self._has_log_loss() and len(indices) > 1 else LogLoss()

    def _loss_name(self) -> str:
        return {"wmw": "1 - AUC", "log_loss": "log loss"}.get(self._fitness(), "error")

    def _train(self, context: FitContext) -> CascadeState:
        scorer = None if self.scoring is None else partial(scorer_on_rows, self, context)
        settings: dict[str, Any] = {
            "evolution": self._evolution(),
            "strategy": self._strategy(),
            "n_layers": self._n_layers(),
            "n_runs": self.n_runs,
            "vote": self._votes(),
            "partition_rows": self.partition_rows,
        }
        if not self._has_log_loss():
            return train_cascades(
                context, CascadeParams(**settings, calibrate=self.calibrate), scorer
            )
        constraints = read_constraints(
            context.data.table, self.monotonic_cst, None, self.max_terms, 1
        )
        if constraints.directions and len(context.classes) > 2:
            raise ValueError("monotonic_cst is not supported for multiclass classification.")
        patience = self.n_iter_no_change or _PATIENCE
        params = SumParams(
            **settings,
            loss=context.loss,
            is_cascade=self._is_cascade,
            patience=patience,
            constraints=constraints,
        )
        return train_sum(context, params, scorer)

    def _sum_of_terms(self, attribute: str) -> Model:
        """Return the fitted model, or raise if it cannot have an attribute of a sum of terms."""
        check_is_fitted(self)
        if not self._state.model.is_sum_of_terms:
            raise AttributeError(
                f"{attribute} needs a sum of terms, and this model is a whole program. Fit it "
                "again under the log loss."
            )
        return self._state.model

    @property
    def terms_(self) -> dict[str, Any]:
        """The model as a table, with an entry for each term."""
        model = self._sum_of_terms("terms_")
        evolved = [not program.is_input for program in model.functions[0].programs]
        return term_table(model) | {"evolved": np.array(evolved or [False])}

    @property
    def intercept_(self) -> Any:
        """The score where every term is zero."""
        intercepts = [f.intercept for f in self._sum_of_terms("intercept_").functions]
        return np.array(intercepts) if len(intercepts) > 1 else intercepts[0]

    @property
    def population_(self) -> dict[str, Any]:
        """The best run's last population as a table, with an entry for each member."""
        check_is_fitted(self)
        return population_table(self._state)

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


def checked_strategy(strategy: Any) -> SubsetStrategy:
    """Return the strategy that the parameter ``strategy`` stands for."""
    given = HierarchicalDSS() if strategy is None else strategy
    if not isinstance(given, SubsetStrategy):
        raise ValueError(
            f"strategy must be None or an instance of a SubsetStrategy; got {given!r}."
        )
    return given


def configured_strategy(estimator: Any) -> SubsetStrategy:
    """Return a clone of the estimator's ``strategy``, with its flat parameters set."""
    given = checked_strategy(estimator.strategy)
    flat = {n: value for n in _FLAT_PARAMETERS if (value := getattr(estimator, n)) is not None}
    for name in sorted(flat.keys() - given.get_params().keys()):
        raise ValueError(f"{name} is set, but {type(given).__name__} has no such parameter.")
    return clone(given).set_params(**flat)
