"""Rewriting steps for a reader: constants folded, and thresholds in the user's units.

This reorders arithmetic, so the last digits may change. Beside the leaves, ``abs``, ``tanh``,
``min``, ``max`` and ``nonzero``, the result has these nodes:

- ``sum``: its value is a coefficient for each argument, and then a constant;
- ``product`` and ``ratio``;
- ``test``: 1 or 0, by comparing its argument; its value is the sign and the threshold;
- ``member``: 1 or 0; its value is a `Members`.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from .._model.features import NumericFeature
from .._utils.decimals import significant
from .graph import Graph, Node, reachable


class Members(NamedTuple):
    """The cell is among these categories or, if ``negated``, is not."""

    column: int
    codes: tuple[int, ...]
    missing: bool
    negated: bool


class Linear(NamedTuple):
    parts: dict[Node, float]
    constant: float = 0.0

    def times(self, factor: float) -> "Linear":
        parts = {node: factor * own for node, own in self.parts.items() if factor * own}
        return Linear(parts, factor * self.constant)

    def plus(self, other: "Linear") -> "Linear":
        parts = {n: self.parts.get(n, 0) + other.parts.get(n, 0) for n in self.parts | other.parts}
        return Linear({n: own for n, own in parts.items() if own}, self.constant + other.constant)


def _of(node: Node, factor: float = 1.0) -> Linear:
    return Linear({node: factor})


def _tidy(value: float, feature: NumericFeature) -> float:
    """Undo the rounding of a round trip through the feature's scale."""
    return significant(round(value, 10 - math.floor(math.log10(feature.scale))), 15) + 0.0


class Folder:
    def __init__(self, roots: Iterable[Node]) -> None:
        self.graph, nodes = Graph(), reachable(roots)
        uses = Counter(arg for node in nodes for arg in node.args)
        self.forms: dict[Node, Linear] = {}
        for node in nodes:
            if node.op != "above":
                form = self._fold(node)
                # A shared sum stays whole, so that it is written once.
                is_shared = uses[node] > 1 and len(form.parts) > 1
                self.forms[node] = _of(self.whole(form)) if is_shared else form

    def whole(self, form: Linear) -> Node:
        if not form.parts:
            return self.graph.number(form.constant)
        if not form.constant and list(form.parts.values()) == [1]:
            return next(iter(form.parts))
        return self.graph.node("sum", *form.parts, value=(*form.parts.values(), form.constant))

    def _on_input(self, form: Linear) -> tuple[Node, float, float] | None:
        """For a form in one column: the input, its slope, and its value where the form is zero."""
        if len(form.parts) != 1:
            return None
        ((node, slope),) = form.parts.items()
        root = -form.constant / slope
        if node.op == "sum" and len(node.args) == 1 and node.value[0] == 1:
            node, root = node.args[0], root - node.value[1]
        if node.op != "input" or not math.isfinite(root):
            return None
        return node, slope, _tidy(root, node.value)

    def _factored(self, form: Linear, signed: bool = True) -> tuple[float, Node]:
        """A coefficient and a node. Unless ``signed``, the coefficient is positive."""
        if len(form.parts) != 1:
            return 1.0, self.whole(form)
        ((node, slope),) = form.parts.items()
        factor = slope if signed else abs(slope)
        # A coefficient that grew without limit would overflow where the program does not.
        if not 1e-100 < abs(factor) < 1e100 and node.op != "sum":
            return 1.0, self.whole(form)
        sign = slope / factor
        if on_input := self._on_input(form):
            return factor, self.whole(Linear({on_input[0]: sign}, -sign * on_input[2]))
        return factor, self.whole(Linear({node: sign}, form.constant / factor))

    def _product(self, a: Linear, b: Linear) -> Linear:
        if not a.parts or not b.parts:
            return a.times(b.constant) if a.parts else b.times(a.constant)
        (first, x), (second, y) = self._factored(a), self._factored(b)
        if not 1e-100 < abs(first * second) < 1e100:
            return _of(self.graph.node("product", self.whole(a), self.whole(b)))
        return _of(self.graph.node("product", x, y), first * second)

    def _test(self, form: Linear, threshold: float, holds: bool) -> Linear:
        """1 where ``form > threshold`` is as ``holds`` says."""
        if not form.parts:
            return Linear({}, float((form.constant > threshold) == holds))
        ((node, slope), *others) = form.parts.items()
        if not others and node.op == "lookup":
            f = node.value
            *inside, missing, unseen = (
                (slope * value + form.constant > threshold) == holds
                for value in (*f.values, f.missing, f.unseen)
            )
            codes = tuple(code for code, own in enumerate(inside) if own != unseen)
            members = Members(f.column, codes, missing != unseen, unseen)
            return _of(self.graph.node("member", value=members))
        if not others and node.op == "missing" and (slope, form.constant) == (1, 0):
            return _of(node) if holds else _of(self.graph.node("test", node, value=("<=", 0.5)))
        if on_input := self._on_input(form.plus(Linear({}, -threshold))):
            node, slope, threshold = on_input
        else:
            node, slope = self.whole(form), 1.0
        sign = (">" if holds else "<=") if slope > 0 else ("<" if holds else ">=")
        return _of(self.graph.node("test", node, value=(sign, threshold)))

    def _fold(self, node: Node) -> Linear:
        g, op = self.graph, node.op
        if op == "number":
            return Linear({}, node.value)
        if not node.args:
            return _of(g.node(op, value=node.value))
        if op == "choose":
            condition, above, otherwise = node.args
            form, threshold = self.forms[condition.args[0]], condition.args[1].value
            holds = otherwise.equals(0)
            return self._product(
                self.forms[above if holds else otherwise], self._test(form, threshold, holds)
            )
        a, b = self.forms[node.args[0]], self.forms[node.args[-1]]
        if op == "sub" and node.args[0].op == "input" and not b.parts:
            # A centred column stays whole, or a large centre would swamp the other constants.
            return _of(self.whole(a.plus(b.times(-1))))
        if op in ("add", "sub"):
            return a.plus(b.times(1 if op == "add" else -1))
        if op == "mul":
            return self._product(a, b)
        if op == "div" and node.args[1].op == "number":
            return a.times(1 / b.constant)
        if op == "div":
            factor, numerator = self._factored(a)
            return _of(g.node("ratio", numerator, self.whole(b)), factor)
        if op == "abs" or (op == "max" and node.args[1].equals(0)):
            factor, inner = self._factored(a, signed=False)
            return _of(g.node(op, inner, *[g.number(0)] * (op == "max")), factor)
        return _of(g.node(op, *(self.whole(self.forms[arg]) for arg in node.args)))
