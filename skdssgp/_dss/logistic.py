"""Logistic regression on programs: what they cost, and the linear model that a run starts from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._evolution.workspace import stack
from .._glm.design import Candidates
from .._glm.evidence import likeliest_ridge
from .._glm.penalty import Limit, Penalty, TermTraits
from .._glm.solver import StepwiseGLM
from .._kernels.layout import Array
from .._model.operators import N_REGISTERS
from .._model.program import MAX_LENGTH, Program
from .._utils.decimals import significant
from .rows import LoadedRows
from .terms import genes_of_sum, input_term, size_in_sum, weighted_sum

_RIDGE = 0.25
# In a dense model, an input pays this many times less than in a sparse one.
_DENSE_DISCOUNT = 20
# A longer term pays less for each instruction, as two of them only join it to the sum.
_SURCHARGE = 0.6
# A table whose whole loss is below this pays less for a term, or it could afford none.
_FULL_PRICE_LOSS = 30.0
# Inputs in a dense linear model, and candidates at a time for a sparse one.
_MAX_LINEAR = 200
# The intercept takes one instruction of the program.
_LIMIT = Limit(MAX_LENGTH - 1)


@dataclass(frozen=True)
class Snapshot:
    """A model without its rows. The first of the ``weights`` is the intercept."""

    terms: Sequence[Program]
    weights: Sequence[float]
    input_ridge: float | None

    @property
    def program(self) -> Program:
        return weighted_sum(self.terms, self.weights)

    @cached_property
    def genes(self) -> Array:
        return genes_of_sum(self.terms, self.weights)


class LogisticModel:
    """The layers' logit, plus an intercept and weighted terms.

    With an ``input_ridge`` the model is dense: the terms that are inputs share that ridge, and cost
    little.
    """

    def __init__(self, loaded: LoadedRows, start: Snapshot, rng: np.random.Generator) -> None:
        self.loaded, self._input_ridge, rows = loaded, start.input_ridge, loaded.rows
        # A term must gain more, the more inputs it was chosen from.
        price = 1 + math.log(loaded.workspace.n_inputs + 1) / 2
        if not rows.offsets.any():
            price *= min(rows.total(rows.losses(rows.shifted(rows.baseline))) / _FULL_PRICE_LOSS, 1)
        discount = _DENSE_DISCOUNT if start.input_ridge else 1
        penalty = Penalty(price / discount, start.input_ridge or _RIDGE, discount * _SURCHARGE)
        terms, weights = self._programs(start.terms), np.array([start.weights])
        self.glm = StepwiseGLM(rows, penalty, terms, weights, rng)
        self.glm.refit()

    @classmethod
    def linear(cls, loaded: LoadedRows, may_be_dense: bool, rng: np.random.Generator) -> Self:
        """Return a plain regression on a few inputs or a ridge regression on all: the likelier."""
        inputs = [input_term(N_REGISTERS + k) for k in range(loaded.workspace.n_inputs)]
        intercept = loaded.rows.baseline.tolist()
        sparse = cls(loaded, Snapshot([], intercept, None), rng)
        for first in range(0, len(inputs), _MAX_LINEAR):
            sparse.offer(inputs[first : first + _MAX_LINEAR])
        if not (may_be_dense and 0 < len(inputs) <= _MAX_LINEAR):
            return sparse
        found = dict(zip(sparse.glm.terms, sparse.glm.weights[0, 1:].tolist(), strict=True))
        weights = [sparse.glm.weights[0, 0], *(found.get(term, 0.0) for term in inputs)]
        dense = cls(loaded, Snapshot(inputs, weights, 10.0), rng)
        glm, price = dense.glm, sparse.glm.penalty.price
        for _ in range(2):
            dense._input_ridge, occam_factor = likeliest_ridge(glm)
            glm.penalty = glm.penalty._replace(ridge=dense._input_ridge)
            glm.refit()
        if sparse.glm.objective + 2 * price * len(found) <= glm.objective + occam_factor + price:
            return sparse
        dense.offer([])
        return dense

    def offer(self, terms: Sequence[Program]) -> None:
        """Add those of some terms that pay, drop those that no longer do, and refit."""
        self.glm.select(self._programs(terms), len(terms), _LIMIT)

    def offer_genes(
        self,
        code: Array,
        starts: Array,
        sizes: Array,
        program: Callable[[int], Program],
        n_added: int,
    ) -> bool:
        """Offer terms as genes, of which ``n_added`` may join. Return whether the terms changed.

        Most are never kept, and decoding them would take longer than judging them. So each is
        known by its place until it joins, and ``program`` then decodes it.
        """
        glm, before = self.glm, self.glm.terms
        outputs, traits = self.loaded.outputs(code, starts), [*map(self._traits, sizes.tolist())]
        glm.select(Candidates(range(len(sizes)), outputs, traits), n_added, _LIMIT)
        glm.rename([program(term) if isinstance(term, int) else term for term in glm.terms])
        return glm.terms != before

    def snapshot(self) -> Snapshot:
        """Return the model as it is now, with weights of three digits."""
        intercept, *weights = self.glm.weights[0].tolist()
        rounded = [significant(weight, 3) for weight in weights]
        intercept += float(self.glm.means @ np.subtract(weights, rounded))
        return Snapshot(self.glm.terms, [round(intercept, 3), *rounded], self._input_ridge)

    def _programs(self, terms: Sequence[Program]) -> Candidates:
        traits = [self._traits(size_in_sum(term)) for term in terms]
        return Candidates(terms, self.loaded.outputs(*stack(terms)), traits)

    def _traits(self, size: int) -> TermTraits:
        return TermTraits(size, _RIDGE / self._input_ridge if size > 1 and self._input_ridge else 1)
