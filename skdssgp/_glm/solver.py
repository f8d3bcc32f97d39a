"""The solver: stepwise selection of terms, and Newton's method on their weights."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.design import RIDGE_FACTORS, SIGNS, SIZES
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
# The most steps of Newton's method under one Hessian.
_MAX_STEPS = 20
# The most Hessians in one fit.
_MAX_HESSIANS = 5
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


def _dense_hessian(design: Floats32, row_hessians: Floats32) -> Floats:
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
        intercept = DesignMatrix.of_intercept(rows, spent._design if spent else None)
        self._design = intercept.extended(terms)
        self._hessian: InverseHessian | None = None
        # A floor on the rows' Hessians, from steps that cost more than those had predicted.
        self._secants: Floats32 | None = None
        self._scratch = np.empty((2, *rows.y.shape), np.float32)
        self._point = self._minimised(self._design.standardised(weights), n_steps=0)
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
            yield _dense_hessian(design, hessians), weights

    def rename(self, terms: Sequence[Any]) -> None:
        """Replace the objects that stand for the terms, in the same order."""
        self._design = self._design._replace(terms=terms)

    def set_ridge_factors(self, chosen: Mask, factor: float) -> None:
        """Give the chosen terms a new `TermTraits.ridge_factor`."""
        self._design.table[RIDGE_FACTORS, 1:][chosen] = factor

    def residuals(self, output: int) -> Floats32:
        """Return an output's weighted gradients, less what the terms could explain unpenalised."""
        gradients = self._point.by_row[GRADIENTS, output]
        hessians = self._point.by_row[HESSIANS, output]
        design = self._design.dense()
        matrix = _dense_hessian(design, hessians)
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
        n_old = 1 + len(self.terms)
        design = self._design
        if candidates:
            room = term_capacity(len(self.scores)) - n_old
            if room < len(candidates.terms):
                candidates = candidates.take(range(room))
            design = design.extended(candidates)
            # Making room may have moved the old terms.
            self._design = design.restricted(np.arange(n_old))
        old_design = self._design

        sizes = design.table[SIZES]
        ridges = self._ridges(design)
        price = float(self.penalty.price)
        costs = self._costs(sizes, limit)
        lengths = limit.shares(sizes)
        must_shrink = lengths[:n_old].sum() > limit.size
        weights, gradients = self._weights_and_slopes(design)
        ridge_slopes = ridges * weights
        gradients += ridge_slopes
        objective = self.loss + float(np.vdot(ridge_slopes, weights)) / 2
        before = objective + price * costs[:n_old].sum()

        for attempt in range(1, _MAX_ATTEMPTS + 1):
            old_hessian = self._current_hessian()
            old_point = self._point
            rule = Rule(
                lengths=lengths,
                costs=costs.copy(),
                signs=design.table[SIGNS],
                n_added=n_added,
                min_gain=price,
                budget=limit.size,
            )
            choice = old_hessian.choose(design.matrix, ridges, weights.copy(), gradients, rule)
            allowed = objective + 2 * max(choice.rise, 0) + self._tolerance * old_point.loss
            self._design = design.restricted(choice.places)
            self._take(choice, weights, allowed)
            point = self._point
            is_as_predicted = point.objective <= allowed
            if must_shrink:
                is_accepted = is_as_predicted or attempt == _MAX_ATTEMPTS
            else:
                is_accepted = point.objective + price * costs[choice.places].sum() <= before
            if is_accepted:
                return
            self._design = old_design
            self._point = old_point
            self._hessian = old_hessian
            if is_as_predicted:
                break
            self._raise_secants(point)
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

    def _weights_and_slopes(self, design: DesignMatrix) -> tuple[Floats, Floats]:
        """Return the weights and the loss's gradient, on a design that ends in candidates."""
        point = self._point
        n_outputs, n_old = point.weights.shape
        weights, slopes = np.zeros((2, n_outputs, 1 + len(design.terms)))
        weights[:, :n_old] = point.weights
        slopes[:, :n_old] = point.slopes
        if weights.shape[1] > n_old:
            slopes += design.products(point.by_row[GRADIENTS], first=n_old)
        return weights, slopes

    def _raise_secants(self, rejected: _Point) -> None:
        """Give each row at least the curvature that it showed on the way to a rejected point."""
        changes = np.abs(rejected.by_row[:HESSIANS] - self._point.by_row[:HESSIANS])
        floors = 0 if self._secants is None else self._secants
        self._secants = np.fmax(changes[GRADIENTS] / np.maximum(changes[SCORES], 1), floors)
        self._hessian = None

    def _take(self, choice: Choice, old_weights: Floats, allowed: float) -> None:
        """Fit the chosen terms, from the quadratic model's weights unless those are poor."""
        self._hessian = choice.hessian
        self._point = self._minimised(choice.weights, _MAX_STEPS, ceiling=allowed)
        if not self._point.objective <= allowed:
            old = self._minimised(old_weights.take(choice.places, axis=1), n_steps=0)
            start = min(self._point, old, self._constant_point(), key=lambda point: point.objective)
            self._point = self._minimised(start.weights, _MAX_STEPS)
        if self._point.needs_hessian:
            self.refit()

    def _constant_point(self) -> _Point:
        """Return the point at which only the intercepts are not zero."""
        weights = np.zeros_like(self._point.weights)
        weights[:, 0] = self.rows.baseline
        return self._minimised(weights, n_steps=0)

    def _tame_exponentials(self) -> None:
        """Halve the distance to the constant model until the loss is at most twice that model's.

        Weights from other rows may give some of these a huge score, and under a log link a step of
        Newton's method lowers that by only 1.
        """
        constant = self._constant_point()
        for _ in range(_MAX_STEPS):
            if self.loss <= 2 * constant.loss:
                break
            self._point = self._minimised((self._point.weights + constant.weights) / 2, n_steps=0)

    def _minimised(self, start: Floats, n_steps: int, ceiling: float = math.inf) -> _Point:
        """Return the point that `minimise` reaches from some weights."""
        rows = self.rows
        design = self._design
        objective = Objective(
            kind=rows.loss.kind,
            parameter=rows.loss.parameter,
            y=rows.y,
            offsets=rows.offsets,
            row_weights=rows.weights,
            design=design.matrix,
            ridges=self._ridges(design),
        )
        weights = start.copy()
        slopes = np.empty(start.shape)
        by_row = np.empty((4, *rows.y.shape), np.float32)
        outcome = minimise(
            objective,
            weights,
            slopes,
            by_row,
            self._hessian.swept if self._hessian else _NO_MATRICES,
            self._hessian.row_hessians if self._hessian else by_row[HESSIANS],
            n_steps,
            self._tolerance,
            ceiling,
            np.zeros((4, *start.shape)),
            self._scratch,
            design.scratch(len(start)),
        )
        return _Point(weights, slopes, by_row, *outcome)

    def _current_hessian(self) -> InverseHessian:
        """Return the inverse Hessian, which is made anew if the rows or the ridges have drifted."""
        ridges = self._ridges(self._design)
        if not self._hessian or self._point.drift > MAX_DRIFT or not self._hessian.suits(ridges):
            self._hessian = InverseHessian.of(
                design=self._design.matrix,
                ridges=ridges,
                derivatives=self.derivatives(),
                floors=self._secants,
                max_rows=self._hessian_rows,
                rng=self._rng,
            )
            self._point = self._point._replace(drift=0.0)
        return self._hessian

    def _relax_ridges(self) -> None:
        """Lighten the ridge on each term whose weights cost more than the penalty allows."""
        most = self.penalty.max_ridge_cost
        if most < math.inf:
            costs = self._ridges(self._design) * np.square(self._point.weights).sum(axis=0) / 2
            self._design.table[RIDGE_FACTORS] *= most / np.maximum(costs, most)

    def _ridges(self, design: DesignMatrix) -> Floats:
        return self.penalty.ridge * design.table[RIDGE_FACTORS]

    def _costs(self, sizes: Floats, limit: Limit) -> Floats:
        """Return how many times the price each term must save."""
        # Where terms are counted, size matters less. But a further factor must still be worth it.
        costs = self.penalty.costs(sizes)
        return np.where(sizes, costs**0.25 if limit.by_count else costs, TINY)
