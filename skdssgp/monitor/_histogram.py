"""Sums over the rows of each score, which is all that a measure of ranking needs."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._utils.typing import Floats, Indices
from ._scan import Scan


def max_bins(scan: Scan) -> float:
    """Return the most bins of a histogram. Those of a lazy table must not grow with its rows."""
    if not scan.is_lazy:
        return math.inf
    return 2**13 if scan.has_segments else 2**16


def _sortable(values: Floats) -> NDArray[np.uint64]:
    """Return integers that are in the order of some floats, and share their leading digits."""
    bits = (values + 0.0).view(np.int64)
    return (bits ^ (bits >> 63 | np.iinfo(np.int64).min)).view(np.uint64)


class Histogram(NamedTuple):
    """Bins of scores from the lowest up, with their ``lows``, ``highs`` and ``sums`` by figure.

    Each distinct score has a bin, unless there would be more than the ``limit``. Then scores share
    one if their ``keys`` differ only in the last ``n_dropped`` bits, of which there are as few as
    will do. So the bins depend neither on the batches nor on their order.
    """

    keys: NDArray[np.uint64]
    lows: Floats
    highs: Floats
    sums: Floats
    n_dropped: int
    limit: float

    @classmethod
    def of(cls, scores: Floats, figures: Floats, *, are_probabilities: bool, limit: float) -> Self:
        """Return the histogram of ``figures``, of shape (n_figures, n_rows), by their scores."""
        # The odds have as many digits to spare near 1 as near 0.
        with np.errstate(divide="ignore"):
            keys = _sortable(scores / (1 - scores) if are_probabilities else scores)
        by_row = cls(keys, lows=scores, highs=scores, sums=figures, n_dropped=0, limit=limit)
        return by_row._merged(keys.argsort())

    def plus(self, other: Self) -> Self:
        """Return the histogram of the rows of both."""
        both = self._replace(
            keys=np.append(self.keys, other.keys),
            lows=np.append(self.lows, other.lows),
            highs=np.append(self.highs, other.highs),
            sums=np.hstack([self.sums, other.sums]),
            n_dropped=max(self.n_dropped, other.n_dropped),
        )
        # A stable sort is quick on keys that are two sorted runs.
        return both._merged(both.keys.argsort(kind="stable"))

    def _merged(self, order: Indices) -> Self:
        """Return the histogram whose bins are these in some ``order``, with neighbours joined."""
        keys = self.keys[order]
        n_dropped = self.n_dropped
        differences = keys[1:] ^ keys[:-1]
        if len(differences) >= self.limit:
            largest_ignored = np.partition(differences, -int(self.limit))[-int(self.limit)]
            n_dropped = max(n_dropped, int(largest_ignored).bit_length())
        starts = np.append(0, 1 + np.flatnonzero(differences >> np.uint64(n_dropped)))
        return self._replace(
            keys=keys[starts],
            lows=np.minimum.reduceat(self.lows[order], starts),
            highs=np.maximum.reduceat(self.highs[order], starts),
            sums=np.add.reduceat(self.sums.take(order, axis=1), starts, axis=1),
            n_dropped=n_dropped,
        )

    def places(self, scores: Floats) -> Indices:
        """Return the bin of each of the scores that it was made of."""
        order = scores.argsort()
        places = np.empty(len(scores), np.intp)
        # A search for sorted values stays in the cache.
        places[order] = self.lows[1:].searchsorted(scores[order], "right")
        return places
