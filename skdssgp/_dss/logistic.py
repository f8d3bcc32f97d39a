"""Logistic regression on the outputs of terms: it weighs them, and keeps those that pay."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._evolution.workspace import stack
from .._kernels.layout import Array, Regression
from .._kernels.logistic import CHUNK, penalised_loss, quadratic_model, standardise
from .._kernels.stepwise import select_terms, sweep_first
from .._model.program import MAX_LENGTH, Program
from .._prediction.packing import aligned_zeros
from .._utils.decimals import significant
from .._utils.typing import Floats, Mask
from .rows import LOSS, LoadedRows
from .terms import genes_of_sum, size_in_sum, weighted_sum

# The ridge on a standardised term, and the range in which the evidence sets that of the inputs.
_RIDGE, _RIDGE_RANGE = 1.0, (0.03, 1e4)
# That of the intercept, which keeps its pivot from zero.
_LEAST_RIDGE = 1e-6
# What must be saved in loss: by a term apart from its instructions, by a dense model, and by each
# input of that.
_TERM_COST, _DENSE_COST, _INPUT_COST = 2.5, 2.0, 0.25
# A table whose whole loss is below this pays less for a term, or it could afford none.
_FULL_PRICE_LOSS = 30.0
# Newton's method stops when a step gains less than this share of the objective.
_TOLERANCE = 1e-3

_TERM = np.dtype([(name, "f8") for name in ("mean", "spread", "size")])


def _matrix(n_rows: int, n_columns: int) -> Array:
    return aligned_zeros(n_rows * n_columns, np.float32).reshape(n_rows, n_columns)


class Candidates(NamedTuple):
    """Terms as genes, their sizes in a sum, and a function that gives the program of one.

    Most are never kept, and decoding them would take longer than judging them.
    """

    code: Array
    starts: Array
    sizes: Array
    program: Callable[[int], Program]

    @classmethod
    def of(cls, terms: Sequence[Program]) -> Self:
        return cls(*stack(terms), np.array([*map(size_in_sum, terms)]), terms.__getitem__)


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

    Row 0 of the design matrix is the intercept, and each other a standardised term. With an
    ``input_ridge`` the model is dense: the terms that are inputs share that ridge, and cost little.
    """

    def __init__(self, rows: LoadedRows, input_ridge: float | None = None) -> None:
        self.rows, self.input_ridge, self.terms = rows, input_ridge, list[Program]()
        self._buffer, self._traits = np.ones((1, len(rows)), np.float32), np.zeros(1, _TERM)
        (slopes, curvatures), work = _matrix(2, len(rows)), _matrix(2, CHUNK)
        self._regression = Regression(rows.offsets, rows.y, rows.weights, slopes, curvatures, work)
        self._ridges: Floats = np.full(1, _LEAST_RIDGE)
        self._weights: Floats = LOSS.intercepts(rows.y[None], 0 * rows.y[None], rows.weights)
        whole_loss = float(rows.losses(np.full(len(rows), self._weights[0], np.float32)).sum())
        self._price = min(whole_loss / _FULL_PRICE_LOSS, 1.0)
        self._move_to(self._weights * (not rows.offsets.any()))

    @classmethod
    def refitted(cls, rows: LoadedRows, earlier: Snapshot) -> Self:
        """Return a model of the same terms on other rows."""
        model = cls(rows, earlier.input_ridge)
        usable = model._append(Candidates.of(earlier.terms))
        model.terms = [earlier.terms[k] for k in usable]
        given, traits = np.array(earlier.weights[1:])[usable], model._traits[1:]
        model._move_to(
            np.append(earlier.weights[0] + given @ traits["mean"], given * traits["spread"])
        )
        model._fit()
        return model

    @property
    def loss(self) -> float:
        return self._objective - float(self._ridges @ self._weights**2) / 2

    def add(self, terms: Sequence[Program], tune_ridge: bool = False) -> None:
        """Add terms whether or not they pay, and refit."""
        self.terms = [*self.terms, *(terms[k] for k in self._append(Candidates.of(terms)))]
        self._fit(tune_ridge)

    def prune(self) -> None:
        """Drop the terms that do not pay or fit, and refit."""
        self.extend(Candidates.of([]), 0)

    def extend(self, candidates: Candidates, n_added: int) -> bool:
        """Add up to ``n_added`` candidates, drop the terms that do not pay or fit, and refit.

        Return whether that changed the model.
        """
        n_old, usable = len(self._traits), self._append(candidates)
        n, matrix = len(self._traits), self._quadratic_model()
        sweep_first(matrix, n_old)
        kept = np.arange(n) < n_old
        rule = self._traits["size"].copy(), self._costs(), np.zeros(n), n_added, 1.0, MAX_LENGTH - 1
        select_terms(matrix[None], kept, *rule, 2 * n + 2)
        places = np.flatnonzero(kept).tolist()
        self.terms = [
            self.terms[k - 1] if k < n_old else candidates.program(usable[k - n_old])
            for k in places[1:]
        ]
        self._traits = self._traits[kept]
        for new, old in enumerate(places):
            if new != old:
                self._buffer[new] = self._buffer[old]
        self._ridges, self._weights = self._ridges[kept], self._weights[kept]
        if places == [*range(n_old)]:
            return False
        self._move_to(self._weights)
        if self._step(matrix[kept, -1]):
            self._fit()
        return True

    def _fit(self, tune_ridge: bool = False) -> None:
        """Find the best weights by Newton's method, and if asked the ridge of the most evidence."""
        for _ in range(20):
            matrix = self._quadratic_model()
            if tune_ridge:
                self._tune_ridge(matrix)
            sweep_first(matrix, len(matrix))
            if not self._step(matrix[:, -1]):
                break

    def description_length(self) -> float:
        """Return the loss plus what the terms cost; for a dense model, minus its log evidence."""
        if self.input_ridge is None:
            return self._objective + float(self._costs()[1:].sum())
        precision = self._quadratic_model()[1:, 1:-1] / self.input_ridge
        return self._objective + np.linalg.slogdet(precision)[1] / 2 + _DENSE_COST * self._price

    def snapshot(self) -> Snapshot:
        """Return the model as it is now, with weights of three digits."""
        traits = self._traits[1:]
        rounded = [significant(w, 3) for w in (self._weights[1:] / traits["spread"]).tolist()]
        weights = [round(float(self._weights[0] - traits["mean"] @ rounded), 3), *rounded]
        return Snapshot(self.terms, weights, self.input_ridge)

    @property
    def _design(self) -> Array:
        return self._buffer[: len(self._traits)]

    def _append(self, candidates: Candidates) -> list[int]:
        """Put in the design the candidates that vary and do not overflow; return their places."""
        rows, first, count = self.rows, len(self._traits), len(candidates.sizes)
        if first + count > len(self._buffer):
            old, self._buffer = self._design, _matrix(2 * first + count, len(rows))
            self._buffer[:first] = old
        outputs, moments = self._buffer[first : first + count], np.empty((count, 3))
        rows.workspace.outputs(candidates.code, candidates.starts, len(rows), outputs)
        standardise(outputs, rows.shares, moments)
        usable, traits, ridges = [], self._traits.tolist(), self._ridges.tolist()
        for k, (mean, spread, support) in enumerate(moments.tolist()):
            if 1e-5 * abs(mean) + 1e-12 < spread < 1e15:
                traits.append((mean, spread, candidates.sizes[k]))
                ridges.append(self._ridge_of(candidates.sizes[k], support))
                usable.append(k)
        if len(usable) < count:
            outputs[: len(usable)] = outputs[usable]
        self._traits, self._ridges = np.array(traits, _TERM), np.array(ridges)
        self._weights = np.concatenate([self._weights, np.zeros(len(usable))])
        return usable

    def _is_dense(self) -> Mask:
        return (self._traits["size"] == 1) & (self.input_ridge is not None)

    def _ridge_of(self, size: int, support: float) -> float:
        if size == 1:
            return self.input_ridge or _RIDGE + _LEAST_RIDGE
        # A term that is mostly zero is large elsewhere, and gets a ridge to match.
        return _RIDGE / min(2 * support, 1) + _LEAST_RIDGE

    def _costs(self) -> Floats:
        """Return what each term must save in loss: more, the more terms it was chosen from."""
        per_instruction = math.log(self.rows.workspace.n_inputs + 1) / 2 + 1
        searched = _TERM_COST + per_instruction * np.maximum(self._traits["size"] - 2, 1)
        return np.where(self._is_dense(), _INPUT_COST, searched) * self._price + 1e-9

    def _move_to(self, weights: Floats) -> None:
        self._weights = weights
        self._objective = penalised_loss(self._regression, self._design, weights, self._ridges)

    def _quadratic_model(self) -> Floats:
        matrix = np.zeros((len(self._weights), len(self._weights) + 1))
        quadratic_model(self._regression, self._design, self._weights, self._ridges, matrix)
        return matrix

    def _step(self, target: Floats) -> bool:
        """Go towards some weights as far as lowers the objective; return if it fell by much."""
        weights, before = self._weights, self._objective
        for halvings in range(10):
            self._move_to(weights + (target - weights) / 2**halvings)
            if (gain := before - self._objective) >= 0:
                return gain > max(0.05 * self._price, _TOLERANCE * before)
        self._move_to(weights)
        return False

    def _tune_ridge(self, matrix: Floats) -> None:
        """Move the inputs' ridge towards the greatest marginal likelihood, by MacKay's update.

        The quadratic model in ``matrix`` gets the new ridge too.
        """
        dense, diagonal = self._is_dense(), np.diag_indices(len(matrix))
        for _ in range(3):
            swept, old = matrix.copy(), self._ridges
            sweep_first(swept, len(swept))
            n_determined = (1 + old * swept.diagonal())[dense].sum()
            size = np.square(swept[dense, -1]).sum()
            self.input_ridge = float(np.clip(n_determined / (size + 1e-12), *_RIDGE_RANGE))
            self._ridges = np.where(dense, self.input_ridge, old)
            matrix[diagonal] += self._ridges - old
            self._objective += float((self._ridges - old) @ self._weights**2) / 2
