"""Following a run's models on the validation rows: which is best, and when to stop."""

import numpy as np

from .._utils.typing import Floats32
from .logistic import Snapshot
from .rows import LoadedRows

# A run ends after this many rounds that have not lowered its loss by this share.
_PATIENCE, _MIN_PROGRESS = 3, 0.002


class EarlyStopping:
    """Keeps the ``best`` of the models that it is shown, and its mean ``loss``."""

    def __init__(self, rows: LoadedRows, first: Snapshot) -> None:
        self._rows, self.best, self._latest = rows, first, first
        self._losses = self._losses_of(first)
        self._mark, self._n_stalled = self.loss, 0

    @property
    def loss(self) -> float:
        return self._mean(self._losses)

    @property
    def has_stalled(self) -> bool:
        return self._n_stalled >= _PATIENCE

    def update(self, model: Snapshot) -> None:
        """Count a round, whose model becomes the best if it wins by a standard error."""
        self._n_stalled += 1
        if model is self._latest:
            return
        self._latest, losses = model, self._losses_of(model)
        gains = self._losses - losses
        if gains.sum() > np.linalg.norm(gains):
            self.best, self._losses = model, losses
        if (loss := self._mean(losses)) < self._mark * (1 - _MIN_PROGRESS):
            self._mark, self._n_stalled = loss, 0

    def _losses_of(self, model: Snapshot) -> Floats32:
        return self._rows.losses(self._rows.logits(model.genes))

    def _mean(self, losses: Floats32) -> float:
        return float(losses.sum() / self._rows.weights.sum())
