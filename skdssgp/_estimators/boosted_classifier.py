"""The boosted classifier."""

from collections.abc import Sequence
from typing import Any

from ..subsets import SubsetStrategy
from .additive_classifier import AdditiveClassifier
from .boosted import DEFAULT_FUNCTIONS, BoostedEstimator
from .docstrings import with_shared_docstring


@with_shared_docstring
class BoostedGPClassifier(AdditiveClassifier, BoostedEstimator):
    """A weighted sum of short terms: the package's most accurate classifier, and easy to read.

    Each round uses histograms to propose terms, adds the best of them, refits all weights, and
    drops the terms that no longer help. A run grows an ensemble of two to five such models, each
    stopped on its own validation rows, and prunes their average to the size that those rows
    justify. With more than two classes, the classes share the terms and each has its own weights.

    Parameters
    ----------
    max_instructions : int, default=None
        A hard limit on the :ref:`size <size>` of the model, counted in operations, of at most
        10,000. About ten named categories count as one. None allows the search 300 for two classes,
        and otherwise 300 for each class, up to 1,000. On a large table that grows to 1,000 if it
        helps, and :ref:`category effects <refinement>` may take the rest of the 10,000.
    {constraints}
    {boosting}
    {class_weight}
    {common}

    Attributes
    ----------
    {classes}
    {attributes}
    {terms}
    {front}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skdssgp import BoostedGPClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BoostedGPClassifier(random_state=0).fit(X, y)
    >>> model.pruned(10).n_instructions_ <= 10
    True
    """

    def __init__(
        self,
        *,
        max_instructions: int | None = None,
        max_terms: int | None = None,
        min_support: int = 1,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        terms: Sequence[str] | None = None,
        offset: str | None = None,
        max_rounds: int = 100,
        strategy: SubsetStrategy | None = None,
        subset_size: int = 4096,
        population_size: int = 64,
        function_set: Sequence[str] = DEFAULT_FUNCTIONS,
        n_runs: int = 1,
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
        self.max_instructions = max_instructions
        self.max_terms = max_terms
        self.min_support = min_support
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.terms = terms
        self.offset = offset
        self.max_rounds = max_rounds
        self.strategy = strategy
        self.subset_size = subset_size
        self.population_size = population_size
        self.function_set = function_set
        self.n_runs = n_runs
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

    def _default_budget(self, n_outputs: int) -> int:
        return min(300 * max(n_outputs, 1), 1000)
