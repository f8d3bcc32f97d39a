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
from .._model.state import CascadeState, ChainState, FittedState, SumState, WarmStartState
from .._training.context import FitContext
from .._training.preprocessing.preprocessor import Preprocessor
from .._training.preprocessing.problem import OutputSpec, TrainingSet
from .._utils.validation import check_flag, check_integer, check_option
from ..subsets import HierarchicalDSS, SubsetStrategy
from .additive import check_strategy
from .additive_classifier import AdditiveClassifier
from .base import Labelled, check_population_size
from .scoring import check_scoring, scorer_on_rows
from .storage.reading import read_cascade_state
from .storage.values import StoredValue
from .sum_methods import SumMethods

# The default function sets: the paper's, and the one under the log loss.
_ARITHMETIC = ("add", "sub", "mul", "div")
_PIECEWISE = ("add", "sub", "mul", "compare", "gate", "hinge")
# The rounds without progress that end a run under the log loss, by default.
_PATIENCE = 2
# The most rounds of a layer, for each round of patience.
_MAX_ROUNDS = 50
# Ensemble members share few evolved terms, so their mean has many that add next to nothing.
_PRUNING_PRICE = 0.02
# The populations that evolve in a round. A large table adds this many more, since passes over it
# take most of the time.
_POPULATIONS = 2
# Those of a cascade, which is there to find interactions.
_CASCADE_POPULATIONS = 4
# Interactions must gain more than other terms, as most are luck. A cascade on a large table pays
# only this share of the surcharge, since its many validation rows expose the lucky ones.
_LARGE_SURCHARGE_SHARE = 1 / 3
# The estimator's parameters that are passed on to its strategy.
_STRATEGY_PARAMETERS = "subset_size", "block_size", "difficulty_weight", "max_blocks", "max_subsets"


class PaperClassifier(SumMethods, AdditiveClassifier):
    """The base of the DSS classifiers. Without the log loss, `_evolution.paper` trains them."""

    _is_cascade: ClassVar = False
    _reads_uncentred = False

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
        """Return an estimator that runs the algorithm of the original paper, with no additions.

        That is Curry, Lichodzijewski and Heywood (2007). The estimator has the paper's fitness,
        function set and rates, one run, ``published_search=True``, and neither scaling nor
        calibration. :ref:`as_published` says how the paper's gaps were filled.

        Parameters
        ----------
        **overrides
            Values for any parameters, such as ``random_state`` or ``evolver__n_registers``.

        Returns
        -------
        estimator
            Not yet fitted.
        """
        paper = EvolutionParams()
        evolver = LinearGP(**{name: getattr(paper, name) for name in LinearGP().get_params()})
        published = {
            "evolver": evolver,
            "function_set": _ARITHMETIC,
            "fitness": paper.fitness,
            "published_search": True,
            "n_runs": 1,
            "scale": False,
            "calibrate": False,
        }
        return cls().set_params(**published | overrides)

    def _read_state(self, value: StoredValue) -> FittedState:
        if value["is_sum_of_terms"].flag():
            return super()._read_state(value)
        return read_cascade_state(value)

    @abstractmethod
    def _strategy(self) -> SubsetStrategy:
        """Return the subset strategy, of which each run gets a clone."""

    def _n_layers(self) -> int:
        return 1

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_population_size(self.population_size)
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
        for name in self._log_loss_parameters():
            value = getattr(self, name)
            is_set = value != 1 if name == "min_support" else value is not None
            if is_set and not self._has_log_loss():
                raise ValueError(
                    f"{name} needs the log loss, but the fitness is {self._fitness()!r}."
                )
        # Each of these checks the parameters that it reads.
        self._evolution()
        self._strategy()
        self._n_layers()

    def _log_loss_parameters(self) -> tuple[str, ...]:
        """Return the parameters that have no meaning under another fitness."""
        return (
            "max_instructions",
            "max_terms",
            "min_support",
            "monotonic_cst",
            "interaction_cst",
            "terms",
            "offset",
            "working_size",
            "n_iter_no_change",
        )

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
        defaults = replace(defaults, as_published=self.published_search)
        return configured_evolution(self.evolver, defaults)

    def _keeps_copies_together(self) -> bool:
        # The paper's fitnesses draw their rows as the paper does, whatever is in them.
        return self._has_log_loss()

    def _few_categories(self) -> int:
        # Encodings that are not cross-fitted leak the labels, and a linear model adds up the leaks.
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
        n_populations = _CASCADE_POPULATIONS if self._is_cascade else _POPULATIONS
        for_large_table = {}
        if len(context.data.y) > WORKING_SIZE:
            n_populations += _POPULATIONS
            if self._is_cascade:
                for_large_table["surcharge_share"] = _LARGE_SURCHARGE_SHARE
        return self._train_sum(
            context,
            EvolverSearch(evolution, n_populations, n_layers),
            scorer,
            # The linear terms are there whatever the function set.
            ops=tuple(dict.fromkeys([*evolution.ops, Op.ADD])),
            max_rounds=_MAX_ROUNDS * n_layers * patience,
            patience=patience,
            starts_linear=True,
            pruning_price=_PRUNING_PRICE,
            strategy=self._strategy(),
            working_size=self.working_size or WORKING_SIZE,
            may_enlarge=self._is_cascade and self.working_size is None,
            has_one_member_per_run=not self._is_cascade,
            averages_runs=self._votes(),
            partition_rows=self.partition_rows,
            has_fixed_folds=False,
            **for_large_table,
        )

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
    """Return a clone of the estimator's ``strategy``, with the parameters that it passes on."""
    strategy = clone(checked_strategy(estimator.strategy))
    for name in _STRATEGY_PARAMETERS:
        value = getattr(estimator, name)
        if value is None:
            continue
        if name not in strategy.get_params():
            raise ValueError(f"{name} is set, but {type(strategy).__name__} has no such parameter.")
        strategy.set_params(**{name: value})
    return strategy
