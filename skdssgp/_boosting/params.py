"""The settings of boosting."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._evolution.evolver import EvolutionParams
from .._losses.base import Loss
from .._model.constraints import UNCONSTRAINED, Constraints
from .._model.model import Link
from .._model.operators import Op
from .._utils.typing import Floats

# The share of a regressor's loss that is only the rounding of float32.
EXACT = 1e-11
# The instructions of a straight line in a few columns, which pruning takes care to find.
PLAIN_SIZE = 3


class Limit(NamedTuple):
    """The most instructions that a sum may have, or ``by_count`` the most terms."""

    size: int
    by_count: bool


@dataclass(frozen=True)
class LengthPenalty:
    """How a term is penalised for its number of instructions.

    Longer programs are picked from far more candidates, so more of their gain is luck.
    """

    # A term must save ``min_gain * cost(length)`` in loss to be kept.
    min_gain: float
    # The ridge on the weight of a term of one instruction.
    ridge: float
    # The factor on the cost of any longer term.
    surcharge: float = 1.0

    def cost(self, length: Any) -> Any:
        """Return the divisor of a term's gain, when terms of different lengths are compared."""
        return (length + 1) * (1 + (self.surcharge - 1) * (length > 1))

    def ridges(self, lengths: Floats) -> Floats:
        """Return the ridge on each term's weight."""
        return self.ridge * lengths**1.5


@dataclass(frozen=True)
class CandidateParams:
    """How many candidates a round makes, and from what."""

    # Histograms take 16 parents at a time. The first step of the beam search has this many such
    # passes, and of its parents this share are terms that have had a factor removed.
    n_passes: int = 2
    shortened_share: float = 0.35
    # The variables that may start a new term, for each family of factors.
    n_new: int = 10
    # The share of the variables that a round searches, and the least number. As in a random forest,
    # this makes the sums differ more, and so their mean better.
    variable_share: float = 0.3
    min_variables: int = 8
    # While more than this share of the loss is left, the sums differ enough, and all are searched.
    noisy_share: float = 0.7
    # The instructions of a term.
    max_length: int = 6
    # What is offered to the stepwise search. Each candidate adds a row to the Hessian.
    n_offered: int = 48
    n_shortened_offered: int = 4


@dataclass(frozen=True)
class StoppingParams:
    """When a sum stops growing, and which round's sum is kept."""

    # A round is progress if it lowers the validation loss by this share of that loss, or of the
    # gain so far if that is less.
    tolerance: float = 0.002
    # A classifier's progress must also be this share of its baseline's loss, or a sum would go on
    # sharpening classes that it already separates.
    least_progress: float = 1e-4
    # A later sum is preferred while its loss exceeds the least by no more than these shares of
    # that loss and of the gain so far. Averaging gains more from sums that went a little too far
    # than from ones that stopped short.
    max_excess_of_loss: float = 0.02
    max_excess_of_gain: float = 0.1
    # A sum that stalls under a surcharge above this gets some rounds on trial without it. They
    # count only if they lower the validation loss by this share.
    trial_surcharge: float = 3.0
    trial_rounds: int = 2
    trial_gain: float = 0.03


@dataclass(frozen=True)
class PruningParams:
    """How the mean of the sums is cut down to the budget, and on to the smaller stages."""

    n_rows: int = 2**14
    # The mean's predictions have no noise, so fitting them needs next to no penalty.
    penalty: LengthPenalty = LengthPenalty(min_gain=0.01, ridge=0.02)
    # The share of the true targets in those that are fitted. A little recovers what the mean's
    # early stopping left; much would undo the averaging.
    target_share: float = 0.1
    # More than one instruction must win by this many standard errors. The sums were stopped on the
    # rows that judge them, which flatters the largest against a line or a constant.
    plain_errors: float = 2.0
    # A rise of this share of the loss, and of the gain, counts as none.
    negligible: float = 1e-3
    # Under a limit of this size or less, terms that were dropped may return in place of others.
    exchange_size: int = 100
    # The share of ``max_time`` that is kept for pruning.
    time_share: float = 0.15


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
    # Rows on which the weights are fitted.
    working_size: int = 2**14
    candidates: CandidateParams = CandidateParams()
    stopping: StoppingParams = StoppingParams()
    pruning: PruningParams = PruningParams()

    def pruning_penalty(self, unexplained: float) -> LengthPenalty:
        """Return the penalty of pruning. A regressor's shrinks with its noise, to spare laws."""
        own = self.pruning.penalty
        noise = max(unexplained, 1e-7) if self.loss.link.is_regression else 1
        return LengthPenalty(own.min_gain * noise, own.ridge * noise)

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
        budget, n_terms = max(self.budget, 100), 2 * self.max_terms
        by_count = self.constraints.max_terms is not None and 3 * n_terms <= budget
        return Limit(n_terms if by_count else budget, by_count)

    @property
    def patience(self) -> int:
        """Rounds without progress before a sum stops. Two classes are learnt in the fewest."""
        return 3 if self.loss.link is Link.LOGIT else 4

    def penalty(self, unexplained: float, dispersion: float, is_sampled: bool) -> LengthPenalty:
        """Return the penalty, given the noise that is left on the validation rows.

        A classifier's ridge falls with the ``unexplained`` share of the loss, since clean data
        needs less. If the working set ``is_sampled`` from a large table it starts lower, and falls
        less far, as large weights would spoil the other rows. A regressor's whole penalty is in
        units of its ``dispersion``. With two classes and much noise the ridge grows, and a term of
        several factors must gain far more, as most that seem to pay are luck and differ by seed.
        """
        if self.loss.link.is_regression:
            dispersion = max(dispersion, EXACT)
            return LengthPenalty(min_gain=0.1 * dispersion, ridge=20 * dispersion)
        n_outputs, noise = self.loss.n_outputs, max(unexplained, 0.2 if is_sampled else 0.02)
        ridge = 3 if n_outputs > 1 else 5 if is_sampled else 10
        # Regression and more classes lost by such caution.
        caution = unexplained**4 * (n_outputs == 1)
        # By chance alone, a term gains a little for each class.
        min_gain = 0.1 * math.sqrt(n_outputs)
        return LengthPenalty(min_gain, ridge * noise * (1 + 2 * caution), 1 + 60 * caution)

    def size_of_mean(self, size: int, n_sums: int) -> int:
        """Return the size that the mean may have, given that which single sums justify.

        It needs more terms than they do to hold what averaging has gained, unless they have few. A
        regressor's sums share the fewest terms.
        """
        factor = n_sums if self.loss.link.is_regression else (n_sums + 1) / 2
        return int(size * min(math.sqrt(size), factor)) if size > PLAIN_SIZE else size

    def given_length(self, n_rows: int) -> float:
        """Return the length that sets the ridge of the user's terms, given the effective rows.

        No search has flattered them, so the ridge is in full only at ten rows a term or fewer.
        """
        return min(max(10 * self.n_given / max(n_rows, 1), 0.02), 1) ** (2 / 3)

    def max_added(self, round_: int, n_rows: int) -> int:
        """Return how many terms may join in a round, given the rows outside the largest class.

        Early rounds and small tables add few, so that early stopping has fine steps to choose from.
        """
        return min(5 * round_, 30, max(n_rows // 20, 2)) * math.isqrt(self.loss.n_outputs)

    @property
    def evolution(self) -> EvolutionParams:
        """The evolver's settings: programs of at most four instructions, on one register."""
        return EvolutionParams(
            self.ops,
            "gain",
            self.population_size,
            n_registers=1,
            page_size=2,
            max_pages=2,
            p_crossover=0.5,
            p_mutation=1.0,
            p_swap=0.2,
            p_constant=0.02,
            p_register=0.1,
            p_perturb=0.4,
            length_penalty=0.1,
        )
