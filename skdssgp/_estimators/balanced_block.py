"""One model, evolved on blocks in which the rare class has a fixed share."""

from collections.abc import Sequence
from typing import Any

from .._evolution.linear_gp import LinearGP
from ..subsets import BalancedBlockDSS, SubsetStrategy
from .docstrings import with_shared_docstring
from .incremental import IncrementalClassifier


@with_shared_docstring
class BalancedBlockGPClassifier(IncrementalClassifier):
    """A logistic regression plus terms that evolve on class-balanced blocks of rows.

    The rows are chosen by Balanced Block DSS (Curry, Lichodzijewski and Heywood, 2007). The model
    has the same form as that of :class:`DSSGPClassifier`, and :meth:`as_published` gives the
    original paper's. The probabilities are corrected for the balancing. To favour the rare class in
    the predictions too, set ``class_weight="balanced"``.

    Parameters
    ----------
    subset_size : int, default=None
        Rows in a subset, on which programs are compared. None means 1/32 of the working set, from
        128 to 2,048 rows, under the log loss, and 50 under the other fitnesses.
    block_size : int, default=None
        Rows in a block, from which subsets are drawn, if the table has that many. None means 16,384
        under the log loss, and 1,000 under the other fitnesses.
    minority_fraction : float, default=0.375
        The share of a block, and of the working set, that goes to the rarer class.
    difficulty_weight : float, default=0.7
        How far rows are chosen for being hard, and not for having long gone unseen, from 0 to 1.
    max_blocks : int, default=1000
        The most blocks in a run.
    max_subsets : int, default=100
        The most subsets drawn from one block.
    tol : float, default=None
        A run stops when the errors of both classes have settled to within this. Zero turns that
        off. None means zero under the log loss, which stops on validation rows, and otherwise
        0.0025.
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
    >>> from sklearn.datasets import make_classification
    >>> from skdssgp import BalancedBlockGPClassifier
    >>> X, y = make_classification(5000, weights=[0.97], random_state=0)
    >>> model = BalancedBlockGPClassifier(class_weight="balanced", random_state=0).fit(X, y)
    >>> bool(model.runs_["degenerate"].any())
    False
    """

    def __init__(
        self,
        *,
        subset_size: int | None = None,
        block_size: int | None = None,
        minority_fraction: float = 0.375,
        difficulty_weight: float = 0.7,
        max_blocks: int = 1000,
        max_subsets: int = 100,
        tol: float | None = None,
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
        self.subset_size = subset_size
        self.block_size = block_size
        self.minority_fraction = minority_fraction
        self.difficulty_weight = difficulty_weight
        self.max_blocks = max_blocks
        self.max_subsets = max_subsets
        self.tol = tol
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

    def _log_loss_parameters(self) -> tuple[str, ...]:
        # The paper's rule for stopping has its own use for ``n_iter_no_change``.
        return tuple(name for name in super()._log_loss_parameters() if name != "n_iter_no_change")

    def _strategy(self) -> SubsetStrategy:
        strategy = BalancedBlockDSS(
            subset_size=self.subset_size,
            block_size=self.block_size,
            minority_fraction=self.minority_fraction,
            difficulty_weight=self.difficulty_weight,
            max_blocks=self.max_blocks,
            max_subsets=self.max_subsets,
        )
        if self._has_log_loss():
            # A block's errors then change only between rounds, and would seem to have settled.
            strategy.tol = 0.0
        elif self.n_iter_no_change is not None:
            strategy.n_iter_no_change = self.n_iter_no_change
        if self.tol is not None:
            strategy.tol = self.tol
        return strategy
