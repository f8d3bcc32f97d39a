"""Choosing the variables of a fit: the features, derived programs, and their thresholds."""

import math
from bisect import bisect
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels.factors import GATE_OVER, KIND_SHIFT, MAX_BINS, VARIABLE_SHIFT
from .._losses.base import Loss
from .._model.features import Feature, NumericFeature
from .._model.model import Link
from .._model.operators import Op
from .._model.program import Program
from .._preprocessing.problem import Problem, Sample
from .._preprocessing.thresholds import candidate_thresholds, cuts_between
from .._utils.memory import rows_in_budget
from .._utils.typing import Floats, Floats32
from .derived import DerivedSearch
from .laws import sparse_law
from .monomials import monomial_program
from .params import BoostingParams
from .rules import weight_sign
from .score_tests import GradientSample
from .support import with_supported_cuts
from .variables import Term, Variable, read_features

# A variable that reaches this many times its scale from its median has a heavy tail on that side.
HEAVY_TAIL = 30
_SAMPLE_ROWS, _SPLIT_ROWS = 4096, 2**14
# The variables whose best threshold is added to those that are spread over their values.
_N_BEST_CUTS = 3
# About minus the log of the chance that a given order of the rows parts the classes.
_MIN_RULE_EVIDENCE = 40


def allowed_kinds(values: Any, ops: Collection[Op]) -> tuple[bool, ...]:
    """Return which kinds of factor a variable allows, given a sample of it and its extremes.

    In a heavy tail one row could outweigh all others, so only gates read it. That is waived
    without gates.
    """
    ordered = np.sort(values).astype(float)
    median = ordered[len(ordered) // 2]
    distances = np.sort(np.abs(ordered[ordered != median] - median))
    reach = HEAVY_TAIL * distances[len(distances) * 3 // 4] if len(distances) else 0.0
    is_waived = Op.GATE_ABOVE not in ops
    above, below = (
        is_waived or ordered[-1] - median <= reach,
        is_waived or median - ordered[0] <= reach,
    )
    return True, True, above, below, above and below


def max_cuts(n_rows: int, statistic: float = math.inf) -> int:
    """Return the thresholds of a variable, given the score statistic of the table's best gate.

    More than the data can tell apart cost time, and make the sums differ by chance.
    """
    return int(min(max(min(4 * math.sqrt(n_rows), statistic / 10), 16), MAX_BINS - 2))


def program_variable(program: Program, values: Any, n_cuts: int, ops: Collection[Op]) -> Variable:
    """Return a program as a variable, with thresholds from a sample of its ``values``."""
    finite = np.nan_to_num(np.atleast_1d(values).astype(float)).clip(-1e18, 1e18)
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


def _inputs_and_gradients(
    problem: Problem, loss: Loss, baseline: Floats, indices: Sequence[int], sample: Sample
) -> tuple[dict[int, Floats32], Any]:
    """Return some features on a sample, and the gradients of the constant model."""
    inputs = dict(zip(indices, read_features(problem, indices, sample.rows), strict=True))
    scores = baseline.astype(np.float32)[:, None].repeat(len(sample.y), axis=1)
    gradients: Any = loss.gradient_hessian(loss.targets(sample.y), scores)[0]
    if len(gradients) > 4:  # a random sketch of the classes keeps the cost from growing with them
        gradients = np.random.default_rng(0).normal(size=(4, len(gradients))) @ gradients
    return inputs, gradients


class Construction(NamedTuple):
    """The variables of a fit, and any short model of them that leaves next to nothing to learn.

    That is a regressor's ``law``, a sum of programs; or a classifier's ``rule``, a single gate.
    """

    variables: list[Variable]
    law: list[Program]
    rule: Term


def _kinds(
    sample: GradientSample, values: Any, ops: Collection[Op], extremes: Sequence[float] = ()
) -> tuple[bool, ...]:
    """Return `allowed_kinds`, which are all if a straight line explains more than any gate."""
    guarded = allowed_kinds(np.append(values, extremes), ops)
    if all(guarded):
        return guarded
    gate, line = sample.gains(values)[:, 0]
    return (True,) * len(guarded) if line > 1.1 * gate + 0.1 * len(values) else guarded


def _feature_variables(
    problem: Problem,
    searched: Sequence[int],
    sample: GradientSample,
    ops: Collection[Op],
    n_cuts: int,
    rng: np.random.Generator,
) -> list[Variable]:
    own = replace(problem, model_features=tuple(problem.model_features[k] for k in searched))
    variables = []
    for k, cuts in zip(searched, candidate_thresholds(own, rng, n_cuts), strict=True):
        f = problem.features[k]
        if isinstance(f, NumericFeature):
            ends = [(x - f.centre) / f.scale for x in (f.low, f.high) if f.is_clipped]
            kinds = _kinds(sample, sample.inputs[k], ops, ends)
        else:  # a hinge on the values of categories is hard to read, and a gate names them
            kinds = True, True, Op.GATE_ABOVE not in ops, Op.GATE_ABOVE not in ops, True
        variables.append(Variable(k, cuts[: MAX_BINS - 1], kinds))
    return variables


def _derived_variable(
    program: Program, sample: GradientSample, ops: Collection[Op], n_cuts: int
) -> Variable:
    (values,) = sample.outputs([program])
    # A gate on an increasing function of a column is one on the column.
    has_gates = len(program) > 1 or program.instructions[0].op in (Op.SIN, Op.COS)
    kinds = has_gates, has_gates, *_kinds(sample, values, ops)[2:]
    return program_variable(program, values, n_cuts, ops)._replace(kinds=kinds)


def _best_cut(
    problem: Problem, loss: Loss, baseline: Floats, variable: Variable, sample: Sample
) -> tuple[list[float], bool]:
    """Return a threshold that clearly beats a variable's own, if any, and whether it is exact."""
    source = variable.source
    indices = [source] if isinstance(source, int) else sorted(source.inputs)
    inputs, gradients = _inputs_and_gradients(problem, loss, baseline, indices, sample)
    rows = GradientSample.of(inputs, gradients, sample.weights, slice(None))
    values = inputs[source] if isinstance(source, int) else rows.outputs([source])[0]
    pair, is_exact = rows.best_split(values, variable.cuts)
    f = problem.features[indices[0]]
    if not isinstance(source, int) or not isinstance(f, NumericFeature):
        return cuts_between(values[pair].astype(float), 0.0, 1.0, None, 1), is_exact
    cells = problem.table.cells(sample.rows[pair], np.array([f.column]))
    cells = np.where(np.isnan(cells), f.fill, cells).clip(f.low, f.high)
    return cuts_between(cells, f.centre, f.scale, problem.table.columns[f.column].kind, 1), is_exact


def _add_best_cuts(
    problem: Problem,
    loss: Loss,
    baseline: Floats,
    variables: list[Variable],
    gains: Floats,
    rng: np.random.Generator,
) -> Term:
    """Give the variables with the best ``gains`` their best threshold; return any exact rule."""
    sample, rules = problem.sample(_SPLIT_ROWS, rng), []
    # With few rows, or few of one class, some threshold may part the classes by chance.
    n_rare = min(problem.counts) if loss.link is Link.LOGIT else 0
    is_telling = n_rare * math.log(len(problem.y) / max(n_rare, 1)) > _MIN_RULE_EVIDENCE
    for k in np.argsort(-gains, kind="stable")[:_N_BEST_CUTS].tolist():
        source, cuts, kinds = variables[k]
        if kinds[GATE_OVER] and not (
            isinstance(source, int)
            and problem.features[source] is not problem.model_features[source]
        ):
            best, is_exact = _best_cut(problem, loss, baseline, variables[k], sample)
            if best and len(cuts := np.union1d(cuts, best)) < MAX_BINS:
                variables[k] = Variable(source, cuts, kinds)
                gate = (
                    k << VARIABLE_SHIFT | GATE_OVER << KIND_SHIFT | int(cuts.searchsorted(best[0]))
                )
                rules += [(gate,)] * (is_exact and is_telling)
    return min(rules, default=())


def construct(
    problem: Problem, params: BoostingParams, baseline: Floats, rng: np.random.Generator
) -> Construction:
    """Return the features and then the derived programs as variables, with any law or rule."""
    loss, ops, constraints = params.loss, params.ops, params.constraints

    def is_allowed(program: Program) -> bool:
        return weight_sign(program, problem.model_features, constraints) is not None

    centred, every = _uncentred(problem.features), range(len(problem.features))
    searched = [k for k in every if k not in centred]
    sample = problem.sample(max(min(_SAMPLE_ROWS, rows_in_budget(len(every), 1 / 8)), 512), rng)
    inputs, gradients = _inputs_and_gradients(problem, loss, baseline, every, sample)
    whole, *halves = (
        GradientSample.of(inputs, gradients, sample.weights, rows)
        for rows in (slice(None), *np.array_split(rng.permutation(len(sample.y)), 2))
    )
    gains = whole.gate_gains(
        np.array([inputs[k] for k in searched], np.float32).reshape(-1, len(sample.y))
    )
    statistic = gains.max(initial=0) * len(problem.y) / len(sample.y)
    # Coarser thresholds helped two classes, and harmed regression and more classes.
    n_cuts = max_cuts(len(problem.y), statistic if loss.link is Link.LOGIT else math.inf)
    variables = _feature_variables(problem, searched, whole, ops, n_cuts, rng)
    law = list[Program]()
    if len(sample.y) < 16 or not variables:
        return Construction(variables, law, ())
    if many_valued := [
        k for k, c in centred.items() if len(variables[bisect(searched, c) - 1].cuts) > 1
    ]:
        derived = DerivedSearch(halves, many_valued, ops, with_roots=loss.link is Link.IDENTITY)
        programs = [*filter(is_allowed, [*derived.functions(), *derived.monomials()])]
        variables += [_derived_variable(program, whole, ops, n_cuts) for program in programs]
        outputs = whole.outputs(programs).reshape(-1, len(sample.y))
        gains = np.append(gains, whole.gate_gains(outputs.astype(np.float32)))
        if loss.link is Link.IDENTITY:
            # A column is taken uncentred, since a law has no constant but its intercept.
            columns = [monomial_program(((k, 1),), ops) for k in derived.inputs]
            tried = [*dict.fromkeys([*columns, *derived.tried])]
            tried = [p for p in tried if p.uses_only(ops) and is_allowed(p)]
            lengths, y = list(map(len, tried)), loss.targets(sample.y)[0]
            law = [tried[k] for k in sparse_law(whole.outputs(tried), lengths, y, sample.weights)]
    gains = gains * [v.kinds[GATE_OVER] for v in variables]
    rule = _add_best_cuts(problem, loss, baseline, variables, gains, rng)
    if constraints.min_support > 1:  # this moves the thresholds that a rule refers to
        return Construction(
            with_supported_cuts(problem, variables, ops, constraints.min_support), law, ()
        )
    return Construction(variables, law, rule if {Op.ABOVE, Op.GATE_ABOVE} & set(ops) else ())
