"""The settings of boosting. The defaults were chosen on validation rows."""

from dataclasses import dataclass
from typing import Any, ClassVar

from .._evolution.evolver import EvolutionParams
from .._losses.base import Loss
from .._model.operators import Op
from .._utils.typing import Floats


@dataclass(frozen=True)
class LengthPenalty:
    """How a term is penalised for its number of instructions.

    Longer programs are picked from far more candidates, so more of their gain is luck.
    """

    # A term must save ``min_gain * cost(length)`` in loss to be kept.
    min_gain: float
    # The ridge on the weight of a term of one instruction.
    ridge: float

    @staticmethod
    def cost(length: Any) -> Any:
        """Return the divisor of a term's gain, when terms of different lengths are compared."""
        return length**1.5 + 1

    def ridges(self, lengths: Floats) -> Floats:
        """Return the ridge on each term's weight. The floor keeps the Hessian invertible."""
        return self.ridge * lengths**2 + 1e-6

    # The evolver's kernel stands in for `cost` with ``1 + LINEAR_COST * length``.
    LINEAR_COST: ClassVar[float] = 0.3


@dataclass(frozen=True)
class CandidateParams:
    """How many candidates a round makes, and from what."""

    # Extension: the terms that are extended, and those that first have an instruction removed.
    n_parents: int = 20
    n_shortened: int = 12
    # The inputs that may start a new term, for each kind of instruction.
    n_new_inputs: int = 10
    # The children of one step of the beam search, and the best of them that are extended again.
    n_children: int = 60
    beam_width: int = 5
    max_length: int = 6
    # Evolution: rounds of six tournaments, and the most rows that they run on.
    n_evolution_rounds: int = 100
    n_evolution_rows: int = 2048
    # What is offered to the stepwise search. Each candidate adds a row to the Hessian.
    n_extended_offered: int = 48
    n_shortened_offered: int = 4
    n_evolved_offered: int = 8


@dataclass(frozen=True)
class StoppingParams:
    """When a sum stops growing, and which round's sum is kept."""

    # A round is progress if it lowers the validation loss by this share.
    tolerance: float = 0.001
    # Rounds without progress before stopping; long runs get a third of their length.
    patience: int = 3
    # A later sum is preferred while its loss exceeds the least by no more than these shares of
    # that loss and of the gain so far. Averaging gains more from sums that went a little too far
    # than from ones that stopped short.
    max_excess_of_loss: float = 0.01
    max_excess_of_gain: float = 0.1


@dataclass(frozen=True)
class PruningParams:
    """How the mean of the sums is cut down to the budget, and on to the smaller stages."""

    n_rows: int = 2**15
    # The mean's predictions have no noise, so fitting them needs next to no penalty.
    penalty: LengthPenalty = LengthPenalty(min_gain=0.01, ridge=0.0005)
    # The share of the instructions that each step keeps.
    step: float = 0.8
    # The most that a stage has of the next one's instructions, which bounds the number of stages.
    stage_ratio: float = 0.87
    # The share of ``max_time`` that is kept for pruning.
    time_share: float = 0.15


@dataclass(frozen=True)
class BoostingParams:
    """The settings of one fit. ``max_instructions`` is None for the default of each output."""

    loss: Loss
    ops: tuple[Op, ...]
    population_size: int
    subset_size: int
    max_rounds: int
    max_instructions: int | None
    n_runs: int
    # Rows on which the weights are fitted.
    working_size: int = 2**14
    # The ridge is for the start. It falls with the validation loss, since clean data needs less.
    penalty: LengthPenalty = LengthPenalty(min_gain=0.2, ridge=4.5)
    candidates: CandidateParams = CandidateParams()
    stopping: StoppingParams = StoppingParams()
    pruning: PruningParams = PruningParams()

    def budget(self, n_outputs: int = 1) -> int:
        """Return the most instructions that this many outputs may have together."""
        return self.max_instructions or 300 * n_outputs

    @staticmethod
    def max_added(round_: int, n_rare: int) -> int:
        """Return how many terms may join in a round, given the rows of the rarer stratum.

        Early rounds and small tables add few, so that early stopping has fine steps to choose from.
        """
        return min(3 * round_, 20, max(n_rare // 50, 2))

    @property
    def evolution(self) -> EvolutionParams:
        """The evolver's settings: programs of at most eight instructions, on two registers."""
        return EvolutionParams(
            self.ops,
            "gain",
            self.population_size,
            n_registers=2,
            page_size=2,
            max_pages=4,
            p_crossover=0.5,
            p_swap=0.2,
            p_constant=0.02,
            p_register=0.15,
            p_perturb=0.6,
            length_penalty=LengthPenalty.LINEAR_COST,
        )
