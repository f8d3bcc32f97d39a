"""The settings of a fit under the log loss."""

from dataclasses import dataclass

from .._evolution.evolver import EvolutionParams
from .._glm.penalty import Limit
from .._losses.base import Loss
from .._model.constraints import Constraints
from ..subsets import SubsetStrategy

# The most rows in a Hessian. Those in doubt have most of it.
HESSIAN_ROWS = 8192
# The most instructions in a model, and in a cascade.
_MAX_SIZE, _MAX_CASCADE_SIZE = 300, 1000


@dataclass(frozen=True)
class SumParams:
    """The settings of a fit under the log loss.

    With ``vote``, each run grows its own layers. Without, the runs compete for each layer. A run
    ends after ``patience`` rounds without progress.
    """

    loss: Loss
    evolution: EvolutionParams
    strategy: SubsetStrategy
    is_cascade: bool
    n_layers: int
    n_runs: int
    vote: bool
    partition_rows: bool
    patience: int
    constraints: Constraints

    @property
    def is_averaged(self) -> bool:
        """Whether the model is the mean of several sums."""
        return self.is_cascade or (self.vote and self.n_runs > 1)

    @property
    def max_size(self) -> int:
        """The most instructions in the model."""
        return _MAX_CASCADE_SIZE if self.is_cascade else _MAX_SIZE

    @property
    def max_terms(self) -> int:
        """The most terms in the model."""
        return min(self.constraints.max_terms or self.max_size, self.max_size)

    @property
    def limit(self) -> Limit:
        """The limit on a sum while it grows. A low one on the terms leaves room to choose from."""
        by_count = 4 * self.max_terms < self.max_size
        return Limit(2 * self.max_terms if by_count else self.max_size, by_count)
