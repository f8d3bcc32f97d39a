"""Lowering a model to a graph that does the same arithmetic in the same order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._model.features import CategoryFeature, Feature, MissingFeature
from .._model.model import MAX_LOG, Calibration, DecisionFunction, Link, Model
from .._model.neutral import factor_table
from .._model.operators import LIMIT, N_REGISTERS, OPERATORS, Instruction
from .._model.program import Program
from .graph import Graph, Node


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
    row, c = OPERATORS[instruction.op], g.number(instruction.constant)
    if table := factor_table(instruction, features):
        return (g.mul if row.multiplies else g.add)(r, _feature(g, table))
    return row.formula(g, r, v, c)


def _output(
    g: Graph, program: Program, inputs: Mapping[int, Node], features: Sequence[Feature]
) -> Node:
    """Return the node of a program's output."""
    slots = dict.fromkeys(range(N_REGISTERS), g.number(0))
    slots |= {N_REGISTERS + k: inputs[k] for k in program.inputs}
    for i in program.instructions:
        result = _result(g, i, slots[i.target], slots[i.source], features)
        slots[i.target] = g.clip(result, -LIMIT, LIMIT)
    return slots[0]


def lower_term(g: Graph, program: Program, features: Sequence[Feature]) -> Node:
    """Return the node of a program that reads only features."""
    return _output(
        g, program, {k: _feature(g, features[k]) for k in sorted(program.inputs)}, features
    )


def _calibrated(g: Graph, raw: Node, calibration: Calibration) -> Node:
    """Return the calibration of ``raw``, as a binary search over the knots."""
    knots, scores = calibration.knots, calibration.scores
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
    outputs, squashed, raw = list[Node](), list[Node](), g.number(function.intercept)
    for program, weight in zip(function.programs, function.weights, strict=True):
        outputs.append(_output(g, program, inputs, function.features))
        squashed.append(g.tanh(g.mul(outputs[-1], g.number(0.5))))
        inputs[len(inputs)] = squashed[-1]
        raw = g.add(raw, g.mul(g.number(weight), squashed[-1] if function.vote else outputs[-1]))
    score = _calibrated(g, raw, function.calibration) if function.calibration else raw
    return LoweredFunction(outputs, squashed, raw, score)


def lower(model: Model, graph: Graph) -> list[LoweredFunction]:
    """Return the nodes of each of the model's decision functions."""
    return [_function(graph, function) for function in model.functions]


def exported_roots(model: Model, graph: Graph | None = None) -> list[Node]:
    """Return the node of each of a classifier's scores, or of a regressor's prediction."""
    graph = graph or Graph()
    scores = [own.score for own in lower(model, graph)]
    if model.link is Link.LOG:
        return [graph.exp(graph.clip(scores[0], -MAX_LOG, MAX_LOG))]
    return scores
