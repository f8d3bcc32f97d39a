"""The settings of the paper's trainer."""

from dataclasses import dataclass

from ...subsets import SubsetStrategy
from ..evolver import EvolutionParams
from .selection import Criterion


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
    def criterion(self) -> Criterion:
        return Criterion(
            auc=self.evolution.fitness == "wmw", best_threshold=self.calibrate and not self.vote
        )
