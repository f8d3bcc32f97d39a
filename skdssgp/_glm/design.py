"""The design matrix: the standardised outputs of a model's terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels.design import (
    COUNTS,
    LEVELS,
    MEANS,
    SCALES,
    STARTS,
    Matrix,
    move_terms,
    store_products,
)
from .._kernels.factors import (
    KIND_SHIFT,
    LINEAR,
    MAX_LENGTH,
    NO_FACTOR,
    VARIABLE_SHIFT,
    term_outputs,
)
from .._kernels.products import BLOCK_ROWS, FEW_OUTPUTS, NO_SCRATCH, Scratch, multiply_terms
from .._utils.memory import aligned_empty
from .._utils.typing import Floats, Floats32, Indices
from .penalty import TermTraits
from .rows import Rows

# The dense terms that a new matrix has room for. Memory that is never touched costs nothing.
_FIRST_ROOM = 64


class Products(NamedTuple):
    """Outputs that are yet to be computed: one for each row of ``factors``, as in `term_outputs`.

    A design computes one at a time, so that they never fill memory.
    """

    values: Floats32
    cuts: Floats32
    factors: NDArray[np.int32]

    @classmethod
    def of(cls, outputs: Floats32) -> Self:
        """Return the products that equal known outputs, which are by term and row."""
        factors = np.full((len(outputs), MAX_LENGTH), NO_FACTOR, np.int32)
        factors[:, 0] = np.arange(len(outputs)) << VARIABLE_SHIFT | LINEAR << KIND_SHIFT
        cuts = np.zeros((len(outputs), 1), np.float32)
        return cls(np.ascontiguousarray(outputs, np.float32), cuts, factors)

    def computed(self) -> Floats32:
        """Return the outputs by term and row."""
        outputs = np.empty((len(self.factors), self.values.shape[1]), np.float32)
        term_outputs(*self, outputs)
        return outputs


class Candidates(NamedTuple):
    """Some terms, their outputs, and a row of `TermTraits` for each. A term may be any object."""

    terms: Sequence[Any]
    outputs: Products
    traits: Floats

    @classmethod
    def of(cls, terms: Sequence[Any], outputs: Floats32, traits: Sequence[TermTraits]) -> Self:
        """Return terms whose outputs are known, by term and row."""
        table = np.array(traits, float).reshape(-1, len(TermTraits._fields))
        return cls(terms, Products.of(outputs), table)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the candidates of all the parts, one part after another."""
        terms = [term for part in parts for term in part.terms]
        outputs = np.vstack([part.outputs.computed() for part in parts])
        return cls(terms, Products.of(outputs), np.vstack([part.traits for part in parts]))

    def take(self, places: Any) -> "Candidates":
        """Return the candidates at these places."""
        outputs = self.outputs._replace(factors=self.outputs.factors[places])
        return Candidates([self.terms[k] for k in places], outputs, self.traits[places])


class DesignMatrix(NamedTuple):
    """The intercept and then the ``terms``, each centred and scaled so that one ridge suits all.

    The designs that are made from this one share the memory of its ``matrix``. So once one has been
    `extended`, only that and its parts are valid.
    """

    terms: Sequence[Any]
    matrix: Matrix
    shares: Floats32

    @classmethod
    def of_intercept(cls, rows: Rows, spent: Self | None = None) -> Self:
        """Return the design of no terms.

        Fresh memory is slow to touch, so it reuses that of a ``spent`` design.
        """
        n_rows = len(rows)
        if spent and len(spent.matrix.values) >= _FIRST_ROOM * n_rows:
            _, listed, values = spent.matrix
        else:
            listed, values = _room(_FIRST_ROOM * n_rows)
        values[:n_rows] = 1
        table = np.zeros((COUNTS + 1, 1))
        table[SCALES] = 1
        table[COUNTS] = n_rows
        # Each row gets some share, or a term that marks only rows of next to no weight would be
        # scaled up until it escaped its ridge.
        shares = rows.weights / np.float32(rows.total_weight) + np.float32(0.1 / n_rows)
        return cls([], Matrix(table, listed, values), shares / shares.sum())

    @property
    def table(self) -> Floats:
        return self.matrix.table

    def dense(self) -> Floats32:
        """Return the matrix by term and row."""
        table, rows, values = self.matrix
        dense = table[LEVELS, :, None].astype(np.float32).repeat(len(self.shares), axis=1)
        for outputs, (start, count) in zip(dense, table[STARTS:].T.astype(int), strict=True):
            stored = slice(start, start + count)
            if count == len(outputs):
                outputs[:] = values[stored]
            else:
                np.add.at(outputs, rows[stored], values[stored])
        return dense

    def scratch(self, n_outputs: int) -> Scratch:
        """Return room for the matrix's products."""
        if n_outputs <= FEW_OUTPUTS:
            return NO_SCRATCH
        n_terms = self.table.shape[1]
        return Scratch(
            block=np.empty((n_terms, BLOCK_ROWS), np.float32),
            factors=np.empty((n_outputs, n_terms), np.float32),
            cursors=np.empty(n_terms, int),
        )

    def products(self, by_row: Floats32, first: int) -> Floats:
        """Return ``by_row @ self.dense().T``, with zeros for the terms before ``first``."""
        products = np.zeros((len(by_row), self.table.shape[1]))
        multiply_terms(self.matrix, first, by_row, products, self.scratch(len(by_row)))
        return products

    def extended(self, candidates: Candidates) -> Self:
        """Return the design with more terms. One that is constant or overflows becomes zero."""
        values, cuts, factors = candidates.outputs
        n_stored = self.table.shape[1]
        table = np.zeros((len(self.table), n_stored + len(factors)))
        table[:, :n_stored] = self.table
        table[:MEANS, n_stored:] = candidates.traits.T
        matrix = self.matrix._replace(table=table)
        while len(factors):
            end = int((table[STARTS] + table[COUNTS]).max())
            n_more = store_products(values, cuts, factors, self.shares, matrix, n_stored, end)
            n_stored += n_more
            factors = factors[n_more:]
            if len(factors):
                # The room has run out. About a quarter of a term's rows are listed.
                matrix = _packed(matrix, n_stored, (2 + len(factors) // 4) * len(self.shares))
        return type(self)([*self.terms, *candidates.terms], matrix, self.shares)

    def restricted(self, places: Indices) -> Self:
        """Return the design of the terms at some places, of which the first is the intercept's."""
        terms = [self.terms[k] for k in (places[1:] - 1).tolist()]
        matrix = self.matrix._replace(table=self.table.take(places, axis=1))
        return type(self)(terms, matrix, self.shares)

    def standardised(self, weights: Floats) -> Floats:
        """Convert weights on the terms' raw outputs to weights on the matrix."""
        result = np.multiply(weights, self.table[SCALES], order="C")
        result[:, 0] += weights @ self.table[MEANS]
        return result

    def unstandardised(self, weights: Floats) -> Floats:
        """Convert weights on the matrix to weights on the terms' raw outputs."""
        result = weights / self.table[SCALES]
        result[:, 0] -= result @ self.table[MEANS]
        return result


def _room(size: int) -> tuple[NDArray[np.uint32], Floats32]:
    return np.empty(size, np.uint32), aligned_empty(size, np.float32)


def _packed(matrix: Matrix, n_terms: int, n_free: int) -> Matrix:
    """Return a matrix without the gaps between its first terms, and with room for more values."""
    table = matrix.table
    packed = matrix
    size = int(table[COUNTS, :n_terms].sum()) + n_free
    # With only just enough room, the terms would soon have to move again.
    if size > len(matrix.values) * 3 // 4:
        packed = Matrix(table, *_room(2 * size))
    move_terms(matrix, table[STARTS, :n_terms].argsort(kind="stable"), packed)
    return packed
