"""Computing a model's terms, and the scores of every stage on its pruning path."""

from collections.abc import Sequence

import numpy as np

from ..._data import Table
from ..._model.model import DecisionFunction, Model
from ..._utils.typing import Floats
from .predictor import PackedFunction


def term_values(model: Model, table: Table) -> Floats:
    """Return the output of each of the model's programs, by program and row."""
    outputs = [
        PackedFunction(function, len(function.programs)).outputs(table)
        for function in model.distinct_functions
    ]
    return np.vstack(outputs)


class StagedPredictor:
    """Runs the shared programs of a model once, and applies every stage's weights."""

    def __init__(self, function: DecisionFunction, stages: Sequence[Floats]) -> None:
        weights = np.zeros((len(stages), len(stages[0]), 1 + len(function.programs)))
        for matrix, stage in zip(weights, stages, strict=True):
            matrix[:, : stage.shape[1]] = stage
        self._shape = weights.shape[:2]
        self._packed = PackedFunction(function, weights=weights.reshape(-1, weights.shape[2]))
        self.cost = self._packed.cost + weights.size // 8

    def scores(self, table: Table) -> Floats:
        """Return the scores by stage, output and row."""
        return self._packed.scores(table).reshape(*self._shape, -1)
