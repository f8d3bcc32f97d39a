"""The design matrix: the standardised outputs of a model's terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.design import standardise, swap_rows
from .._utils.typing import Floats, Floats32, Indices
from .penalty import TermTraits
from .rows import Rows

# The rows of `Design.table`. The first three are `TermTraits`.
SIZES, RIDGE_FACTORS, SIGNS, MEANS, SCALES = range(5)


class Candidates(NamedTuple):
    """Some terms, their outputs by term and row, and their traits. A term may be any object."""

    terms: Sequence[Any]
    outputs: Floats32
    traits: Sequence[TermTraits] | Floats

    def take(self, places: Any) -> "Candidates":
        """Return those at some places."""
        traits = np.reshape(self.traits, (-1, len(TermTraits._fields)))[places]
        return Candidates([self.terms[k] for k in places], self.outputs[places], traits)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the terms of several, one after another."""
        traits = [np.reshape(part.traits, (-1, len(TermTraits._fields))) for part in parts]
        terms = [term for part in parts for term in part.terms]
        return cls(terms, np.vstack([part.outputs for part in parts]), np.vstack(traits))


class Design(NamedTuple):
    """The intercept and then the ``terms``, each centred and scaled so that one ridge suits all.

    The matrix is the first rows of ``buffer``, which the designs made from this one share. For each
    of those rows, ``table`` has a column: the term's traits, its mean and its scale.
    """

    terms: Sequence[Any]
    table: Floats
    buffer: Floats32
    shares: Floats32

    @classmethod
    def of_intercept(cls, rows: Rows, buffer: Floats32 | None = None) -> Self:
        """Return the design of no terms, which takes the first row of any ``buffer``."""
        buffer = np.empty((1, len(rows)), np.float32) if buffer is None else buffer
        buffer[0] = 1
        # Each row gets some share, or a term that marks only rows of next to no weight would be
        # scaled up until it escaped its ridge.
        shares = rows.weights / np.float32(rows.total_weight) + np.float32(0.1 / len(rows))
        table = np.array([[*TermTraits(0, 0.0), 0.0, 1.0]]).T
        return cls([], table, buffer, shares / shares.sum())

    @property
    def matrix(self) -> Floats32:
        return self.buffer[: 1 + len(self.terms)]

    def with_room(self, n_more: int) -> Self:
        """Return the same design with a buffer that can take more terms."""
        if (end := 1 + len(self.terms) + n_more) <= len(self.buffer):
            return self
        buffer = np.empty((2 * end, self.buffer.shape[1]), np.float32)
        buffer[: len(self.matrix)] = self.matrix
        return self._replace(buffer=buffer)

    def extended(self, candidates: Candidates) -> Self:
        """Return the design with more terms. One that is constant or overflows becomes zero."""
        if not candidates.terms:
            return self
        first, buffer = 1 + len(self.terms), self.with_room(len(candidates.terms)).buffer
        end = first + len(candidates.terms)
        table = np.empty((len(self.table), end))
        table[:, :first], table[:MEANS, first:].T[:] = self.table, candidates.traits
        means, scales = table[MEANS, first:], table[SCALES, first:]
        standardise(candidates.outputs, self.shares, buffer[first:end], means, scales)
        return type(self)([*self.terms, *candidates.terms], table, buffer, self.shares)

    def restricted(self, places: Indices) -> Self:
        """Return the design of the rows at ``places``. Each is in its place, or beyond them all.

        To copy little, rows are swapped. That spoils this design until the same call is made again,
        which swaps them back.
        """
        swap_rows(self.buffer, places)
        terms = [*map([None, *self.terms].__getitem__, places[1:].tolist())]
        return type(self)(terms, self.table.take(places, axis=1), self.buffer, self.shares)

    def standardised(self, weights: Floats) -> Floats:
        """Return the weights on the matrix that equal some on the terms' own outputs."""
        result = np.multiply(weights, self.table[SCALES], order="C")
        result[:, 0] += weights @ self.table[MEANS]
        return result

    def unstandardised(self, weights: Floats) -> Floats:
        """Return the weights on the terms' own outputs that equal some on the matrix."""
        result = weights / self.table[SCALES]
        result[:, 0] -= result @ self.table[MEANS]
        return result
