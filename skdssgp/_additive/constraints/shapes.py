"""Choosing each ordered column's shape for ``monotonic_cst="auto"``: a direction, or one turn.

A pilot model has a straight line in the rank of each column. A column's shape is then fitted to its
partial residuals, so it is the shape given the other columns, which is what a constraint limits.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from ..._formula.signs import weight_sign
from ..._glm.design import Candidates
from ..._glm.losses.base import Loss
from ..._glm.penalty import Penalty, TermTraits
from ..._glm.solver import StepwiseGLM
from ..._glm.splitting import Splitter
from ..._model.constraints import Constraints, Turn
from ..._model.features import CategoryFeature, Column, Feature, Kind, NumericFeature
from ..._model.program import Program
from ..._training.context import FitContext
from ..._training.preprocessing.problem import Problem
from ..._training.preprocessing.thresholds import round_cuts
from ..._training.sums import read_features
from ..._training.working_set import sampled_rows
from ..._utils.floats import TINY
from ..._utils.memory import rows_in_budget
from ..._utils.sampling import MEDIUM_SAMPLE
from ..._utils.typing import Floats, Indices

# The thresholds between the bins of a column.
_N_CUTS = 15
# The folds on which a turn is cross-validated.
_N_FOLDS = 5
# The held-out log-likelihood that a turn must gain over a direction. Noise passes in about
# one column of a hundred.
_MARGIN = 4
# The pilot's ridge only keeps its weights finite.
_RIDGE = 1.0


class _Shape(NamedTuple):
    """The direction that suits a column best, and a turn if held-out rows prefer that."""

    direction: int
    turn: Turn | None


class _Profile(NamedTuple):
    """For each bin of a column, the rows' weight and their weighted partial residuals."""

    weights: Floats
    sums: Floats

    def fitted(self, sign: int, n_before: int) -> Floats:
        """Return the nearest values that go one way in the first bins, and then the other way."""
        means = self.sums / (self.weights + TINY)
        weights = self.weights + TINY
        parts = (slice(n_before), sign > 0), (slice(n_before, None), sign < 0)
        return np.concatenate(
            [
                isotonic_regression(means[part], weights=weights[part], increasing=is_rising).x
                for part, is_rising in parts
                if len(means[part])
            ]
        )

    def gain(self, values: Floats) -> float:
        """Return the fall in the loss from adding a value for each bin, to the second order."""
        return float(values @ (self.sums - self.weights * values / 2))

    def best(self, may_turn: bool) -> tuple[int, Floats]:
        """Return the first direction and the values of the best shape."""
        n = len(self.sums)
        turns = range(n, 0, -1) if may_turn else [n]
        options = ((sign, self.fitted(sign, turn)) for turn in turns for sign in (1, -1))
        return max(options, key=lambda option: self.gain(option[1]))


def _turn_gain(whole: _Profile, folds: Sequence[_Profile]) -> float:
    """Return how much more a turn gains than a direction, on rows that chose neither."""
    total = 0.0
    for held_out in folds:
        training = _Profile(
            np.maximum(whole.weights - held_out.weights, 0), whole.sums - held_out.sums
        )
        _, turning = training.best(may_turn=True)
        _, straight = training.best(may_turn=False)
        total += held_out.gain(turning) - held_out.gain(straight)
    return total


def _kind(column: Column) -> Kind:
    return Kind.NUMBER if column.order else column.kind


def _middle(values: Floats, column: Column) -> float:
    """Return a round number among some values of a column."""
    middle = (round_cuts(values, _kind(column), 1) or [float(values[0])])[0]
    return middle // 1 if column.order else middle


class _BinnedColumn(NamedTuple):
    """A column's ordinary ``values``, which are in some ``rows`` of the sample, and their bins.

    The values of categories are their places in the order.
    """

    column: int
    described: Column
    rows: Indices
    values: Floats
    bins: Indices

    @classmethod
    def of(
        cls, column: int, described: Column, cells: Floats, codes: Collection[float]
    ) -> "_BinnedColumn":
        cells = described.ranks(cells) if described.order else cells
        rows = np.flatnonzero(~np.isnan(cells) & ~np.isin(cells, [*codes]))
        values = cells[rows]
        cuts = round_cuts(values, _kind(described), _N_CUTS)
        return cls(column, described, rows, values, np.searchsorted(cuts, values))

    def ranks(self, n_rows: int) -> Floats:
        """Return each row's bin, counted from the mean, where rows without a value also stand."""
        ranks = np.zeros(n_rows)
        ranks[self.rows] = self.bins - self.bins.sum() / max(len(self.bins), 1)
        return ranks

    def shape(self, weights: Floats, sums: Floats, folds: Indices) -> _Shape:
        """Return the shape, given each row's fold and its part of a `_Profile`."""
        n_bins = int(self.bins.max(initial=0)) + 1
        places = folds[self.rows] * n_bins + self.bins
        by_fold = np.array(
            [
                np.bincount(places, by_row[self.rows], _N_FOLDS * n_bins).reshape(_N_FOLDS, n_bins)
                for by_row in (weights, sums)
            ],
            float,
        )
        whole = _Profile(*by_fold.sum(axis=1))
        direction, straight = whole.best(may_turn=False)
        sign, turning = whole.best(may_turn=True)
        # Most columns fail the first test, which is far quicker.
        is_supported = whole.gain(turning) - whole.gain(straight) > _MARGIN and (
            _turn_gain(whole, [_Profile(*fold) for fold in by_fold.swapaxes(0, 1)]) > _MARGIN
        )
        if not is_supported:
            return _Shape(direction, None)
        is_extreme = sign * turning == (sign * turning).max()
        value = _middle(self.values[is_extreme[self.bins]], self.described)
        return _Shape(direction, Turn(self.column, value, sign))


def _is_ordered(f: Feature, problem: Problem) -> bool:
    if isinstance(f, CategoryFeature):
        return problem.table.columns[f.column].has_order
    return isinstance(f, NumericFeature)


def _pilot_terms(problem: Problem, indices: Indices, constraints: Constraints) -> Iterator[Floats]:
    """Yield the outputs of the features that have no order, and of each special code."""
    flags = [k for k, f in enumerate(problem.features) if not _is_ordered(f, problem)]
    if flags:
        yield from read_features(problem, flags, indices)
    for column, value in constraints.special_codes:
        yield problem.table.cells(indices, np.array([column]))[:, 0] == value


def _choose_shapes(
    problem: Problem, loss: Loss, constraints: Constraints, rng: np.random.Generator
) -> dict[int, _Shape]:
    """Return the shape of each ordered column that has a feature, apart from its special codes."""
    ordered = sorted({f.column for f in problem.features if _is_ordered(f, problem)})
    if not ordered:
        return {}
    size = min(2 * MEDIUM_SAMPLE, rows_in_budget(len(problem.features), 1 / 4))
    table = problem.table
    rows = sampled_rows(problem, loss, size, rng)
    columns = [
        _BinnedColumn.of(k, table.columns[k], cells, constraints.codes_of(k))
        for k, cells in zip(ordered, table.cells(rows.indices, np.array(ordered)).T, strict=True)
    ]
    ranks = [column.ranks(len(rows)) for column in columns]
    outputs = np.array([*ranks, *_pilot_terms(problem, rows.indices, constraints)], np.float32)
    terms = Candidates.of(range(len(outputs)), outputs, [TermTraits(1, 1.0)] * len(outputs))
    penalty = Penalty(0.0, _RIDGE * rows.dispersion(rows.shifted(rows.baseline)))
    pilot = StepwiseGLM.fitted(rows, penalty, terms, rng)
    # In units of log-likelihood, however noisy the target is.
    gradients, hessians = (
        d[0] / np.float64(rows.dispersion(pilot.scores)) for d in pilot.derivatives()
    )
    splitter = Splitter(problem.strata, problem.groups)
    folds = splitter.folds(_N_FOLDS, [int(rng.integers(2**32))])[rows.indices].astype(np.intp)
    return {
        column.column: column.shape(hessians, hessians * slope * rank - gradients, folds)
        for column, rank, slope in zip(columns, ranks, pilot.weights[0, 1:], strict=False)
    }


def with_automatic_shapes(
    constraints: Constraints,
    columns: Collection[int],
    context: FitContext,
    given: Sequence[Program],
    features: Sequence[Feature],
) -> Constraints:
    """Return the constraints with a direction or a turn for each of some columns.

    A column gets no turn that would rule out one of the ``given`` terms, which read ``features``.
    """

    def suits_given(turn: Turn) -> bool:
        turning = Constraints(turns=(turn,), orders=constraints.orders)
        return all(weight_sign(p, features, turning) is not None for p in given)

    problem = context.pool.data.whole_problem(context.outputs[0])
    shapes = _choose_shapes(problem, context.loss, constraints, context.rng)
    directions = {}
    turns = []
    for k in shapes.keys() & columns:
        direction, turn = shapes[k]
        if turn and suits_given(turn):
            turns.append(turn)
        else:
            directions[k] = direction
    return constraints.with_shapes(directions, turns)
