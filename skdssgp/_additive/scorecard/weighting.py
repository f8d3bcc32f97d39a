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
    outputs = np.array([c.values[c.of_rows] for c in columns], np.float32)
    # A term of size zero is never dropped.
    fixed = TermTraits(size=0, ridge_factor=1.0)
    optional = TermTraits(size=1, ridge_factor=1.0, sign=1)
    traits = [fixed if column.are_fixed else optional for column in columns]
    terms = Candidates.of(range(len(columns)), outputs, traits)
    glm = StepwiseGLM.fitted(rows, penalty, terms, np.random.default_rng(0))
    next(eliminate(glm, len(columns), n, lambda size: 1))
    exchange(glm, terms, Limit(n))
    return [c for k, c in enumerate(columns) if c.are_fixed or k in glm.terms]


class Steps:
    """The terms of some columns' levels: their ``outputs`` by term and row, and allowed ``signs``.

    An ordered level has a step up from the one before, so any shape that the estimator was held to
    is kept. Every other level has an indicator. Each column's first level has the value 0.
    """

    def __init__(self, columns: Sequence[Levels]) -> None:
        # For each column, its terms by term and level.
        self.bases = []
        outputs = []
        signs = []
        for column in columns:
            n_ordered = column.n_ordered
            basis = np.eye(len(column.values))
            basis[:n_ordered, :n_ordered] = np.tri(n_ordered).T
            self.bases.append(basis[1:])
            outputs.append(basis[1:].astype(np.float32)[:, column.of_rows])
            signs.append(np.pad(column.signs, (0, len(basis) - 1 - len(column.signs))))
        self.outputs = np.vstack(outputs)
        self.signs = np.concatenate(signs).astype(int)

    def values(self, weights: Floats) -> list[Floats]:
        """Return the values of each column's levels, given the weights of the terms."""
        parts = np.split(weights, np.cumsum([len(basis) for basis in self.bases])[:-1])
        return [part @ basis for part, basis in zip(parts, self.bases, strict=True)]


def level_values(columns: Sequence[Levels], rows: Rows, penalty: Penalty) -> list[Floats]:
    """Return the values of each column's levels that have the least loss together."""
    steps = Steps(columns)
    traits = [TermTraits(size=1, ridge_factor=1.0, sign=sign) for sign in steps.signs.tolist()]
    terms = Candidates.of(range(len(traits)), steps.outputs, traits)
    glm = StepwiseGLM.fitted(rows, penalty, terms, np.random.default_rng(0))
    return steps.values(glm.weights[0, 1:])


def best_intercept(rows: Rows, scores: Floats) -> float:
    """Return what to add to some scores to predict as many events as the rows have."""
    return float(rows.loss.intercepts(rows.y, scores.astype(np.float32)[None], rows.weights)[0])
