"""The settings of the trainer of weighted sums, and its penalties."""

import math
from dataclasses import dataclass

from .._glm.losses.base import Loss
from .._glm.penalty import Limit, Penalty
from .._glm.stopping import SOLVED
from .._model.constraints import UNCONSTRAINED, Constraints
from .._model.operators import Op
from .._utils.sampling import MEDIUM_SAMPLE
from ..subsets import SubsetStrategy

# The rows of the first working set, on which the solver chooses terms and fits their weights.
WORKING_SIZE = MEDIUM_SAMPLE
# The Hessian only steers Newton's steps, so a part of the working set will do for it.
_HESSIAN_ROWS = WORKING_SIZE // 2
# A round takes time in proportion to the terms, so the budget grows no further than this.
_MAX_GROWN_BUDGET = 1000
# Below this many instructions, it matters which terms a model has and not only how many.
SMALL_MODEL = 100
# The log-likelihood that a weight or an instruction must gain.
PRICE = 0.1
# A ridge that suits many small effects would crush a large one, as of a flag that decides the
# class. So it may cost one term at most this log-likelihood, which gives the prior heavy tails.
MAX_RIDGE_COST = 5
# Pruning fits a model's predictions, which have no noise, so its ridge is far lighter.
_PRUNING_RIDGE = 0.03
_MAX_PRUNING_RIDGE_COST = 0.3
# With fewer informative rows the ridge is scaled down, or it would outweigh all their evidence.
_FULL_RIDGE_ROWS = 40
# This share of the ridge shrinks nothing, but lets terms that repeat each other share a weight.
FAINT_SHARE = 1e-5
# The candidates of a round, each of which adds a row to the Hessian.
N_OFFERED = 72
# The standard errors by which a later round may be worse, and still be kept for averaging.
_MARGIN = 0.2
# The informative rows that it takes to judge one term.
ROWS_PER_TERM = 10
# The most terms that may join in the first round, which each later round raises by as many again.
_FIRST_ADDED = 15
_FIRST_ADDED_IN_REGRESSION = 20
# The most that may join in any round.
_MAX_ADDED = 56


@dataclass(frozen=True, kw_only=True)
class TrainerParams:
    """The settings of one fit. The defaults are those of the boosted estimators.

    ``budget`` is the number of instructions that the search may add to the user's ``n_given``
    terms. A large table has more evidence, so there the budget may grow, up to the ``size_limit``.
    """

    loss: Loss
    ops: tuple[Op, ...]
    budget: int
    size_limit: int
    constraints: Constraints = UNCONSTRAINED
    n_given: int = 0
    clip: bool = True
    # A member has at most this many rounds, and stalls after ``patience`` without progress.
    max_rounds: int
    patience: int
    # Whether a member grows from the linear model. Otherwise it is only compared with that.
    starts_linear: bool = False
    # How much of the loss's surcharge an interaction pays.
    surcharge_share: float = 1.0
    # The price of a weight or an instruction in pruning.
    pruning_price: float = 0.005
    # Who draws the working set, its first size, and whether that may double.
    strategy: SubsetStrategy | None = None
    working_size: int = WORKING_SIZE
    may_enlarge: bool = True
    # A run grows one member, or as many as the table needs. The runs are averaged, or the best is
    # kept. With ``partition_rows``, each run has its own share of the table.
    n_runs: int = 1
    has_one_member_per_run: bool = False
    averages_runs: bool = True
    partition_rows: bool = False
    # Whether a run holds out the same rows for any seed. Where the search is all but deterministic,
    # those rows would be most of what tells one seed's model from another's.
    has_fixed_folds: bool = True

    @property
    def margin(self) -> float:
        """The margin of `EarlyStopping`. A member that will not be averaged must win by it."""
        is_alone = self.has_one_member_per_run and (self.n_runs == 1 or not self.averages_runs)
        return -_MARGIN if is_alone else _MARGIN

    @property
    def max_terms(self) -> int:
        """The most terms that the search may add to the user's."""
        limit = self.constraints.max_terms
        return self.size_limit if limit is None else limit - self.n_given

    def grown_budget(self, growth: int) -> int:
        """Return the budget once the search has multiplied its size by ``growth``."""
        return min(self.budget * growth, max(self.budget, _MAX_GROWN_BUDGET), self.size_limit)

    def growth_limit(self, growth: int = 1) -> Limit:
        """Return the limit on the size of each member.

        Pruning a larger mean beats growing to a tight limit on instructions. A limit on terms is
        different, as only growth can lengthen the few that stay.
        """
        budget = max(self.grown_budget(growth), SMALL_MODEL)
        n_terms = 2 * self.max_terms
        # A term has about three instructions.
        if self.constraints.max_terms is not None and 3 * n_terms <= budget:
            return Limit(n_terms, by_count=True)
        return Limit(budget)

    def is_solved(self, unexplained: float) -> bool:
        """Return whether a classifier has so few hard rows left that a working set holds them."""
        return self.loss.is_bounded and unexplained < SOLVED

    def hessian_rows(self, n_rows: int) -> int:
        """Return the most rows in the Hessian of a working set."""
        return max(_HESSIAN_ROWS, n_rows // 8)

    def penalty(self, unexplained: float, dispersion: float, n_informative: int) -> Penalty:
        """Return the penalty on a growing member, given the noise on its validation rows."""
        price = PRICE * self.loss.price_factor(unexplained)
        ridge = self.loss.ridge(unexplained) * min(max(n_informative, 1) / _FULL_RIDGE_ROWS, 1)
        return Penalty(
            price=price * dispersion,
            ridge=ridge * dispersion,
            surcharge=1 + self.surcharge_share * (self.loss.surcharge(unexplained) - 1),
            max_ridge_cost=self.loss.max_ridge_cost * dispersion,
        )

    def pruning_penalty(self, dispersion: float) -> Penalty:
        """Return the penalty in pruning."""
        return Penalty(
            price=self.pruning_price * dispersion,
            ridge=_PRUNING_RIDGE * dispersion,
            max_ridge_cost=_MAX_PRUNING_RIDGE_COST * dispersion,
        )

    def max_added(self, round_: int, n_informative: int) -> int:
        """Return how many terms may join in a round.

        Early rounds and small tables add few, so that early stopping has fine steps to choose from.
        """
        first = _FIRST_ADDED_IN_REGRESSION if self.loss.link.is_regression else _FIRST_ADDED
        most = min(first * round_, max(n_informative // ROWS_PER_TERM, 2))
        return min(most * math.isqrt(self.loss.n_outputs), _MAX_ADDED)
