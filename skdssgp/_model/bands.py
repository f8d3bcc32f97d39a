"""How a model's scores were spread over its training rows."""

from typing import NamedTuple

import numpy as np

from .._utils.typing import Floats, Indices

# Many rows may score exactly an edge, and a pipeline's rounding must not move them past it.
_SLACK = 1e-9


class ScoreBands(NamedTuple):
    """The share of the training weight up to each of some ``edges``, and then past the last.

    With more than two classes, the index of the predicted one stands for the score.
    """

    edges: tuple[float, ...]
    shares: tuple[float, ...]

    def places(self, scores: Floats) -> Indices:
        """Return the band of each row, given its one score or its score for each class."""
        values = scores if scores.ndim == 1 else scores.argmax(axis=1)
        edges = np.array(self.edges)
        return np.searchsorted(edges + _SLACK * np.abs(edges).max(), values)
