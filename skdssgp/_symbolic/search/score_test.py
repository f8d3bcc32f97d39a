"""A score test, which ranks all pieces for all terms of a formula at once, without fitting any."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Floats, Floats32
from ..fitting.least_squares import TINY, Fit, FittingRows
from ..fitting.uncertainty import is_usable
from ..formulas.formula import Term, free_parts, from_factors
from ..formulas.vocabulary import Vocabulary
from .pieces import MONOMIAL, Piece

# How much of a product the Jacobian spans takes most of the time, and this many rows tell that.
_SPAN_ROWS = 256


class Site(NamedTuple):
    """A term of a formula, a piece for it, and the share of the loss that this promises to save."""

    term: Term
    piece: Piece
    gain: float


class CompiledPieces:
    """Those ``pieces`` that a vocabulary allows, compiled for a sample."""

    def __init__(
        self, sample: FittingRows, pieces: Iterable[Piece], vocabulary: Vocabulary
    ) -> None:
        self.pieces = [piece for piece in pieces if vocabulary.allows(from_factors(piece.factors))]
        self._fits = [Fit(sample, from_factors(piece.factors)) for piece in self.pieces]
        self._values: dict[int, Floats32] = {}

    def values(self, n_rows: int) -> Floats32:
        """Return the pieces on the first rows, each with a norm of 1, or else all zero."""
        if n_rows not in self._values:
            self._values[n_rows] = np.zeros((len(self._fits), n_rows), np.float32)
            for row, fit in zip(self._values[n_rows], self._fits, strict=True):
                values = fit.outputs(n_rows)
                square = values @ values
                if 0 < square < np.inf:
                    row[:] = values / square**0.5
        return self._values[n_rows]


def _basis(rows: Floats) -> Floats:
    """Return orthonormal rows that span the same space as some."""
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), TINY)
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 1e-13 * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ rows


def _gains(
    terms: Floats, groups: Iterable[Floats32], jacobian: Floats, residuals: Floats
) -> Iterator[Floats]:
    """Yield for groups of pieces the share of the loss that each term times each would save."""
    basis = _basis(jacobian)
    residuals = residuals - (basis @ residuals) @ basis
    residuals /= np.linalg.norm(residuals, axis=-1)
    terms = terms / np.linalg.norm(terms, axis=1, keepdims=True)
    first_terms = terms[:, :_SPAN_ROWS]
    terms_by_basis = first_terms[:, None] * _basis(jacobian[:, :_SPAN_ROWS])
    for pieces in groups:
        first_pieces = pieces[:, :_SPAN_ROWS].T.astype(float)
        spanned = ((terms_by_basis @ first_pieces) ** 2).sum(axis=1)
        new_share = 1 - spanned / (first_terms**2 @ first_pieces**2)
        scores = (terms * residuals).astype(np.float32) @ pieces.T
        squares = (terms**2).astype(np.float32) @ (pieces**2).T
        yield np.where(new_share > 1e-9, np.nan_to_num(scores**2 / (new_share * squares)), 0.0)


def best_sites(
    fit: Fit, groups: Sequence[CompiledPieces], n_rows: int, n_best: int = 1
) -> list[Site]:
    """Return the ``n_best`` pieces of each family for each term, the most promising first.

    Of the monomials, there is one more.
    """
    jacobian, residuals = fit.linearised(n_rows)
    terms = {k: part for k, part in enumerate(free_parts(fit.start)) if isinstance(part, Term)}
    if not (terms and is_usable(jacobian)):
        return []
    pieces = [piece for group in groups for piece in group.pieces]
    values = [group.values(n_rows) for group in groups]
    gains = np.hstack(list(_gains(jacobian[list(terms)], values, jacobian, residuals)))
    families = np.array([piece.family for piece in pieces])
    sites = []
    for family in dict.fromkeys(families.tolist()):
        members = np.flatnonzero(families == family)
        n_kept = n_best + 1 if family == MONOMIAL else n_best
        for term, row in zip(terms.values(), gains[:, members], strict=True):
            for best in np.argsort(-row)[:n_kept]:
                sites.append(Site(term, pieces[members[best]], row[best]))
    return sorted((site for site in sites if site.gain > 0), key=lambda site: -site.gain)
