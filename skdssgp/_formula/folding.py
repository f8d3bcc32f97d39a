"""Rewriting steps for a reader: constants folded, and thresholds in the user's units.

This reorders arithmetic, so the last digits may change. Beside the leaves, ``abs``, ``min``,
``max``, ``nonzero``, ``pow`` and the elementary functions, the result has these nodes:

- ``sum``: its value is a coefficient for each argument, and then a constant;
- ``product`` and ``ratio``;
- ``test``: 1 or 0, by comparing its argument; its value is the sign and the threshold;
- ``member``: 1 or 0; its value is a `Membership`.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._model.arithmetic import ArrayArithmetic
from .._model.features import CategoryFeature
from .._model.operators import OPERATORS, Op
from .._model.units import unscaled_threshold
from .._utils.decimals import significant
from .evaluation import FUNCTION_NODES
from .graph import Graph, Node, reachable


class Membership(NamedTuple):
    """The test that a cell is among these categories or, if ``negated``, is not."""

    column: int
    codes: tuple[int, ...]
    missing: bool
    negated: bool


class LinearForm(NamedTuple):
    """A constant plus a weighted sum of nodes."""

    parts: dict[Node, float]
    constant: float = 0.0

    def times(self, factor: float) -> "LinearForm":
        parts = {node: factor * own for node, own in self.parts.items() if factor * own}
        return LinearForm(parts, factor * self.constant)

    def plus(self, other: "LinearForm") -> "LinearForm":
        parts = {n: self.parts.get(n, 0) + other.parts.get(n, 0) for n in self.parts | other.parts}
        return LinearForm(
            {n: own for n, own in parts.items() if own}, self.constant + other.constant
        )


def _single(node: Node, factor: float = 1.0) -> LinearForm:
    return LinearForm({node: factor})


def _of_constants(op: str, args: list[float]) -> float:
    """Return a function of constants, with the guards of its opcode if it has one."""
    if op in ("log", "sqrt", "exp"):
        return float(OPERATORS[Op[op.upper()]].formula(ArrayArithmetic, 0.0, args[0], 0.0))
    if op == "pow":
        return float(OPERATORS[Op.POWER].formula(ArrayArithmetic, args[0], 0.0, args[1]))
    return float(FUNCTION_NODES[op](*args))


class ConstantFolder:
    """Rewrites each node under the roots as a linear form, in ``forms``."""

    def __init__(self, roots: Iterable[Node]) -> None:
        self.graph = Graph()
        nodes = reachable(roots)
        uses = Counter(arg for node in nodes for arg in node.args)
        self.forms: dict[Node, LinearForm] = {}
        # The sums of a condition and its mean times the test for neutral cells.
        self.neutral_conditions: set[Node] = set()
        for node in nodes:
            if node.op != "above":
                form = self._fold(node)
                # A shared sum stays whole, so that it is written once.
                is_shared = uses[node] > 1 and len(form.parts) > 1
                self.forms[node] = _single(self.as_node(form)) if is_shared else form

    def as_node(self, form: LinearForm) -> Node:
        """Return a linear form as one node."""
        if not form.parts:
            return self.graph.number(form.constant)
        if not form.constant and list(form.parts.values()) == [1]:
            return next(iter(form.parts))
        return self.graph.node("sum", *form.parts, value=(*form.parts.values(), form.constant))

    def _in_one_column(self, form: LinearForm) -> tuple[Node, float, float] | None:
        """Return the input, the slope and the root of a form in one column; else None."""
        if len(form.parts) != 1:
            return None
        ((node, slope),) = form.parts.items()
        root = -form.constant / slope
        if node.op == "sum" and len(node.args) == 1 and node.value[0] == 1:
            node, root = node.args[0], root - node.value[1]
        if node.op != "input" or not math.isfinite(root):
            return None
        return node, slope, unscaled_threshold(root, node.value)

    def _stays_whole(self, node: Node) -> bool:
        """Return whether ``1 - 2 * node`` reads better as a factor than ``-2 * (node - 0.5)``."""
        return node.op not in ("input", "sum")

    def _factored(self, form: LinearForm, signed: bool = True) -> tuple[float, Node]:
        """Return the form as a coefficient times a node. Unless ``signed``, it is positive."""
        if len(form.parts) != 1:
            return 1.0, self.as_node(form)
        ((node, slope),) = form.parts.items()
        if signed and form.constant and self._stays_whole(node):
            return 1.0, self.as_node(form)
        factor = slope if signed else abs(slope)
        # A coefficient that grew without limit would overflow where the program does not.
        if not 1e-100 < abs(factor) < 1e100 and node.op != "sum":
            return 1.0, self.as_node(form)
        sign = slope / factor
        if in_one_column := self._in_one_column(form):
            return factor, self.as_node(
                LinearForm({in_one_column[0]: sign}, -sign * in_one_column[2])
            )
        return factor, self.as_node(LinearForm({node: sign}, form.constant / factor))

    def product(self, a: LinearForm, b: LinearForm) -> LinearForm:
        """Return the product of two forms, with their coefficients taken out."""
        if not a.parts or not b.parts:
            return a.times(b.constant) if a.parts else b.times(a.constant)
        (first, x), (second, y) = self._factored(a), self._factored(b)
        if not 1e-100 < abs(first * second) < 1e100:
            return _single(self.graph.node("product", self.as_node(a), self.as_node(b)))
        return _single(self._times(x, y), first * second)

    def _ratio(self, a: LinearForm, b: LinearForm) -> LinearForm:
        factor, numerator = self._factored(a)
        if len(b.parts) == 1 and not b.constant:
            ((divisor, by),) = b.parts.items()
            if 1e-100 < abs(factor / by) < 1e100:
                return _single(self.graph.node("ratio", numerator, divisor), factor / by)
        return _single(self.graph.node("ratio", numerator, self.as_node(b)), factor)

    def _times(self, x: Node, y: Node) -> Node:
        """Return a product that is grouped from the left, as it is read."""
        if x is not y and y.op in ("product", "ratio") and y.args[0] is not y.args[1]:
            left = self._times(x, y.args[0])
            return (
                self._times(left, y.args[1])
                if y.op == "product"
                else self.graph.node("ratio", left, y.args[1])
            )
        return self.graph.node("product", x, y)

    def _membership(self, f: CategoryFeature, holds: Sequence[bool]) -> LinearForm:
        """Return the test that holds for the given categories, missing cells and unseen ones."""
        *inside, missing, unseen = holds
        codes = tuple(code for code, own in enumerate(inside) if own != unseen)
        if not codes and missing == unseen:
            return LinearForm({}, float(unseen))
        members = Membership(f.column, codes, missing != unseen, unseen)
        return _single(self.graph.node("member", value=members))

    def table(self, f: CategoryFeature) -> LinearForm:
        """Return a table; or if it is a condition, that and its value for neutral cells."""
        values = *f.values, f.missing, f.unseen
        if (
            len(others := set(values) - {0, 1}) > 1
            or 1 not in values
            or others - {f.missing, f.unseen}
        ):
            return _single(self.graph.node("lookup", value=f))
        form = self._membership(f, [value == 1 for value in values])
        for neutral in others:
            form = form.plus(self._membership(f, [v == neutral for v in values]).times(neutral))
            if len(form.parts) == 2:
                self.neutral_conditions.add(self.as_node(form))
        return form

    def _test(self, form: LinearForm, threshold: float, holds: bool) -> LinearForm:
        """Return the indicator of ``form > threshold``, or unless ``holds`` of its negation."""
        if not form.parts:
            return LinearForm({}, float((form.constant > threshold) == holds))
        ((node, slope), *others) = form.parts.items()
        inner = node.args[0] if node.op == "abs" else node
        if not others and inner.op == "lookup":
            f = inner.value
            values = (v if inner is node else abs(v) for v in (*f.values, f.missing, f.unseen))
            return self._membership(
                f, [(slope * v + form.constant > threshold) == holds for v in values]
            )
        if not others and node.op == "missing" and (slope, form.constant, threshold) == (1, 0, 0.5):
            return (
                _single(node)
                if holds
                else _single(self.graph.node("test", node, value=("<=", 0.5)))
            )
        if in_one_column := self._in_one_column(form.plus(LinearForm({}, -threshold))):
            node, slope, threshold = in_one_column
        elif not others and not form.constant and node.op in ("ratio", "product"):
            threshold = significant(threshold / slope, 14)
        else:
            node = self.as_node(form)
            slope = 1.0
        sign = (">" if holds else "<=") if slope > 0 else ("<" if holds else ">=")
        return _single(self.graph.node("test", node, value=(sign, threshold)))

    def _fold(self, node: Node) -> LinearForm:
        g = self.graph
        op = node.op
        if op == "number":
            return LinearForm({}, node.value)
        if op == "lookup":
            return self.table(node.value)
        if not node.args:
            return _single(g.node(op, value=node.value))
        if op == "choose":
            condition, above, otherwise = node.args
            form = self.forms[condition.args[0]]
            threshold = condition.args[1].value
            holds = otherwise.equals(0)
            return self.product(
                self.forms[above if holds else otherwise], self._test(form, threshold, holds)
            )
        a, b = self.forms[node.args[0]], self.forms[node.args[-1]]
        if not a.parts and not b.parts and op not in ("add", "sub", "mul", "div"):
            return LinearForm({}, _of_constants(op, [a.constant, b.constant][: len(node.args)]))
        if op == "sub" and node.args[0].op == "input" and not b.parts:
            # A centred column stays whole, or a large centre would swamp the other constants.
            return _single(self.as_node(a.plus(b.times(-1))))
        if op in ("add", "sub"):
            return a.plus(b.times(1 if op == "add" else -1))
        if op == "mul":
            return self.product(a, b)
        if op == "div" and not b.parts:
            return a.times(1 / b.constant)
        if op == "div":
            return self._ratio(a, b)
        if op == "abs" or (op == "max" and node.args[1].equals(0)):
            factor, inner = self._factored(a, signed=False)
            return _single(g.node(op, inner, *[g.number(0)] * (op == "max")), factor)
        args = (self.as_node(self.forms[arg]) for arg in node.args)
        return _single(g.node(op, *args, value=node.value))
