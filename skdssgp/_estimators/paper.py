"""What the paper's three classifiers share."""

from abc import abstractmethod
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import clone

from .._dss.cascade import Plan, assemble, grow_chains
from .._evolution.evolver import Search
from .._evolution.primitives import opcodes
from .._model.operators import WITH_CONSTANT, Op
from .._parallel.progress import Progress
from .._utils.validation import check_flag, check_option
from ..subsets import HierarchicalDSS, SubsetStrategy
from .base import BaseGPClassifier, Learnt, Task

ARITHMETIC = ("add", "sub", "mul", "div")
_FLAT_PARAMETERS = "subset_size", "block_size", "difficulty_weight", "max_blocks", "max_subsets"


class PaperClassifier(BaseGPClassifier):
    function_set: Any
    fitness: str
    combine: str
    partition_rows: bool
    calibrate: bool
    scale: bool

    @abstractmethod
    def _strategy(self) -> SubsetStrategy:
        """The strategy that each run gets a clone of."""

    def _depth(self) -> int:
        return 1

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("fitness", self.fitness, ("sse", "wmw", "error"))
        check_option("combine", self.combine, ("best", "vote"))
        for name in "partition_rows", "calibrate", "scale":
            check_flag(name, getattr(self, name))
        if self.partition_rows and self.combine != "vote":
            raise ValueError("partition_rows=True needs combine='vote'.")
        self._plan()

    def _plan(self) -> Plan:
        ops = opcodes(self.function_set)
        has_constants = bool(set(ops) & WITH_CONSTANT - {Op.LOAD})
        search = Search(ops, self.fitness, self.population_size, p_nudge=0.5 * has_constants)
        vote = self.combine == "vote"
        return Plan(
            search,
            self._strategy(),
            self._depth(),
            self.n_runs,
            vote,
            self.partition_rows,
            self.calibrate,
        )

    def _progress(self, n_heads: int) -> Progress:
        n_runs = n_heads * self.n_runs * self._depth()
        measure = "1 - AUC" if self.fitness == "wmw" else "error"
        return Progress(bool(self.verbose), type(self).__name__, n_runs, measure)

    def _learn(self, task: Task) -> Learnt:
        plan = self._plan()
        chains = grow_chains(task.pool, plan, task.heads, task.earlier, task.rng)
        by_head = [[chain for chain in chains if chain.head is head] for head in task.heads]
        return Learnt(
            [
                assemble(task.pool.data, plan, own, len(task.classes) > 2, task.rng)
                for own in by_head
            ],
            [chain.lineage() for chain in chains],
            [
                entry._replace(kept=entry.kept and entry.layer <= chain.end)
                for own in by_head
                for chain in own
                for entry in chain.entries
            ],
        )

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Evolve the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, memory map, sparse matrix, list of rows, or pandas or polars frame. Text and
            missing values are allowed.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows. A row of weight zero has no effect.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight)


def configured_strategy(estimator: Any) -> SubsetStrategy:
    """A clone of the estimator's ``strategy``, given those flat parameters that are set."""
    given = HierarchicalDSS() if estimator.strategy is None else estimator.strategy
    if not isinstance(given, SubsetStrategy):
        raise ValueError(
            f"strategy must be None or an instance of a SubsetStrategy; got {given!r}."
        )
    flat = {n: value for n in _FLAT_PARAMETERS if (value := getattr(estimator, n)) is not None}
    for name in sorted(flat.keys() - given.get_params().keys()):
        raise ValueError(f"{name} is set, but {type(given).__name__} has no such parameter.")
    return clone(given).set_params(**flat)
