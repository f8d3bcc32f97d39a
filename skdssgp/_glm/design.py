"""The design matrix: the standardised outputs of a model's terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.stepwise import standardise
from .._utils.typing import Floats, Floats32, Indices, Mask
from .penalty import TermTraits
from .rows import Rows


class Candidates(NamedTuple):
    """Some terms, their outputs by term and row, and their traits. A term may be any object."""

    terms: Sequence[Any]
    outputs: Floats32
    traits: Sequence[TermTraits]

    def take(self, places: Any) -> "Candidates":
        """Return those at some places."""
        terms, traits = [self.terms[k] for k in places], [self.traits[k] for k in places]
        return Candidates(terms, self.outputs[places], traits)


class Design(NamedTuple):
    """The intercept and then the ``terms``, each centred and scaled so that one ridge suits all.

    The matrix is the first rows of ``buffer``, which the designs made from this one share. For each
    of those rows, ``traits`` has a column of `TermTraits`, and ``moments`` a mean and a scale.
    """

    terms: Sequence[Any]
    traits: Floats
    moments: Floats
    buffer: Floats32
    shares: Floats32

    @classmethod
    def of_intercept(cls, rows: Rows) -> Self:
        # Each row gets some share, or a term that marks only rows of next to no weight would be
        # scaled up until it escaped its ridge.
        shares = rows.weights / np.float32(rows.total_weight) + np.float32(0.1 / len(rows))
        traits, moments = np.array([TermTraits(0, 0.0)]).T, np.array([[0.0], [1.0]])
        return cls([], traits, moments, np.ones((1, len(rows)), np.float32), shares / shares.sum())

    @property
    def matrix(self) -> Floats32:
        return self.buffer[: 1 + len(self.terms)]

    def extended(self, candidates: Candidates) -> Self:
        """Return the design with more terms. One that is constant or overflows becomes zero."""
        if not candidates.terms:
            return self
        first, buffer = 1 + len(self.terms), self.buffer
        if (end := first + len(candidates.terms)) > len(buffer):
            buffer = np.empty((end + end // 2, buffer.shape[1]), np.float32)
            buffer[:first] = self.matrix
        traits = np.hstack([self.traits, np.transpose(candidates.traits)])
        moments = np.hstack([self.moments, np.empty((2, end - first))])
        standardise(candidates.outputs, self.shares, buffer[first:end], *moments[:, first:])
        return type(self)([*self.terms, *candidates.terms], traits, moments, buffer, self.shares)

    def restricted(self, kept: Mask) -> tuple[Self, Indices]:
        """Return the design of the ``kept`` rows, and their old places.

        To copy little, the last of them are swapped into the gaps. That spoils this design until
        the same call is made again, which swaps them back.
        """
        places = np.arange(np.count_nonzero(kept))
        gaps = np.flatnonzero(~kept[places])
        places[gaps] = last = len(places) + np.flatnonzero(kept[len(places) :])
        self.buffer[gaps], self.buffer[last] = self.buffer[last], self.buffer[gaps]
        terms = [self.terms[k - 1] for k in places[1:].tolist()]
        traits, moments = self.traits.take(places, axis=1), self.moments.take(places, axis=1)
        return self._replace(terms=terms, traits=traits, moments=moments), places

    def standardised(self, weights: Floats) -> Floats:
        """Return the weights on the matrix that equal some on the terms' own outputs."""
        means, scales = self.moments
        result = weights * scales
        result[:, 0] += weights @ means
        return result

    def unstandardised(self, weights: Floats) -> Floats:
        """Return the weights on the terms' own outputs that equal some on the matrix."""
        means, scales = self.moments
        result = weights / scales
        result[:, 0] -= result @ means
        return result
