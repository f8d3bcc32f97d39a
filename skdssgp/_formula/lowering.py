"""Lowering a model to a graph that does the same arithmetic in the same order."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from .._model.features import CategoryFeature, Feature, MissingFeature, NumericFeature
from .._model.model import MAX_LOG, Calibration, DecisionFunction, Link, Model
from .._model.neutral import factor_table
from .._model.operators import LIMIT, N_REGISTERS, OPERATORS, Instruction, Op
from .._model.program import Program
from .._utils.warnings import listing
from .graph import Graph, Node, columns_under


class LoweredFunction(NamedTuple):
    """The nodes of a decision function: program outputs, their squashed forms, and the scores."""

    outputs: list[Node]
    squashed: list[Node]
    raw: Node
    score: Node


def _feature(g: Graph, f: Feature) -> Node:
    if isinstance(f, MissingFeature):
        flag = g.node("missing", value=MissingFeature(f.column), low=0.0, high=1.0)
        return g.add(g.mul(g.number(f.missing - f.present), flag), g.number(f.present))
    if isinstance(f, CategoryFeature):
        values = *f.values, f.missing, f.unseen
        return g.node("lookup", value=f, low=min(values), high=max(values))
    clipped = g.node("input", value=f, low=f.low, high=f.high)
    return g.div(g.sub(clipped, g.number(f.centre)), g.number(f.scale))


def _result(
    g: Graph, instruction: Instruction, r: Node, v: Node, features: Sequence[Feature]
) -> Node:
    """Return the node of an instruction's new register, before clipping."""
    row = OPERATORS[instruction.op]
    c = g.number(instruction.constant)
    if table := factor_table(instruction, features):
        return (g.mul if row.multiplies else g.add)(r, _feature(g, table))
    return row.formula(g, r, v, c)


def _run(
    g: Graph, program: Program, inputs: Mapping[int, Node], features: Sequence[Feature]
) -> tuple[Node, list[Node]]:
    """Return the node of a program's output, and of each instruction's operand or base."""
    slots = dict.fromkeys(range(N_REGISTERS), g.number(0))
    operands = []
    slots |= {N_REGISTERS + k: inputs[k] for k in program.inputs}
    for i in program.instructions:
        operands.append(slots[i.target if i.op is Op.POWER else i.source])
        result = _result(g, i, slots[i.target], slots[i.source], features)
        slots[i.target] = g.clip(result, -LIMIT, LIMIT)
    return slots[0], operands


def _inputs(g: Graph, program: Program, features: Sequence[Feature]) -> dict[int, Node]:
    return {k: _feature(g, features[k]) for k in sorted(program.inputs)}


def lower_term(g: Graph, program: Program, features: Sequence[Feature]) -> Node:
    """Return the node of a program that reads only features."""
    return _run(g, program, _inputs(g, program, features), features)[0]


class Fault(NamedTuple):
    """A node that is 1 where an offset has no value. The ``cause`` has a gap for the columns."""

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
    for f in (features[k] for k in sorted(program.inputs) if features[k].column in required):
        flag: Feature = MissingFeature(f.column)
        if isinstance(f, CategoryFeature):
            flag = CategoryFeature(f.column, (0.0,) * len(f.values), 1.0, 0.0)
        faults.append((_feature(g, flag), "column {} has missing values"))
        if isinstance(f, NumericFeature):
            cell = g.abs(g.node("input", value=f, low=f.low, high=f.high))
            faults.append((g.choose(cell, f.high / 2, one, zero), "column {} has infinite values"))
    operands = _run(g, program, _inputs(g, program, features), features)[1]
    for i, v in zip(program.instructions, operands, strict=True):
        if i.op is Op.LOG:
            cause = "it takes the log of zero or less, from {}"
            faults.append((g.choose(v, 0.0, zero, one), cause))
        if i.op is Op.SQRT or (i.op is Op.POWER and i.constant % 1):
            cause = "it takes the root of a negative number, from {}"
            faults.append((g.choose(g.sub(zero, v), 0.0, one, zero), cause))
        if i.op is Op.DIV or (i.op is Op.POWER and i.constant < 0):
            cause = "it divides by zero, from {}"
            faults.append((g.choose(g.abs(v), 0.0, zero, one), cause))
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
            negated = g.sub(g.number(0), inside)
            return g.choose(negated, -knots[middle], between(first, middle), between(middle, last))
        slope = (scores[last] - scores[first]) / (knots[last] - knots[first])
        rise = g.mul(g.number(slope), g.sub(inside, g.number(knots[first])))
        return g.add(rise, g.number(scores[first]))

    beyond = g.sub(raw, inside)
    tail = g.div(beyond, g.add(g.abs(beyond), g.number(knots[-1] - knots[0])))
    top = g.number(scores[-1])
    return g.add(
        g.choose(g.sub(g.number(0), inside), -knots[-1], between(0, len(knots) - 1), top), tail
    )


def _function(g: Graph, function: DecisionFunction) -> LoweredFunction:
    inputs = {k: _feature(g, f) for k, f in enumerate(function.features)}
    outputs = list[Node]()
    squashed = list[Node]()
    raw = g.number(function.intercept)
    for program, weight in zip(function.programs, function.weights, strict=True):
        outputs.append(_run(g, program, inputs, function.features)[0])
        squashed.append(g.squash(outputs[-1]))
        inputs[len(inputs)] = squashed[-1]
        raw = g.add(raw, g.mul(g.number(weight), squashed[-1] if function.vote else outputs[-1]))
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
    roots = [own.score for own in lowered]
    if model.is_capped:
        offset = lowered[0].outputs[0] if model.has_offset else g.number(0)
        roots = [g.min(roots[0], g.add(offset, g.number(model.max_score)))]
    if model.link is Link.LOG:
        roots = [g.apply("exp", g.clip(roots[0], -MAX_LOG, MAX_LOG))]
    if model.has_offset:
        faults = offset_faults(g, function.programs[0], function.features, model.required_columns)
        count = reduce(g.add, (fault.node for fault in faults), g.number(0))
        roots = [root if count.equals(0) else g.node("refuse", count, root) for root in roots]
    return roots
