"""Choosing a card's columns, and fitting the value of each level, in log-odds."""

from collections.abc import Sequence

import numpy as np

from ..._glm.design import Candidates
from ..._glm.penalty import Limit, Penalty, TermTraits
from ..._glm.pruning import eliminate, exchange
from ..._glm.rows import Rows
from ..._glm.solver import StepwiseGLM
from ..._utils.typing import Floats
from .levels import Levels


def best_columns(columns: Sequence[Levels], rows: Rows, penalty: Penalty, n: int) -> list[Levels]:
    """Return the columns that are fixed, and the ``n`` whose weighted effects add most to them."""
    if not n:
        return [c for c in columns if c.are_fixed]
    outputs = np.array([c.values[c.of_rows[rows.indices]] for c in columns], np.float32)
    traits = [TermTraits(0, 1.0) if c.are_fixed else TermTraits(1, 1.0, 1) for c in columns]
    terms = Candidates.of(range(len(columns)), outputs, traits)
    glm = StepwiseGLM.fitted(rows, penalty, terms, np.random.default_rng(0))
    next(eliminate(glm, len(columns), n, lambda size: 1))
    exchange(glm, terms, Limit(n))
    return [c for k, c in enumerate(columns) if c.are_fixed or k in glm.terms]


def step_basis(column: Levels) -> tuple[Floats, list[int]]:
    """Return terms by term and level, and the signs that their weights must have.

    An ordered level has a step up from the one before, so any shape that the estimator was held to
    is kept.
    """
    basis = np.eye(len(column.values))
    n = column.n_ordered
    basis[:n, :n] = np.triu(np.ones((n, n)))
    signs = np.zeros(len(basis), int)
    signs[1:n] = column.signs
    return basis[1:], signs[1:].tolist()


def level_values(columns: Sequence[Levels], rows: Rows, penalty: Penalty) -> list[Floats]:
    """Return the values of each column's levels that have the least loss together."""
    bases, signs = zip(*map(step_basis, columns), strict=True)
    pairs = zip(bases, columns, strict=True)
    outputs = np.vstack([b.astype(np.float32)[:, c.of_rows[rows.indices]] for b, c in pairs])
    traits = [TermTraits(1, 1.0, sign) for own in signs for sign in own]
    terms = Candidates.of(range(len(traits)), outputs, traits)
    glm = StepwiseGLM.fitted(rows, penalty, terms, np.random.default_rng(0))
    weights = np.split(glm.weights[0, 1:], np.cumsum([len(b) for b in bases])[:-1])
    return [own @ basis for own, basis in zip(weights, bases, strict=True)]
