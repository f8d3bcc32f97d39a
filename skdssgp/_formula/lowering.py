"""Lowering a model to a graph that does the same arithmetic in the same order."""

from typing import NamedTuple

from .._model.features import CategoryFeature, Feature, MissingFeature
from .._model.model import Calibration, DecisionFunction, Model
from .._model.operators import LIMIT, N_REGISTERS, OPERATORS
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
        return g.node("missing", value=f, low=0.0, high=1.0)
    if isinstance(f, CategoryFeature):
        values = *f.values, f.missing, f.unseen
        return g.node("lookup", value=f, low=min(values), high=max(values))
    clipped = g.node("input", value=f, low=f.low, high=f.high)
    return g.div(g.sub(clipped, g.number(f.centre)), g.number(f.scale))


def _output(g: Graph, program: Program, inputs: list[Node]) -> Node:
    """Return the node of a program's output."""
    slots = [g.number(0)] * N_REGISTERS + inputs
    for op, target, source, constant in program.instructions:
        # Nodes are numbered as they are made, and exports name their variables by those numbers.
        c, _ = g.number(constant), g.number(1)
        result = OPERATORS[op].formula(g, slots[target], slots[source], c)
        slots[target] = g.clip(result, -LIMIT, LIMIT)
    return slots[0]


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
    inputs, outputs, raw = (
        [_feature(g, f) for f in function.features],
        [],
        g.number(function.intercept),
    )
    for program, weight in zip(function.programs, function.weights, strict=True):
        outputs.append(_output(g, program, inputs))
        inputs.append(g.tanh(g.mul(outputs[-1], g.number(0.5))))
        raw = g.add(raw, g.mul(g.number(weight), inputs[-1] if function.vote else outputs[-1]))
    score = _calibrated(g, raw, function.calibration) if function.calibration else raw
    return LoweredFunction(outputs, inputs[len(function.features) :], raw, score)


def lower(model: Model) -> list[LoweredFunction]:
    """Return the nodes of each of the model's decision functions, in one graph."""
    graph = Graph()
    return [_function(graph, function) for function in model.functions]
