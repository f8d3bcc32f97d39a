"""The front: nested sums with their held-out losses, and where the data say that it should end.

No row is new to the mean of the sums. So each sum is pruned too, without the rows that it held out,
and a stage of the mean is given the loss that the sums of its size have on those rows.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._model.program import Program
from .._utils.typing import Floats, Floats32
from .params import PruningParams
from .working_set import WorkingSet

# The sizes to which sums are pruned, each about a quarter more than the last.
SIZES = sorted({0, *(round(1.25**power) for power in range(70))})


class Curve(NamedTuple):
    """Sums of growing ``sizes`` on held-out rows: their ``losses`` on each row, and errors."""

    sizes: Sequence[int]
    losses: Floats32
    errors: Floats
    weights: Floats

    @classmethod
    def measure(cls, sizes: Sequence[int], scores: Iterable[Floats32], rows: WorkingSet) -> "Curve":
        """Return the curve of sums with these scores on the rows."""
        loss, weights = rows.loss, rows.weights / rows.weights.sum(dtype=float)
        finite = [np.nan_to_num(own).clip(-1e15, 1e15) for own in scores]
        losses = np.array([loss(rows.y, loss.clip(own)) for own in finite])
        errors = np.array([loss.error(rows.y, own, weights) for own in finite])
        return cls(sizes, losses, errors, weights)

    @classmethod
    def pooled(cls, curves: Sequence["Curve"], sizes: Sequence[int]) -> "Curve":
        """Return the curve at these sizes, over the rows of all the folds."""
        limits = [SIZES[bisect_left(SIZES, size)] for size in sizes]
        pairs = [(own, np.searchsorted(own.sizes, limits, "right") - 1) for own in curves]
        return cls(
            sizes,
            np.hstack([own.losses[stages] for own, stages in pairs]),
            np.mean([own.errors[stages] for own, stages in pairs], axis=0),
            np.concatenate([own.weights for own in curves]) / len(curves),
        )

    def justified_size(self, params: PruningParams) -> int:
        """Return the least size whose loss exceeds the largest's by at most a standard error."""
        rises = self.losses - self.losses[-1]
        means = rises @ self.weights
        errors = np.sqrt(np.square(rises - means[:, None]) @ np.square(self.weights))
        negligible = params.negligible * abs(min(self.losses[-1] @ self.weights, means[0]))
        size = self.sizes[int((means <= np.maximum(errors, negligible)).argmax())]
        is_plain = (np.array(self.sizes) <= 1) & (means <= params.plain_errors * errors)
        return min(size, 1) if is_plain.any() else size


class Front(NamedTuple):
    """Some programs, and for each stage the weights of the first few, its loss and its error."""

    programs: tuple[Program, ...]
    weights: Sequence[Floats]
    losses: Sequence[float]
    errors: Sequence[float]


def smaller_size(size: int, n_steps: int = 1) -> int:
    """Return the one of `SIZES` that is some steps below a size."""
    return SIZES[max(bisect_left(SIZES, size) - n_steps, 0)]
