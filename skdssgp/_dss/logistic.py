"""Logistic regression on the outputs of terms: it weighs them, and keeps those that pay."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._evolution.workspace import stack
from .._kernels.layout import Array
from .._kernels.logistic import log_loss_pass, standardise
from .._kernels.stepwise import select_terms, sweep_first
from .._model.program import MAX_LENGTH, Program
from .._utils.decimals import significant
from .._utils.typing import Floats, Mask
from .rows import LOSS, LoadedRows
from .terms import size_in_sum, weighted_sum

# The ridge on a standardised term, and the range in which the evidence sets that of the inputs.
_RIDGE, _RIDGE_RANGE = 1.0, (0.03, 1e4)
# What must be saved in loss: by a term apart from its instructions, by a dense model, and by each
# input of that.
_TERM_COST, _DENSE_COST, _INPUT_COST = 2.5, 2.0, 0.25
# A table whose whole loss is below this pays less for a term, or it could afford none.
_FULL_PRICE_LOSS = 30.0
# Newton's method stops when a step gains less than this share of the objective.
_TOLERANCE = 1e-3

_TERM = np.dtype([(name, "f8") for name in ("mean", "spread", "size", "ridge")])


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


class Snapshot(NamedTuple):
    """A model without its rows. The first of the ``weights`` is the intercept."""

    terms: Sequence[Program]
    weights: Sequence[float]
    input_ridge: float | None
    program: Program


class LogisticModel:
    """The layers' logit, plus an intercept and weighted terms.

    Row 0 of the design matrix is the intercept, and each other a standardised term. With an
    ``input_ridge`` the model is dense: the terms that are inputs share that ridge, and cost little.
    """

    def __init__(self, rows: LoadedRows, input_ridge: float | None = None) -> None:
        self.rows, self.input_ridge, self.terms = rows, input_ridge, list[Program]()
        self._buffer, self._traits = np.ones((1, len(rows)), np.float32), np.zeros(1, _TERM)
        self._scratch = np.empty((2, len(rows)), np.float32)
        self._weights: Floats = LOSS.baseline(rows.y[None], rows.weights.astype(float))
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

    def add(self, terms: Sequence[Program], tune_ridge: bool = False) -> None:
        """Add terms whether or not they pay, and refit."""
        self.terms = [*self.terms, *(terms[k] for k in self._append(Candidates.of(terms)))]
        self._fit(tune_ridge)

    def prune(self) -> None:
        """Drop the terms that do not pay or fit, and refit."""
        self.extend(Candidates.of([]), 0)

    def extend(self, candidates: Candidates, n_added: int) -> None:
        """Add up to ``n_added`` candidates, drop the terms that do not pay or fit, and refit."""
        n_old, usable = len(self._traits), self._append(candidates)
        n, hessian = len(self._traits), self._hessian() + np.diag(self._ridges())
        matrix = np.column_stack([hessian, hessian @ self._weights - self._gradient()])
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
        self._move_to(self._weights[kept])
        if places != [*range(n_old)] and self._step(matrix[kept, -1] - self._weights):
            self._fit()

    def _fit(self, tune_ridge: bool = False) -> None:
        """Find the best weights by Newton's method, and if asked the ridge of the most evidence."""
        for _ in range(20):
            hessian = self._hessian()
            if tune_ridge:
                self._tune_ridge(hessian)
            if not self._step(
                -np.linalg.solve(hessian + np.diag(self._ridges()), self._gradient())
            ):
                break

    def description_length(self) -> float:
        """Return the loss plus what the terms cost; for a dense model, minus its log evidence."""
        if self.input_ridge is None:
            return self._objective() + float(self._costs()[1:].sum())
        precision = np.eye(len(self.terms)) + self._hessian()[1:, 1:] / self.input_ridge
        return self._objective() + np.linalg.slogdet(precision)[1] / 2 + _DENSE_COST * self._price

    def snapshot(self) -> Snapshot:
        """Return the model as it is now, with weights of three digits."""
        traits = self._traits[1:]
        rounded = [significant(w, 3) for w in (self._weights[1:] / traits["spread"]).tolist()]
        weights = [round(float(self._weights[0] - traits["mean"] @ rounded), 3), *rounded]
        return Snapshot(self.terms, weights, self.input_ridge, weighted_sum(self.terms, weights))

    @property
    def _design(self) -> Array:
        return self._buffer[: len(self._traits)]

    def _append(self, candidates: Candidates) -> list[int]:
        """Put in the design the candidates that vary and do not overflow; return their places."""
        rows, first, count = self.rows, len(self._traits), len(candidates.sizes)
        if first + count > len(self._buffer):
            old, self._buffer = self._design, np.empty((2 * first + count, len(rows)), np.float32)
            self._buffer[:first] = old
        outputs, moments = self._buffer[first : first + count], np.empty((count, 3))
        rows.workspace.outputs(candidates.code, candidates.starts, len(rows), outputs)
        standardise(outputs, rows.shares, moments)
        means, spreads, supports = moments.T
        usable = np.flatnonzero((spreads > 1e-5 * np.abs(means) + 1e-12) & (spreads < 1e15))
        if len(usable) < count:
            outputs[: len(usable)] = outputs[usable]
        # A term that is mostly zero is large elsewhere, and gets a ridge to match.
        ridges = _RIDGE / np.where(candidates.sizes > 1, np.minimum(2 * supports, 1), 1)
        traits = np.column_stack([means, spreads, candidates.sizes, ridges])[usable]
        self._traits = np.append(self._traits, traits.view(_TERM))
        self._move_to(np.append(self._weights, np.zeros(len(usable))))
        return usable.tolist()

    def _is_dense(self) -> Mask:
        return (self._traits["size"] == 1) & (self.input_ridge is not None)

    def _ridges(self) -> Floats:
        return np.where(self._is_dense(), self.input_ridge or 0, self._traits["ridge"]) + 1e-6

    def _costs(self) -> Floats:
        """Return what each term must save in loss: more, the more terms it was chosen from."""
        per_instruction = math.log(self.rows.workspace.n_inputs + 1) / 2 + 1
        searched = _TERM_COST + per_instruction * np.maximum(self._traits["size"] - 2, 1)
        return np.where(self._is_dense(), _INPUT_COST, searched) * self._price + 1e-9

    def _move_to(self, weights: Floats) -> None:
        rows, self._weights, self._slopes = self.rows, weights, np.empty(len(weights))
        data = rows.offsets, rows.y, rows.weights
        self.loss = log_loss_pass(self._design, weights, *data, self._slopes, self._scratch)

    def _objective(self) -> float:
        return self.loss + float(self._ridges() @ self._weights**2) / 2

    def _gradient(self) -> Floats:
        return self._slopes + self._ridges() * self._weights

    def _hessian(self) -> Floats:
        weighted = self._design * self._scratch[0]
        # Unlike @, dot frees the GIL. The extra on the diagonal covers the rounding of its sums.
        return np.dot(weighted, weighted.T) * (1 + 1e-5 * np.eye(len(weighted)))

    def _step(self, step: Any) -> bool:
        """Take as much of a step as lowers the objective, and return whether it fell by much."""
        weights, before = self._weights, self._objective()
        for halvings in range(10):
            self._move_to(weights + step / 2**halvings)
            if (gain := before - self._objective()) >= 0:
                return gain > max(0.05 * self._price, _TOLERANCE * before)
        self._move_to(weights)
        return False

    def _tune_ridge(self, hessian: Floats) -> None:
        """Move the inputs' ridge towards the greatest marginal likelihood, by MacKay's update."""
        dense, target = self._is_dense(), hessian @ self._weights - self._slopes
        for _ in range(3):
            inverse = np.linalg.inv(hessian + np.diag(self._ridges()))
            n_determined = (1 - self._ridges() * inverse.diagonal())[dense].sum()
            size = np.square(inverse @ target)[dense].sum()
            self.input_ridge = float(np.clip(n_determined / (size + 1e-12), *_RIDGE_RANGE))
