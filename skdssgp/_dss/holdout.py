"""The rows that the runs of a fit do not train on."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .._data.weights import class_totals
from .._preprocessing.problem import Problem
from .._utils.sampling import rows_by_rank
from .._utils.typing import ClassIndices, Indices

_SHARE, _MAX_ROWS = 0.2, 2**17
# A class of fewer rows cannot spare any. It is whole in every part.
_MIN_CLASS_SIZE = 10


class Holdout(NamedTuple):
    """The rows that choose among models, those that calibrate, and those left out of training."""

    validation: Indices
    calibration: Indices
    excluded: Indices

    @classmethod
    def draw(
        cls, y: ClassIndices, validate: bool, calibrate: bool, rng: np.random.Generator
    ) -> Self:
        """Return the same share of each class for each part that is wanted; else none."""
        share, parts = min(_SHARE, _MAX_ROWS / len(y)), [[np.arange(0)] for _ in cls._fields]
        wanted = np.flatnonzero([validate, calibrate]).tolist()
        counts = class_totals(y, None, int(y.max()) + 1).astype(int).tolist() if wanted else []
        for c, count in enumerate(counts):
            if count < _MIN_CLASS_SIZE:
                for part in wanted:
                    parts[part].append(np.flatnonzero(y == c))
                continue
            ranks = rng.choice(count, len(wanted) * max(round(share * count), 2), replace=False)
            rows = rng.permutation(rows_by_rank(y, c, np.sort(ranks)))
            for part, own in zip([*wanted, 2], [*np.split(rows, len(wanted)), rows], strict=True):
                parts[part].append(own)
        return cls(*(np.sort(np.concatenate(own)) for own in parts))

    def training(self, problem: Problem) -> Problem:
        """Return the problem with no weight on held-out rows. A strategy still knows every row."""
        if not len(self.excluded):
            return problem
        weights = (
            np.ones(len(problem.y), np.float32)
            if problem.weights is None
            else problem.weights.copy()
        )
        weights[self.excluded] = 0
        return replace(problem, weights=weights)
