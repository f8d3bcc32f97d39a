"""Lowering a model to a graph that does the same arithmetic in the same order."""

from collections.abc import Sequence
from typing import NamedTuple

from .._model.features import CategoryFeature, Feature, MissingFeature, NumericFeature
from .._model.model import MAX_LOG, Calibration, DecisionFunction, Link, Model
from .._model.neutral import factor_table
from .._model.operators import LIMIT, N_REGISTERS, OPERATORS, Op
from .._model.program import Program
from .._utils.warnings import listing
from .graph import Graph, Node, columns_under


class LoweredFunction(NamedTuple):
    """The nodes of a decision function: program outputs, their squashed forms, and the scores."""

    outputs: list[Node]
    squashed: list[Node]
    raw: Node
    score: Node


def _feature(g: Graph, feature: Feature) -> Node:
    if isinstance(feature, CategoryFeature):
        return g.lookup(feature)
    if isinstance(feature, MissingFeature):
        flag = g.missing(feature.column)
        step = g.number(feature.missing - feature.present)
        return g.add(g.mul(step, flag), g.number(feature.present))
    centred = g.sub(g.input(feature), g.number(feature.centre))
    return g.div(centred, g.number(feature.scale))


def _run(
    g: Graph, program: Program, features: Sequence[Feature], layers: Sequence[Node] = ()
) -> tuple[Node, list[Node]]:
    """Return the node of a program's output, and of each instruction's operand or base.

    The program's inputs are the ``features``, and then the squashed outputs of earlier ``layers``.
    """
    slots = {
        N_REGISTERS + k: _feature(g, features[k])
        if k < len(features)
        else layers[k - len(features)]
        for k in sorted(program.inputs)
    }
    slots |= dict.fromkeys(range(N_REGISTERS), g.number(0))
    operands = []
    for instruction in program.instructions:
        op, target, source, constant = instruction
        operands.append(slots[target if op is Op.POWER else source])
        number = g.number(constant)
        if table := factor_table(instruction, features):
            combine = g.mul if OPERATORS[op].multiplies else g.add
            result = combine(slots[target], g.lookup(table))
        else:
            result = OPERATORS[op].formula(g, slots[target], slots[source], number)
        slots[target] = g.clip(result, -LIMIT, LIMIT)
    return slots[0], operands


def lower_term(g: Graph, program: Program, features: Sequence[Feature]) -> Node:
    """Return the node of a program that reads only features."""
    return _run(g, program, features)[0]


class Fault(NamedTuple):
    """A node that is 1 where an offset has no value. ``cause`` is a template for the columns."""

    node: Node
    columns: frozenset[int]
    cause: str


def offset_faults(
    g: Graph, program: Program, features: Sequence[Feature], required: Sequence[int]
) -> list[Fault]:
    """Return the ways in which an offset can lack a value.

    Other terms fill in missing cells and guard their operations. In an offset that would be a
    silent error: a policy with no exposure would count as one of a whole year.
    """
    faults = []
    one = g.number(1)
    zero = g.number(0)
    for k in sorted(program.inputs):
        feature = features[k]
        if feature.column not in required:
            continue
        if isinstance(feature, CategoryFeature):
            zeros = (0.0,) * len(feature.values)
            flag = g.lookup(CategoryFeature(feature.column, zeros, missing=1.0, unseen=0.0))
        else:
            flag = g.missing(feature.column)
        faults.append((flag, "column {} has missing values"))
        if isinstance(feature, NumericFeature):
            is_infinite = g.choose(g.abs(g.input(feature)), feature.high / 2, one, zero)
            faults.append((is_infinite, "column {} has infinite values"))
    _, operands = _run(g, program, features)
    for (op, _, _, exponent), operand in zip(program.instructions, operands, strict=True):
        if op is Op.LOG:
            cause = "it takes the log of zero or less, from {}"
            faults.append((g.choose(operand, 0.0, zero, one), cause))
        if op is Op.SQRT or (op is Op.POWER and exponent % 1):
            cause = "it takes the root of a negative number, from {}"
            faults.append((g.choose(g.negated(operand), 0.0, one, zero), cause))
        if op is Op.DIV or (op is Op.POWER and exponent < 0):
            cause = "it divides by zero, from {}"
            faults.append((g.choose(g.abs(operand), 0.0, zero, one), cause))
    return [Fault(node, columns_under(node), cause) for node, cause in faults]


def offset_refusal(model: Model) -> str:
    """Return the message of an export that meets a row without an offset."""
    function = model.functions[0]
    names = [model.columns[k].name for k in sorted(function.columns_of(function.programs[0]))]
    return f"The offset has no finite value on some rows: see column {listing(names)}."


def _calibrated(g: Graph, raw: Node, calibration: Calibration) -> Node:
    """Return the calibration of ``raw``, as a binary search over the knots."""
    knots = calibration.knots
    scores = calibration.scores
    inside = g.clip(raw, knots[0], knots[-1])

    def between(first: int, last: int) -> Node:
        if last - first > 1:
            middle = (first + last) // 2
            # Negated, so that a knot belongs to the segment that starts there and is exact.
            negated = g.negated(inside)
            return g.choose(negated, -knots[middle], between(first, middle), between(middle, last))
        slope = (scores[last] - scores[first]) / (knots[last] - knots[first])
        rise = g.mul(g.number(slope), g.sub(inside, g.number(knots[first])))
        return g.add(rise, g.number(scores[first]))

    beyond = g.sub(raw, inside)
    tail = g.div(beyond, g.add(g.abs(beyond), g.number(knots[-1] - knots[0])))
    top = g.number(scores[-1])
    interpolated = g.choose(g.negated(inside), -knots[-1], between(0, len(knots) - 1), top)
    return g.add(interpolated, tail)


def _function(g: Graph, function: DecisionFunction) -> LoweredFunction:
    # Exports write nodes in the order in which they were made, so the features come first.
    for feature in function.features:
        _feature(g, feature)
    outputs = list[Node]()
    squashed = list[Node]()
    raw = g.number(function.intercept)
    for program, weight in zip(function.programs, function.weights, strict=True):
        output, _ = _run(g, program, function.features, layers=squashed)
        outputs.append(output)
        squashed.append(g.squash(output))
        raw = g.add(raw, g.mul(g.number(weight), squashed[-1] if function.vote else output))
    score = _calibrated(g, raw, function.calibration) if function.calibration else raw
    return LoweredFunction(outputs, squashed, raw, score)


def lower(model: Model, graph: Graph) -> list[LoweredFunction]:
    """Return the nodes of each of the model's decision functions."""
    return [_function(graph, function) for function in model.functions]


def exported_roots(model: Model, graph: Graph | None = None) -> list[Node]:
    """Return the node of each of a classifier's scores, or of a regressor's prediction."""
    g = graph or Graph()
    lowered = lower(model, g)
    function = model.functions[0]
    roots = [nodes.score for nodes in lowered]
    if model.is_capped:
        offset = lowered[0].outputs[0] if model.has_offset else g.number(0)
        roots = [g.min(roots[0], g.add(offset, g.number(model.max_score)))]
    if model.link is Link.LOG:
        roots = [g.apply("exp", g.clip(roots[0], -MAX_LOG, MAX_LOG))]
    if model.has_offset:
        faults = offset_faults(g, function.programs[0], function.features, model.required_columns)
        count = g.sum(fault.node for fault in faults)
        roots = [root if count.equals(0) else g.node("refuse", count, root) for root in roots]
    return roots
