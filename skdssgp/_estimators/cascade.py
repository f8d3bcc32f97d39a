"""Layers of programs, each of which can read those before it."""

from collections.abc import Sequence
from typing import Any

from .._evolution.linear_gp import LinearGP
from .._utils.validation import check_integer
from ..subsets import SubsetStrategy
from .docstrings import with_shared_docstring
from .paper import PaperClassifier, configured_strategy


@with_shared_docstring
class CascadeGPClassifier(PaperClassifier):
    """A cascade of layers, each evolved with dynamic subset selection.

    By default each layer adds terms to a logistic regression, and may build them from the terms of
    the layers before it. The fit grows an ensemble of two to five such models, each until a layer
    does not help on its own validation rows, and prunes their average. :meth:`as_published` gives
    the cascade of Curry, Lichodzijewski and Heywood (2007). There each layer is a whole program
    that may read the outputs of the earlier ones, and the model ends at its best layer.

    Parameters
    ----------
    n_layers : int, default=16
        The most layers to evolve. With ``warm_start``, raising it adds layers. If it is not raised
        and the fitness is not the log loss, the last layer evolves further.
    {strategy}
    {search}
    {constraints}
    n_runs : int, default=1
        Independent cascades. If the fitness is not the log loss and ``combine`` is not "vote", this
        is the number of attempts at each layer, of which the best is kept.
    {combining}
    {class_weight}
    {common}

    Attributes
    ----------
    {classes}
    {attributes}
    {terms}
    {front}
    {evolved}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdssgp import CascadeGPClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> CascadeGPClassifier(n_layers=4, random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    _is_cascade = True

    def __init__(
        self,
        *,
        n_layers: int = 16,
        strategy: SubsetStrategy | None = None,
        subset_size: int | None = None,
        block_size: int | None = None,
        difficulty_weight: float | None = None,
        max_blocks: int | None = None,
        max_subsets: int | None = None,
        evolver: LinearGP | None = None,
        population_size: int = 125,
        function_set: Sequence[str] | None = None,
        fitness: str = "auto",
        published_search: bool = False,
        n_iter_no_change: int | None = None,
        working_size: int | None = None,
        max_instructions: int | None = None,
        max_terms: int | None = None,
        min_support: int = 1,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        terms: Sequence[str] | None = None,
        offset: str | None = None,
        n_runs: int = 1,
        scoring: Any = None,
        combine: str = "auto",
        partition_rows: bool = False,
        calibrate: bool = True,
        scale: bool = True,
        pos_label: Any = None,
        class_weight: Any = None,
        frequency_weights: bool | str = "auto",
        categorical_features: Any = None,
        clip: bool = True,
        max_samples: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_layers = n_layers
        self.strategy = strategy
        self.subset_size = subset_size
        self.block_size = block_size
        self.difficulty_weight = difficulty_weight
        self.max_blocks = max_blocks
        self.max_subsets = max_subsets
        self.evolver = evolver
        self.population_size = population_size
        self.function_set = function_set
        self.fitness = fitness
        self.published_search = published_search
        self.n_iter_no_change = n_iter_no_change
        self.working_size = working_size
        self.max_instructions = max_instructions
        self.max_terms = max_terms
        self.min_support = min_support
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.terms = terms
        self.offset = offset
        self.n_runs = n_runs
        self.scoring = scoring
        self.combine = combine
        self.partition_rows = partition_rows
        self.calibrate = calibrate
        self.scale = scale
        self.pos_label = pos_label
        self.class_weight = class_weight
        self.frequency_weights = frequency_weights
        self.categorical_features = categorical_features
        self.clip = clip
        self.max_samples = max_samples
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _strategy(self) -> SubsetStrategy:
        return configured_strategy(self)

    def _n_layers(self) -> int:
        check_integer("n_layers", self.n_layers, 1, 1000)
        return self.n_layers
