"""One model, evolved on the subsets that a strategy chooses."""

from collections.abc import Sequence
from typing import Any

from .._evolution.linear_gp import LinearGP
from ..subsets import SubsetStrategy
from .docstrings import with_shared_docstring
from .incremental import IncrementalClassifier
from .paper import configured_strategy


@with_shared_docstring
class DSSGPClassifier(IncrementalClassifier):
    """A logistic regression plus short terms that evolve with dynamic subset selection.

    Programs compete on small, changing subsets of hard rows, which by default are those of RSS-DSS
    (Curry, Lichodzijewski and Heywood, 2007). With more than two classes, the classes share the
    terms. :meth:`as_published` gives the original paper's model, which is one whole program.

    Parameters
    ----------
    {strategy}
    {search}
    {constraints}
    n_runs : int, default=3
        Independent searches, which are joined as ``combine`` says.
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
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skdssgp import DSSGPClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> DSSGPClassifier(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        *,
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
        n_runs: int = 3,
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
