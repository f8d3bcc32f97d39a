"""Computing the scores of all the stages of a boosted model."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._data import Table
from .._model.model import Model
from .._utils.typing import Floats
from .predictor import PackedFunction


class StagedPredictor:
    """Runs each program once, and applies every stage's intercepts and weights."""

    def __init__(self, model: Model, stages: Sequence[Sequence[Sequence[float]]]) -> None:
        self._packed = [
            PackedFunction(function, len(function.programs)) for function in model.functions
        ]
        self._weights = [np.zeros((len(stages), 1 + len(s.programs))) for s in model.functions]
        for row, stage in enumerate(stages):
            for matrix, own in zip(self._weights, stage, strict=True):
                matrix[row, : len(own)] = own

    def outputs(self, table: Table) -> Iterator[Floats]:
        """Yield each decision function's program outputs, by program and row."""
        return (packed.outputs(table) for packed in self._packed)

    def scores(self, table: Table) -> Floats:
        """Return the scores by stage, row and decision function."""
        pairs = zip(self._weights, self.outputs(table), strict=True)
        return np.stack([w[:, 1:] @ outputs + w[:, :1] for w, outputs in pairs], axis=2)
