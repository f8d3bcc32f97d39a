"""The solver: stepwise selection of terms, and Newton's method on their weights."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.design import MEANS, RIDGE_FACTORS, SIGNS, SIZES
from .._kernels.hessian import DAMPING
from .._kernels.losses import GRADIENTS, HESSIANS, SCORES
from .._kernels.newton import MAX_DRIFT, Objective, minimise
from .._model.model import Link
from .._utils.floats import TINY
from .._utils.typing import Floats, Floats32, Mask
from .design import Candidates, DesignMatrix
from .hessian import Choice, InverseHessian, Rule, term_capacity
from .penalty import Limit, Penalty
from .rows import Rows

# Newton's method stops when a step would gain less than this share of the loss, times the root of
# the number of outputs: more classes take more steps, and each step takes longer.
_TOLERANCE = 2e-4
# The most steps of Newton's method under one Hessian, and the most Hessians in one fit.
_MAX_STEPS, _MAX_HESSIANS = 20, 5
# How often a selection is made again, when the quadratic model has misled it.
_MAX_ATTEMPTS = 4
# A ridge that keeps this share of itself has settled.
_SETTLED = 0.9
_NO_MATRICES = np.empty((0, 0, 0))


class _Point(NamedTuple):
    """Weights on the design matrix, and what they give: see `minimise`."""

    weights: Floats
    slopes: Floats
    by_row: Floats32
    loss: float
    objective: float
    drift: float
    needs_hessian: bool


def _hessian(design: Floats32, row_hessians: Floats32) -> Floats:
    weighted = design * np.sqrt(row_hessians)
    return (weighted @ weighted.T).astype(float)


class StepwiseGLM:
    """A generalised linear model with a ridge, whose outputs share their terms.

    Its ``objective`` is the loss plus the ridge. No method raises that, but to drop terms that do
    not pay their price or do not fit the limit. The Hessian is summed over a sample of at most
    ``hessian_rows``, if that is given. Any ``spent`` model gives up its memory to this one.
    """

    _design: DesignMatrix

    def __init__(
        self,
        rows: Rows,
        penalty: Penalty,
        terms: Candidates,
        weights: Floats,
        rng: np.random.Generator,
        hessian_rows: int | None = None,
        spent: Self | None = None,
        tolerance: float = _TOLERANCE,
    ) -> None:
        self._hessian_rows = hessian_rows or len(rows)
        self.rows = rows
        self.penalty = penalty
        self._rng = rng
        self._tolerance = tolerance * math.sqrt(len(rows.y))
        self._design = DesignMatrix.of_intercept(rows, spent._design if spent else None).extended(
            terms
        )
        self._hessian: InverseHessian | None = None
        # A floor on the rows' Hessians, from steps that cost more than those had predicted.
        self._secants: Floats32 | None = None
        self._scratch = np.empty((2, *rows.y.shape), np.float32)
        self._point = self._minimised(self._design.standardised(weights), 0)
        if rows.loss.link is Link.LOG:
            self._tame_exponentials()
        self._relax_ridges()

    @classmethod
    def fitted(
        cls, rows: Rows, penalty: Penalty, terms: Candidates, rng: np.random.Generator
    ) -> Self:
        """Return the model of all the terms, fitted from the constant model."""
        weights = np.column_stack([rows.baseline, np.zeros((len(rows.y), len(terms.terms)))])
        glm = cls(rows, penalty, terms, weights, rng)
        glm.refit()
        return glm

    @property
    def terms(self) -> Sequence[Any]:
        return self._design.terms

    @property
    def sizes(self) -> Floats:
        return self._design.table[SIZES, 1:]

    @property
    def size(self) -> int:
        """The instructions of all the terms but the user's."""
        return int(self.sizes.sum())

    @property
    def n_terms(self) -> int:
        """The number of terms, without the user's."""
        return int(np.count_nonzero(self.sizes))

    @property
    def means(self) -> Floats:
        """The mean output of each term."""
        return self._design.table[MEANS, 1:]

    @property
    def weights(self) -> Floats:
        """For each output, the intercept and the weight of each term."""
        return self._design.unstandardised(self._point.weights)

    @property
    def scores(self) -> Floats32:
        return self._point.by_row[SCORES]

    @property
    def loss(self) -> float:
        return self._point.loss

    @property
    def objective(self) -> float:
        weights = self._point.weights
        return self.loss + float(np.vdot(self._ridges(self._design) * weights, weights)) / 2

    def derivatives(self) -> tuple[Floats32, Floats32]:
        """Return the weighted gradients and Hessians, by output and row."""
        return self._point.by_row[GRADIENTS], self._point.by_row[HESSIANS]

    def quadratic_models(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield each output's Hessian of the loss and its weights, on the standardised terms."""
        design = self._design.dense()
        for hessians, weights in zip(self.derivatives()[1], self._point.weights, strict=True):
            yield _hessian(design, hessians), weights

    def rename(self, terms: Sequence[Any]) -> None:
        """Know the terms by these objects from now on."""
        self._design = self._design._replace(terms=terms)

    def set_ridge_factors(self, chosen: Mask, factor: float) -> None:
        """Give the chosen terms a new `TermTraits.ridge_factor`."""
        self._design.table[RIDGE_FACTORS, 1:][chosen] = factor

    def residuals(self, output: int) -> Floats32:
        """Return an output's weighted gradients, less what the terms could explain unpenalised."""
        gradients, hessians = (by_output[output] for by_output in self.derivatives())
        design = self._design.dense()
        matrix = _hessian(design, hessians)
        matrix += np.diag(DAMPING * matrix.diagonal() + 1e-9)
        step = np.linalg.solve(matrix, design @ gradients)
        return gradients - hessians * (step.astype(np.float32) @ design)

    def select(self, candidates: Candidates | None, n_added: int, limit: Limit) -> None:
        """Add up to ``n_added`` candidates, drop the terms that do not pay or fit, and refit.

        Terms are chosen on a quadratic model of the loss. That can be far off: it sees no cost in
        dropping a term that separates a class. So the choice is kept only if the true loss bears
        it out. If not, the rows that were spoilt get the curvature that they showed, and the
        choice is made again. Candidates beyond the `term_capacity` are not looked at.
        """
        self._relax_ridges()
        point = self._point
        n_old = 1 + len(self.terms)
        design = old = self._design
        if candidates:
            if (room := term_capacity(len(point.weights)) - n_old) < len(candidates.terms):
                candidates = candidates.take(range(room))
            design = design.extended(candidates)
            old = self._design = design.restricted(np.arange(n_old))
        sizes = design.table[SIZES]
        ridges = self._ridges(design)
        price = float(self.penalty.price)
        costs = self._costs(sizes, limit)
        lengths = limit.shares(sizes)
        must_shrink = lengths[:n_old].sum() > limit.size
        weights, gradients = np.zeros((2, len(point.weights), len(sizes)))
        weights[:, :n_old] = point.weights
        gradients[:, :n_old] = point.slopes
        if len(sizes) > n_old:
            gradients += design.products(point.by_row[GRADIENTS], n_old)
        gradients += (pulls := ridges * weights)
        objective = point.loss + float(np.vdot(pulls, weights)) / 2
        before = objective + price * costs[:n_old].sum()
        for n_left in reversed(range(_MAX_ATTEMPTS)):
            hessian = self._current_hessian()
            point = self._point
            signs = design.table[SIGNS]
            rule = Rule(lengths, costs.copy(), signs, n_added, price, limit.size)
            choice = hessian.choose(design.matrix, ridges, weights.copy(), gradients, rule)
            allowed = objective + 2 * max(choice.rise, 0) + self._tolerance * point.loss
            self._design = design.restricted(choice.places)
            self._take(choice, weights, allowed)
            was_misled = not self._point.objective <= allowed
            after = self._point.objective + price * costs[choice.places].sum()
            if not (was_misled and n_left) if must_shrink else after <= before:
                return
            by_row = self._point.by_row
            self._design = old
            self._point = point
            self._hessian = hessian
            if not was_misled:
                break
            steps, rises = np.abs(by_row[:HESSIANS] - point.by_row[:HESSIANS])
            floors = 0 if self._secants is None else self._secants
            self._secants = np.fmax(rises / np.maximum(steps, 1), floors)
            self._hessian = None
        self.refit()

    def refit(self) -> None:
        """Minimise the objective over the weights."""
        for _ in range(_MAX_HESSIANS):
            self._current_hessian()
            point = self._minimised(self._point.weights, _MAX_STEPS)
            # Where no step gains, computing the scores anew may round the loss up.
            if point.objective < self.objective:
                self._point = point
            if not point.needs_hessian:
                break

    def refit_in_tails(self) -> bool:
        """Refit for as long as that lightens some ridge by much. Return whether any did."""
        for n_refits in range(_MAX_HESSIANS):
            before = self._ridges(self._design)
            self._relax_ridges()
            if (self._ridges(self._design) >= _SETTLED * before).all():
                return n_refits > 0
            self.refit()
        return True

    def _take(self, choice: Choice, old_weights: Floats, allowed: float) -> None:
        """Fit the chosen terms, from the quadratic model's weights unless those are poor."""
        self._hessian = choice.hessian
        self._point = self._minimised(choice.weights, _MAX_STEPS, allowed)
        is_poor = not self._point.objective <= allowed
        if is_poor:
            others = old_weights.take(choice.places, axis=1), self._constant_weights()
            points = self._point, *(self._minimised(weights, 0) for weights in others)
            start = min(points, key=lambda point: point.objective)
            self._point = self._minimised(start.weights, _MAX_STEPS)
        if self._point.needs_hessian:
            self.refit()

    def _constant_weights(self) -> Floats:
        weights = np.zeros_like(self._point.weights)
        weights[:, 0] = self.rows.baseline
        return weights

    def _tame_exponentials(self) -> None:
        """Halve the distance to the constant model until the loss is at most twice that model's.

        Weights from other rows may give some of these a huge score, and under a log link a step of
        Newton's method lowers that by only 1.
        """
        constant = self._minimised(self._constant_weights(), 0)
        for _ in range(_MAX_STEPS):
            if self.loss <= 2 * constant.loss:
                break
            self._point = self._minimised((self._point.weights + constant.weights) / 2, 0)

    def _minimised(self, start: Floats, n_steps: int, ceiling: float = math.inf) -> _Point:
        """Return the point that `minimise` reaches from some weights."""
        rows = self.rows
        design = self._design
        hessian = self._hessian
        of_rows = rows.loss.kind, rows.loss.parameter, rows.y, rows.offsets, rows.weights
        objective = Objective(*of_rows, design.matrix, self._ridges(design))
        by_row = np.empty((4, *rows.y.shape), np.float32)
        arrays = start.copy(), np.empty(start.shape), by_row
        inverse = (
            (hessian.swept, hessian.row_hessians) if hessian else (_NO_MATRICES, by_row[HESSIANS])
        )
        scratch = np.zeros((4, *start.shape)), self._scratch, design.scratch(len(start))
        return _Point(
            *arrays,
            *minimise(objective, *arrays, *inverse, n_steps, self._tolerance, ceiling, *scratch),
        )

    def _current_hessian(self) -> InverseHessian:
        """Return the inverse Hessian, which is made anew if the rows or the ridges have drifted."""
        design = self._design.matrix
        ridges = self._ridges(self._design)
        if not self._hessian or self._point.drift > MAX_DRIFT or not self._hessian.suits(ridges):
            derivatives = self.derivatives()
            self._hessian = InverseHessian.of(
                design, ridges, derivatives, self._secants, self._hessian_rows, self._rng
            )
            self._point = self._point._replace(drift=0.0)
        return self._hessian

    def _relax_ridges(self) -> None:
        """Lighten the ridge on each term whose weights cost more than the penalty allows."""
        if (most := self.penalty.max_ridge_cost) < math.inf:
            costs = self._ridges(self._design) * np.square(self._point.weights).sum(axis=0) / 2
            self._design.table[RIDGE_FACTORS] *= most / np.maximum(costs, most)

    def _ridges(self, design: DesignMatrix) -> Floats:
        return self.penalty.ridge * design.table[RIDGE_FACTORS]

    def _costs(self, sizes: Floats, limit: Limit) -> Floats:
        """Return how many times the price each term must save."""
        # Where terms are counted, size matters less. But a further factor must still be worth it.
        costs = self.penalty.costs(sizes)
        return np.where(sizes, costs**0.25 if limit.by_count else costs, TINY)
