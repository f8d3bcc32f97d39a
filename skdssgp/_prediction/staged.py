"""The smaller models inside a boosted one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._data import Table
from .._model.model import Model
from .predictor import Floats, PackedScorer


@dataclass(frozen=True)
class Stage:
    """For each scorer, a bias and the weights of its first programs; and how that model does."""

    weights: tuple[tuple[float, ...], ...]
    log_loss: float = 0.0
    error: float = 0.0
    importances: tuple[float, ...] = ()

    def n_instructions(self, model: Model) -> int:
        pairs = zip(model.scorers, self.weights, strict=True)
        return sum(len(program) for s, own in pairs for program in s.programs[: len(own) - 1])

    def of(self, model: Model) -> Model:
        scorers = (
            replace(s, programs=s.programs[: len(own) - 1], weights=own[1:], bias=own[0]).pruned()
            for s, own in zip(model.scorers, self.weights, strict=True)
        )
        return replace(model, scorers=tuple(scorers))


class StagedPredictor:
    """Runs the programs once, for the scores of all stages."""

    def __init__(self, model: Model, stages: Sequence[Stage]) -> None:
        self._packed = [PackedScorer(scorer, len(scorer.programs)) for scorer in model.scorers]
        self._weights = [np.zeros((len(stages), 1 + len(s.programs))) for s in model.scorers]
        for row, stage in enumerate(stages):
            for matrix, own in zip(self._weights, stage.weights, strict=True):
                matrix[row, : len(own)] = own

    def outputs(self, table: Table) -> Iterator[Floats]:
        return (packed.outputs(table) for packed in self._packed)

    def scores(self, table: Table) -> Floats:
        """By stage, row and scorer."""
        pairs = zip(self._weights, self.outputs(table), strict=True)
        return np.stack([w[:, 1:] @ outputs + w[:, :1] for w, outputs in pairs], axis=2)
