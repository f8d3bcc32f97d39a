"""The settings of a fit under the log loss."""

import math
from dataclasses import dataclass

from ..._evolution.evolver import EvolutionParams
from ..._glm.losses.base import Loss
from ..._glm.penalty import Limit
from ..._model.constraints import Constraints
from ...subsets import SubsetStrategy

# The most rows in a Hessian. Those in doubt have most of it.
HESSIAN_ROWS = 8192
# The most instructions in a model, and in a cascade.
_MAX_SIZE, _MAX_CASCADE_SIZE = 300, 1000


@dataclass(frozen=True)
class SumParams:
    """The settings of a fit under the log loss.

    With ``vote``, each run grows its own layers. Without, the runs compete for each layer. A run
    ends after ``patience`` rounds without progress. A cascade is there for accuracy, so it searches
    longer and may be larger.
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
    def n_populations(self) -> int:
        """The populations of a round. The time grows with only the root of the classes."""
        return round((6 if self.is_cascade else 3) * math.sqrt(self.loss.n_outputs))

    @property
    def pruning_price(self) -> float:
        """The log-likelihood that a weight or an instruction of a mean of sums must gain.

        The more classes there are, the fewer rows a term for one of them can gain on.
        """
        return (0.02 if self.is_cascade else 0.07) / math.sqrt(self.loss.n_outputs)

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
