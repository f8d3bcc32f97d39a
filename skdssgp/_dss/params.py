"""The settings of the paper's trainer."""

from dataclasses import dataclass

from .._evolution.evolver import EvolutionParams
from .._model.operators import WITH_CONSTANT, Op
from ..subsets import SubsetStrategy
from .selection import Criterion


def evolution_params(ops: tuple[Op, ...], fitness: str, size: int) -> EvolutionParams:
    """Return the paper's settings; under the log loss, those for terms of four instructions."""
    if fitness == "log_loss":
        return EvolutionParams.for_terms(ops, fitness, size)
    has_constants = bool(set(ops) & WITH_CONSTANT - {Op.LOAD})
    return EvolutionParams(ops, fitness, size, p_perturb=0.5 * has_constants)


@dataclass(frozen=True)
class CascadeParams:
    """The settings of the paper's trainer.

    With ``vote``, each run grows its own chain of layers. Without, the runs compete for each layer.
    """

    evolution: EvolutionParams
    strategy: SubsetStrategy
    n_layers: int
    n_runs: int
    vote: bool
    partition_rows: bool
    calibrate: bool

    @property
    def is_logit(self) -> bool:
        """Whether the fitness is the log loss, under which the layers add up to a logit."""
        return self.evolution.fitness == "log_loss"

    @property
    def criterion(self) -> Criterion:
        return Criterion(
            self.evolution.fitness == "wmw", best_threshold=self.calibrate and not self.vote
        )
