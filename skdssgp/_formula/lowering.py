"""From a model to a graph that does the same arithmetic in the same order."""

from typing import NamedTuple

from .._model.features import CategoryFeature, Feature, MissingFeature
from .._model.model import Calibration, Model, Scorer
from .._model.operators import LIMIT, N_REGISTERS, Op
from .._model.program import Program
from .graph import Graph, Node


class Lowered(NamedTuple):
    """One scorer: each program's output and its squashed one, their sum, and that calibrated."""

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


def _step(g: Graph, op: Op, r: Node, v: Node, constant: float) -> Node:
    c, zero, one = g.number(constant), g.number(0), g.number(1)
    meaning = {
        Op.LOAD: lambda: c,
        Op.ADD: lambda: g.add(r, v),
        Op.SUB: lambda: g.sub(r, v),
        Op.MUL: lambda: g.mul(r, v),
        Op.ADD_SCALED: lambda: g.add(r, g.mul(c, v)),
        Op.DIV: lambda: g.div(r, g.nonzero(v)),
        Op.MIN: lambda: g.min(r, v),
        Op.MAX: lambda: g.max(r, v),
        Op.ABS: lambda: g.abs(r),
        Op.ABOVE: lambda: g.add(r, g.choose(v, constant, one, zero)),
        Op.BELOW: lambda: g.add(r, g.choose(v, constant, zero, one)),
        Op.RAMP_ABOVE: lambda: g.add(r, g.max(g.sub(v, c), zero)),
        Op.RAMP_BELOW: lambda: g.add(r, g.max(g.sub(c, v), zero)),
        Op.GATE_ABOVE: lambda: g.choose(v, constant, r, zero),
        Op.GATE_BELOW: lambda: g.choose(v, constant, zero, r),
        Op.HINGE_ABOVE: lambda: g.mul(r, g.max(g.sub(v, c), zero)),
        Op.HINGE_BELOW: lambda: g.mul(r, g.max(g.sub(c, v), zero)),
    }
    return g.clip(meaning[op](), -LIMIT, LIMIT)


def _output(g: Graph, program: Program, inputs: list[Node]) -> Node:
    slots = [g.number(0)] * N_REGISTERS + inputs
    for op, target, source, constant in program.instructions:
        slots[target] = _step(g, op, slots[target], slots[source], constant)
    return slots[0]


def _calibrated(g: Graph, raw: Node, line: Calibration) -> Node:
    knots, scores = line.knots, line.scores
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


def _scorer(g: Graph, scorer: Scorer) -> Lowered:
    inputs, outputs, raw = [_feature(g, f) for f in scorer.features], [], g.number(scorer.bias)
    for program, weight in zip(scorer.programs, scorer.weights, strict=True):
        outputs.append(_output(g, program, inputs))
        inputs.append(g.tanh(g.mul(outputs[-1], g.number(0.5))))
        raw = g.add(raw, g.mul(g.number(weight), inputs[-1] if scorer.vote else outputs[-1]))
    score = _calibrated(g, raw, scorer.calibration) if scorer.calibration else raw
    return Lowered(outputs, inputs[len(scorer.features) :], raw, score)


def lower(model: Model) -> list[Lowered]:
    graph = Graph()
    return [_scorer(graph, scorer) for scorer in model.scorers]
