"""What the paper's three classifiers share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._additive.params import WORKING_SIZE
from .._additive.proposers.evolved import EvolverSearch
from .._evolution.evolver import EvolutionParams
from .._evolution.linear_gp import LinearGP, configured_evolution
from .._evolution.paper.params import CascadeParams
from .._evolution.paper.trainer import train_cascades
from .._formula.terms.table import population_table
from .._glm.losses.base import Loss
from .._glm.losses.log_loss import LogLoss
from .._model.features import Column
from .._model.operators import Op, opcodes
from .._model.state import CascadeState, ChainState, SumState, WarmStartState
from .._training.context import FitContext
from .._training.preprocessing.preprocessor import Preprocessor
from .._training.preprocessing.problem import OutputSpec, TrainingSet
from .._utils.validation import check_flag, check_integer, check_option
from ..subsets import HierarchicalDSS, SubsetStrategy
from .additive import check_strategy
from .additive_classifier import AdditiveClassifier
from .base import Labelled
from .scoring import check_scoring, scorer_on_rows
from .storage.reading import read_dss_state
from .sum_methods import SumMethods

_ARITHMETIC = ("add", "sub", "mul", "div")
_PIECEWISE = ("add", "sub", "mul", "compare", "gate", "hinge")
# The rounds without progress that end a run under the log loss, by default.
_PATIENCE = 2
# The most rounds of a layer, for each round of patience.
_MAX_ROUNDS = 50
# Sums of evolved terms share few of them, so their mean has many that add next to nothing.
_PRUNING_PRICE = 0.02
# The populations of a round. A large table gets more, as passes over it take most of the time.
_POPULATIONS, _CASCADE_POPULATIONS = 2, 4
# A cascade is there to find interactions, and a large table's held-out rows expose the lucky ones.
_LARGE_SURCHARGE_SHARE = 1 / 3
_FLAT_PARAMETERS = "subset_size", "block_size", "difficulty_weight", "max_blocks", "max_subsets"


class PaperClassifier(SumMethods, AdditiveClassifier):
    """The base of the DSS classifiers. Without the log loss, `_evolution.paper` trains them."""

    _is_cascade: ClassVar = False
    _reads_uncentred = False
    _read_state = staticmethod(read_dss_state)

    evolver: LinearGP | None
    published_search: bool
    n_iter_no_change: int | None
    working_size: int | None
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
        if self.n_iter_no_change is not None:
            check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        if self.working_size is not None:
            check_integer("working_size", self.working_size, 64)
        if self._has_log_loss() and self.published_search:
            raise ValueError(
                "published_search=True needs a fitness of the paper's, such as 'sse', and not the "
                "log loss. See as_published."
            )
        for name in () if self._has_log_loss() else self._log_loss_parameters():
            value = getattr(self, name)
            if value != 1 if name == "min_support" else value is not None:
                raise ValueError(
                    f"{name} needs the log loss, but the fitness is {self._fitness()!r}."
                )
        self._evolution()
        self._strategy()
        self._n_layers()

    def _log_loss_parameters(self) -> tuple[str, ...]:
        """Return the parameters that have no meaning under another fitness."""
        limits = "max_instructions", "max_terms", "min_support", "monotonic_cst", "interaction_cst"
        return *limits, "terms", "offset", "working_size", "n_iter_no_change"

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
        has_terms = self._has_log_loss()
        functions = self.function_set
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
        # Whole programs go on from chains of layers, and a sum from terms.
        return [start for start in starts if isinstance(start, ChainState) != self._has_log_loss()]

    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        if self._has_log_loss():
            return super()._features(preprocessor, indices, warm_starts)
        return preprocessor.one_vs_rest(indices, warm_starts)

    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        return super()._loss(data, indices) if self._has_log_loss() else LogLoss()

    def _loss_name(self) -> str:
        return {"wmw": "1 - AUC", "log_loss": "log loss"}.get(self._fitness(), "error")

    def _fit(self, given: Labelled, validation: Labelled | None = None) -> Self:
        if validation and not self._has_log_loss():
            raise ValueError(f"X_val needs the log loss, but the fitness is {self._fitness()!r}.")
        return super()._fit(given, validation)

    def _default_budget(self, n_outputs: int) -> int:
        return 1000 if self._is_cascade else 300

    def _train(self, context: FitContext) -> CascadeState | SumState:
        scorer = None if self.scoring is None else partial(scorer_on_rows, self, context)
        evolution = self._evolution()
        n_layers = self._n_layers()
        if not self._has_log_loss():
            params = CascadeParams(
                evolution=evolution,
                strategy=self._strategy(),
                n_layers=n_layers,
                n_runs=self.n_runs,
                vote=self._votes(),
                partition_rows=self.partition_rows,
                calibrate=self.calibrate,
            )
            return train_cascades(context, params, scorer)
        patience = self.n_iter_no_change or _PATIENCE
        settings: dict[str, Any] = {
            # The linear terms are there whatever the function set.
            "ops": tuple(dict.fromkeys([*evolution.ops, Op.ADD])),
            "max_rounds": _MAX_ROUNDS * n_layers * patience,
            "patience": patience,
            "starts_linear": True,
            "pruning_price": _PRUNING_PRICE,
            "strategy": self._strategy(),
            "working_size": self.working_size or WORKING_SIZE,
            "may_enlarge": self._is_cascade and self.working_size is None,
            "has_one_sum_a_run": not self._is_cascade,
            "averages_runs": self._votes(),
            "partition_rows": self.partition_rows,
            "has_fixed_folds": False,
        }
        n_populations = _CASCADE_POPULATIONS if self._is_cascade else _POPULATIONS
        if len(context.data.y) > WORKING_SIZE:
            n_populations += _POPULATIONS
            if self._is_cascade:
                settings["surcharge_share"] = _LARGE_SURCHARGE_SHARE
        search = EvolverSearch(evolution, n_populations, n_layers)
        return self._train_sum(context, search, settings, scorer)

    def _is_sum_of_terms(self) -> bool:
        if self.__sklearn_is_fitted__():
            return isinstance(self._state, SumState)
        return self._has_log_loss()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not self._is_sum_of_terms():
            tags.transformer_tags = None
        return tags

    @property
    def terms_(self) -> dict[str, Any]:
        """The model as a table, with an entry for each term."""
        check_is_fitted(self)
        if not self._is_sum_of_terms():
            raise AttributeError(
                "terms_ needs a sum of terms, and this model is a whole program. Fit it again "
                "under the log loss."
            )
        programs = self._state.model.functions[0].programs
        found = self._state.found
        evolved = [k in found and not program.is_input for k, program in enumerate(programs)]
        return super().terms_ | {"evolved": np.array(evolved or [False])}

    @property
    def population_(self) -> dict[str, Any]:
        """The best run's last population as a table, with an entry for each member."""
        check_is_fitted(self)
        return population_table(self._state)


def checked_strategy(strategy: Any) -> SubsetStrategy:
    """Return the strategy that the parameter ``strategy`` stands for."""
    check_strategy(strategy)
    return HierarchicalDSS() if strategy is None else strategy


def configured_strategy(estimator: Any) -> SubsetStrategy:
    """Return a clone of the estimator's ``strategy``, with its flat parameters set."""
    given = checked_strategy(estimator.strategy)
    flat = {n: value for n in _FLAT_PARAMETERS if (value := getattr(estimator, n)) is not None}
    for name in sorted(flat.keys() - given.get_params().keys()):
        raise ValueError(f"{name} is set, but {type(given).__name__} has no such parameter.")
    return clone(given).set_params(**flat)
