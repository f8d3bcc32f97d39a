"""Choosing the variables of a fit: the features, derived programs, and their thresholds."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._formula.signs import weight_sign
from ..._kernels.factors import GATE_OVER, GATE_UNDER, HINGE_OVER, HINGE_UNDER, LINEAR, MAX_BINS
from ..._model.constraints import Turn
from ..._model.features import Feature, NumericFeature
from ..._model.model import Link
from ..._model.operators import WAVES, Op
from ..._model.program import Program
from ..._training.parallel.stopping import StopToken
from ..._training.preprocessing.problem import Problem, Sample
from ..._training.preprocessing.thresholds import candidate_thresholds, cuts_between
from ..._training.sums import read_features
from ..._utils.floats import HUGE
from ..._utils.memory import rows_in_budget
from ..._utils.sampling import MEDIUM_SAMPLE, SMALL_SAMPLE
from ..._utils.typing import Floats
from ..constraints.support import with_supported_cuts
from ..params import ROWS_PER_TERM, TrainerParams
from ..variables import Variable
from .derived import DerivedSearch
from .kinds import allowed_kinds, with_ends
from .laws import law_terms
from .score_tests import GradientSample

# The outputs that are tested. Random mixtures of more keep the cost from growing with the classes.
_MAX_OUTPUTS = 4
# The variables whose best threshold is added to those that are spread over their values.
_N_BEST_CUTS = 3


def max_cuts(problem: Problem) -> int:
    """Return how many thresholds a variable gets. More than the rows can tell apart cost time."""
    return min(math.ceil(5 * math.sqrt(problem.n_informative + ROWS_PER_TERM)), MAX_BINS - 2)


def program_variable(program: Program, values: Any, n_cuts: int, ops: Collection[Op]) -> Variable:
    """Return a program as a variable, with thresholds from a sample of its ``values``."""
    finite = np.nan_to_num(np.atleast_1d(values).astype(float)).clip(-HUGE, HUGE)
    cuts = np.array(cuts_between(finite, 0.0, 1.0, None, n_cuts) or [0.0])
    return Variable(program, cuts, allowed_kinds(finite, ops))


def _uncentred(features: Sequence[Feature]) -> dict[int, int]:
    """Return for each column's uncentred feature, which is its second, the place of its first."""
    first: dict[int, int] = {}
    return {
        k: first[f.column]
        for k, f in enumerate(features)
        if isinstance(f, NumericFeature) and first.setdefault(f.column, k) != k
    }


class _Constructor:
    """Makes variables, and judges them by score tests on the gradients of the constant model."""

    def __init__(
        self, problem: Problem, params: TrainerParams, baseline: Floats, rng: np.random.Generator
    ) -> None:
        self._problem = problem
        self._params = params
        self._baseline = baseline
        self._rng = rng
        self._n_cuts = max_cuts(problem)
        every = range(len(problem.features))
        size = max(min(SMALL_SAMPLE, rows_in_budget(len(every), 1 / 8)), 512)
        self.sample = problem.sample(size, rng)
        figures = self._figures(every, self.sample)
        halves = np.array_split(rng.permutation(len(self.sample.y)), 2)
        self.whole, *self.halves = (
            GradientSample.of(*figures, rows) for rows in (slice(None), *halves)
        )

    def _figures(self, features: Sequence[int], sample: Sample) -> tuple[Any, Any, Floats]:
        """Return some features on a sample, the constant model's gradients, and the weights."""
        values = read_features(self._problem, features, sample.rows)
        rows = self._problem.rows(self._params.loss, sample.rows, sample.weights).tempered()
        gradients: Any = rows.loss.gradient_hessian(rows.y, rows.shifted(self._baseline))[0]
        if len(gradients) > _MAX_OUTPUTS:
            mixtures = np.random.default_rng(0).normal(size=(_MAX_OUTPUTS, len(gradients)))
            gradients = mixtures @ gradients
        return (
            dict(zip(features, values, strict=True)),
            gradients[:, : len(sample.y)],
            rows.weights[: len(sample.y)].astype(float),
        )

    def is_allowed(self, program: Program) -> bool:
        sign = weight_sign(program, self._problem.model_features, self._params.constraints)
        return sign is not None and program.uses_only(self._params.ops)

    def _kinds(self, values: Any, feature: NumericFeature | None = None) -> tuple[bool, ...]:
        """Return `allowed_kinds`, which are all if a straight line explains more than any gate."""
        guarded = allowed_kinds(with_ends(values, feature), self._params.ops)
        if all(guarded):
            return guarded
        gate, line = self.whole.gains(values)[:, 0]
        return (True,) * len(guarded) if line - gate > 0.1 * (gate + len(values)) else guarded

    def feature_variables(self, searched: Sequence[int]) -> Iterator[Variable]:
        problem = self._problem
        has_gates = Op.GATE_ABOVE in self._params.ops
        problem = replace(
            problem, model_features=tuple(problem.model_features[k] for k in searched)
        )
        all_cuts = candidate_thresholds(problem, self._rng, self._n_cuts)
        for k, cuts in zip(searched, all_cuts, strict=True):
            kinds = (True,) * (LINEAR + 1)
            if isinstance(f := problem.features[k], NumericFeature):
                kinds = self._kinds(self.whole.inputs[k], f)
            # A hinge on categories is hard to read, and on two values it is only a gate.
            if has_gates and (len(cuts) == 1 or not isinstance(f, NumericFeature)):
                kinds = (*kinds[:HINGE_OVER], False, False, kinds[LINEAR])
            yield Variable(k, cuts[: MAX_BINS - 1], kinds)

    def derived_variable(self, program: Program) -> Variable:
        (values,) = self.whole.outputs([program])
        # A gate on an increasing function of a column is one on the column.
        has_gates = len(program) > 1 or program.instructions[0].op in WAVES.values()
        kinds = has_gates, has_gates, *self._kinds(values)[HINGE_OVER:]
        variable = program_variable(program, values, self._n_cuts, self._params.ops)
        return variable._replace(kinds=kinds)

    def add_best_cuts(self, variables: list[Variable]) -> None:
        """Give the variables with the best gates their best threshold, which a sharp rule needs."""
        values = np.array(
            [self.whole.values(variable.source) for variable in variables], np.float32
        )
        gains = self.whole.gate_gains(values) * [
            variable.kinds[GATE_OVER] for variable in variables
        ]
        sample = self._problem.sample(MEDIUM_SAMPLE, self._rng)
        for k in np.argsort(-gains, kind="stable")[:_N_BEST_CUTS].tolist():
            source, cuts, kinds = variables[k]
            if kinds[GATE_OVER] and len(cuts) < MAX_BINS - 1:
                cuts = np.union1d(cuts, self._best_cut(variables[k], sample))
                variables[k] = Variable(source, cuts, kinds)

    def _best_cut(self, variable: Variable, sample: Sample) -> list[float]:
        """Return a threshold that clearly beats a variable's own, or none."""
        source = variable.source
        table = self._problem.table
        features = [source] if isinstance(source, int) else sorted(source.inputs)
        rows = GradientSample.of(*self._figures(features, sample), slice(None))
        values = rows.values(source)
        pair = rows.best_split(values, variable.cuts)
        if not isinstance(source, int):
            return cuts_between(values[pair].astype(float), 0.0, 1.0, None, 1)
        if not isinstance(f := self._problem.features[source], NumericFeature):
            return []
        cells = table.cells(sample.rows[pair], np.array([f.column]))
        cells = np.where(np.isnan(cells), f.fill, cells).clip(f.low, f.high)
        return cuts_between(cells, f.centre, f.scale, table.columns[f.column].kind, 1)


def _sides(variable: Variable, problem: Problem, turns: Mapping[int, Turn]) -> list[Variable]:
    """Return a variable, or if its column has a turn, one for each side with factors only there."""
    source, cuts, kinds = variable
    f = problem.features[source] if isinstance(source, int) else None
    if not isinstance(f, NumericFeature) or f.column not in turns:
        return [variable]
    is_before = cuts < (turns[f.column].value - f.centre) / f.scale
    return [
        Variable(source, cuts[side], tuple(flag and k in allowed for k, flag in enumerate(kinds)))
        for side, allowed in (
            (is_before, (GATE_UNDER, HINGE_UNDER)),
            (~is_before, (GATE_OVER, HINGE_OVER)),
        )
        if side.any()
    ]


def construct(
    problem: Problem,
    params: TrainerParams,
    baseline: Floats,
    rng: np.random.Generator,
    stop: StopToken,
) -> tuple[list[Variable], list[Program]]:
    """Return the features and then the derived programs as variables, and the terms of any law."""
    constructor = _Constructor(problem, params, baseline, rng)
    centred = _uncentred(problem.features)
    searched = [k for k in range(len(problem.features)) if k not in centred]
    variables = [*constructor.feature_variables(searched)]
    law = list[Program]()
    if len(problem.y) < 2 * ROWS_PER_TERM or not variables:
        return variables, law
    cuts = {variable.source: variable.cuts for variable in variables}
    if many_valued := [k for k, first in centred.items() if len(cuts[first]) > 1]:
        derived = DerivedSearch(constructor.halves, many_valued, params.ops)
        found = dict.fromkeys([*derived.functions(), *derived.contrasts(), *derived.monomials()])
        variables += map(constructor.derived_variable, filter(constructor.is_allowed, found))
        if params.loss.link is Link.IDENTITY:
            law = law_terms(problem, many_valued, constructor.sample, params.ops, stop)
    constructor.add_best_cuts(variables)
    turns = {turn.column: turn for turn in params.constraints.turns}
    variables = [side for variable in variables for side in _sides(variable, problem, turns)]
    if (min_support := params.constraints.min_support) > 1:
        variables = with_supported_cuts(problem, variables, params.ops, min_support)
    return variables, law
