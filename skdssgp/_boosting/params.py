"""The settings of a boosted fit."""

import math
from dataclasses import dataclass

from .._glm.penalty import Limit, Penalty
from .._losses.base import Loss
from .._model.constraints import UNCONSTRAINED, Constraints
from .._model.operators import Op
from .._utils.sampling import MEDIUM_SAMPLE

# The rows on which weights are fitted.
WORKING_SIZE = MEDIUM_SAMPLE
_HESSIAN_ROWS = WORKING_SIZE // 2
# Below this many instructions, it matters which terms a model has and not only how many.
SMALL_MODEL = 100
# The log-likelihood that a weight or an instruction must gain.
_PRICE = 0.1
# The informative rows that it takes to judge one term.
ROWS_PER_TERM = 10
# The most terms that join in any round, and in the first round of a classifier and of a regressor.
_MAX_ADDED, _FIRST_ADDED, _FIRST_ADDED_IN_REGRESSION = 56, 15, 20
# Pruning fits a larger model's predictions, with this share of the true targets mixed in. That
# undoes some of the bias from the ridge under which the model grew.
TRUTH_SHARE = 0.15


def pruning_penalty(dispersion: float) -> Penalty:
    """Return the penalty in pruning. It is light, as a model's predictions have no noise."""
    return Penalty(0.005 * dispersion, 0.03 * dispersion)


@dataclass(frozen=True)
class BoostingParams:
    """The settings of one fit. A ``population_size`` of zero turns evolution off.

    ``budget`` is the instructions that are left beside the ``n_given`` terms of the user's.
    """

    loss: Loss
    ops: tuple[Op, ...]
    population_size: int
    subset_size: int
    max_rounds: int
    budget: int
    n_runs: int
    constraints: Constraints = UNCONSTRAINED
    n_given: int = 0
    clip: bool = True

    @property
    def max_terms(self) -> int:
        """The most terms that the search may add to the user's."""
        limit = self.constraints.max_terms
        return self.budget if limit is None else limit - self.n_given

    @property
    def growth_limit(self) -> Limit:
        """The limit on each sum.

        Pruning a larger mean beats growing to a tight limit on instructions. A limit on terms is
        different, as only growth can lengthen the few that stay.
        """
        budget, n_terms = max(self.budget, SMALL_MODEL), 2 * self.max_terms
        by_count = self.constraints.max_terms is not None and 3 * n_terms <= budget
        return Limit(n_terms if by_count else budget, by_count)

    @property
    def hessian_rows(self) -> int | None:
        """The most rows in a Hessian. Under a bounded loss, those in doubt have most of it."""
        return _HESSIAN_ROWS if self.loss.is_bounded else None

    def penalty(self, unexplained: float, dispersion: float, n_informative: int) -> Penalty:
        """Return the penalty on a growing sum, given the noise left on its held-out rows."""
        price = _PRICE * self.loss.price_factor(unexplained)
        # A full ridge would outweigh all the evidence of a class with a handful of rows.
        ridge = self.loss.ridge(unexplained) * min(max(n_informative, 1) / 40, 1)
        surcharge, most = self.loss.surcharge(unexplained), self.loss.max_ridge_cost
        return Penalty(price * dispersion, ridge * dispersion, surcharge, most * dispersion)

    def max_added(self, round_: int, n_informative: int) -> int:
        """Return how many terms may join in a round.

        Early rounds and small tables add few, so that early stopping has fine steps to choose from.
        """
        first = _FIRST_ADDED_IN_REGRESSION if self.loss.link.is_regression else _FIRST_ADDED
        most = min(first * round_, max(n_informative // ROWS_PER_TERM, 2))
        return min(most * math.isqrt(self.loss.n_outputs), _MAX_ADDED)
