"""Rewriting a graph for a reader: constants folded, and thresholds in the user's units.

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
from .._model.operators import ELEMENTARY, OPERATORS, Op
from .._model.units import unscaled_threshold
from .._utils.decimals import significant
from .evaluation import FUNCTION_NODES
from .graph import Graph, Node, reachable

# The sign of a comparison whose two sides are swapped, and of one that is negated.
MIRRORED = {">": "<", "<": ">", ">=": "<=", "<=": ">="}
NEGATED = {">": "<=", "<=": ">", "<": ">=", ">=": "<"}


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

    @staticmethod
    def of_sum(node: Node) -> "LinearForm":
        """Return the form that a ``sum`` node holds."""
        *weights, constant = node.value
        return LinearForm(dict(zip(node.args, weights, strict=True)), constant)

    def times(self, factor: float) -> "LinearForm":
        parts = {node: factor * weight for node, weight in self.parts.items() if factor * weight}
        return LinearForm(parts, factor * self.constant)

    def plus(self, other: "LinearForm") -> "LinearForm":
        totals = dict(self.parts)
        for node, weight in other.parts.items():
            totals[node] = totals.get(node, 0) + weight
        parts = {node: weight for node, weight in totals.items() if weight}
        return LinearForm(parts, self.constant + other.constant)


def as_form(node: Node, weight: float = 1.0) -> LinearForm:
    """Return the form whose only part is a node."""
    return LinearForm({node: weight})


def _is_moderate(coefficient: float) -> bool:
    # A coefficient that grew without limit would overflow where the program does not.
    return 1e-100 < abs(coefficient) < 1e100


def _of_constants(op: str, args: list[float]) -> float:
    """Return a function of constants, with the guards of its opcode if it has one."""
    if op == "pow":
        base, exponent = args
        return float(OPERATORS[Op.POWER].formula(ArrayArithmetic, base, 0.0, exponent))
    if op in ELEMENTARY:
        args = [ELEMENTARY[op].guard(ArrayArithmetic, args[0])]
    return float(FUNCTION_NODES[op](*args))


class ConstantFolder:
    """Rewrites each node under the roots as a linear form, in ``forms``."""

    def __init__(self, roots: Iterable[Node]) -> None:
        self.graph = Graph()
        nodes = reachable(roots)
        uses = Counter(arg for node in nodes for arg in node.args)
        self.forms: dict[Node, LinearForm] = {}
        # Each of these is `condition + mean * is_neutral`, where the mean is that of the condition.
        self.neutral_conditions: set[Node] = set()
        for node in nodes:
            if node.op != "above":
                form = self._fold(node)
                # A shared sum stays whole, so that it is written once.
                is_shared = uses[node] > 1 and len(form.parts) > 1
                self.forms[node] = as_form(self.as_node(form)) if is_shared else form

    def as_node(self, form: LinearForm) -> Node:
        """Return a linear form as one node."""
        if not form.parts:
            return self.graph.number(form.constant)
        if not form.constant and list(form.parts.values()) == [1]:
            return next(iter(form.parts))
        return self.graph.node("sum", *form.parts, value=(*form.parts.values(), form.constant))

    def node_of(self, lowered: Node) -> Node:
        """Return the folded node that stands for a lowered one."""
        return self.as_node(self.forms[lowered])

    def shifted(self, x: Node, origin: float, sign: float = 1.0) -> Node:
        """Return the node of ``sign * (x - origin)``."""
        return self.as_node(LinearForm({x: sign}, -sign * origin))

    def _in_one_column(self, form: LinearForm) -> tuple[Node, float, float] | None:
        """Return ``x``, ``slope`` and ``root`` of a form ``slope * (x - root)``; else None."""
        if len(form.parts) != 1:
            return None
        ((node, slope),) = form.parts.items()
        root = -form.constant / slope
        if node.op == "sum" and len(node.args) == 1 and node.value[0] == 1:
            root -= node.value[1]
            node = node.args[0]
        if node.op != "input" or not math.isfinite(root):
            return None
        return node, slope, unscaled_threshold(root, node.value)

    def _stays_whole(self, node: Node) -> bool:
        """Return whether ``1 - 2 * node`` reads better as a factor than ``-2 * (node - 0.5)``."""
        return node.op not in ("input", "sum")

    def _factored(self, form: LinearForm, signed: bool = True) -> tuple[float, Node]:
        """Return the form as a coefficient, which is positive unless ``signed``, and a node."""
        if len(form.parts) != 1:
            return 1.0, self.as_node(form)
        ((node, slope),) = form.parts.items()
        stays_whole = signed and form.constant and self._stays_whole(node)
        if stays_whole or not (_is_moderate(slope) or node.op == "sum"):
            return 1.0, self.as_node(form)
        factor = slope if signed else abs(slope)
        sign = slope / factor
        if in_one_column := self._in_one_column(form):
            x, _, root = in_one_column
            return factor, self.shifted(x, root, sign)
        return factor, self.as_node(LinearForm({node: sign}, form.constant / factor))

    def product(self, a: LinearForm, b: LinearForm) -> LinearForm:
        """Return the product of two forms, with their coefficients taken out."""
        if not a.parts:
            return b.times(a.constant)
        if not b.parts:
            return a.times(b.constant)
        first, x = self._factored(a)
        second, y = self._factored(b)
        if _is_moderate(first * second):
            return as_form(self._times(x, y), first * second)
        return as_form(self.graph.node("product", self.as_node(a), self.as_node(b)))

    def _ratio(self, a: LinearForm, b: LinearForm) -> LinearForm:
        factor, numerator = self._factored(a)
        if len(b.parts) == 1 and not b.constant:
            ((divisor, weight),) = b.parts.items()
            if _is_moderate(factor / weight):
                return as_form(self.graph.node("ratio", numerator, divisor), factor / weight)
        return as_form(self.graph.node("ratio", numerator, self.as_node(b)), factor)

    def _times(self, x: Node, y: Node) -> Node:
        """Return a product that is grouped from the left, as it is read."""
        match y.op, y.args:
            case "product", (a, b) if x is not y and a is not b:
                return self._times(self._times(x, a), b)
            case "ratio", (a, b) if x is not y and a is not b:
                return self.graph.node("ratio", self._times(x, a), b)
        return self.graph.node("product", x, y)

    def _membership(self, column: int, truths: Sequence[bool]) -> LinearForm:
        """Return the test that has these truths: for each category, missing cells, unseen ones."""
        *by_code, missing, unseen = truths
        codes = tuple(code for code, holds in enumerate(by_code) if holds != unseen)
        if not codes and missing == unseen:
            return LinearForm({}, float(unseen))
        members = Membership(column, codes, missing=missing != unseen, negated=unseen)
        return as_form(self.graph.node("member", value=members))

    def table(self, table: CategoryFeature) -> LinearForm:
        """Return a table, or the condition that it is, with any other value for neutral cells."""
        values = table.all_values
        others = set(values) - {0, 1}
        if 1 not in values or len(others) > 1 or others - {table.missing, table.unseen}:
            return as_form(self.graph.node("lookup", value=table))
        form = self._membership(table.column, [value == 1 for value in values])
        for mean in others:
            is_neutral = self._membership(table.column, [value == mean for value in values])
            form = form.plus(is_neutral.times(mean))
            if len(form.parts) == 2:
                self.neutral_conditions.add(self.as_node(form))
        return form

    def _test(self, form: LinearForm, threshold: float, is_above: bool) -> LinearForm:
        """Return the indicator of ``form > threshold`` if ``is_above``, else of its negation."""
        if not form.parts:
            return LinearForm({}, float((form.constant > threshold) == is_above))
        (node, slope), *others = form.parts.items()
        inner = node.args[0] if node.op == "abs" else node
        if not others and inner.op == "lookup":
            values = inner.value.all_values
            if node.op == "abs":
                values = tuple(map(abs, values))
            truths = [(slope * value + form.constant > threshold) == is_above for value in values]
            return self._membership(inner.value.column, truths)
        if node.op == "missing" and form == as_form(node) and threshold == 0.5 and is_above:
            return form
        if in_one_column := self._in_one_column(form.plus(LinearForm({}, -threshold))):
            node, slope, threshold = in_one_column
        elif not others and not form.constant and node.op in ("ratio", "product"):
            threshold = significant(threshold / slope, 14)
        else:
            node = self.as_node(form)
            slope = 1.0
        sign = ">" if is_above else "<="
        if slope < 0:
            sign = MIRRORED[sign]
        return as_form(self.graph.node("test", node, value=(sign, threshold)))

    def _fold(self, node: Node) -> LinearForm:
        g = self.graph
        match node.op, node.args:
            case "number", _:
                return LinearForm({}, node.value)
            case "lookup", _:
                return self.table(node.value)
            case op, ():
                return as_form(g.node(op, value=node.value))
            case "choose", (Node(args=(x, threshold)), above, otherwise):
                # In a program, one of the two sides is always zero.
                is_above = otherwise.equals(0)
                test = self._test(self.forms[x], threshold.value, is_above)
                return self.product(self.forms[above if is_above else otherwise], test)
        forms = [self.forms[arg] for arg in node.args]
        a, b = forms[0], forms[-1]
        match node.op:
            case "add":
                return a.plus(b)
            case "sub":
                difference = a.plus(b.times(-1))
                # A centred column stays whole, or a large centre would swamp the other constants.
                is_centring = node.args[0].op == "input" and not b.parts
                return as_form(self.as_node(difference)) if is_centring else difference
            case "mul":
                return self.product(a, b)
            case "div":
                return self._ratio(a, b) if b.parts else a.times(1 / b.constant)
            case op if not a.parts and not b.parts:
                return LinearForm({}, _of_constants(op, [form.constant for form in forms]))
            case "abs":
                factor, inner = self._factored(a, signed=False)
                return as_form(g.node("abs", inner), factor)
            case "max" if node.args[1].equals(0):
                factor, inner = self._factored(a, signed=False)
                return as_form(g.node("max", inner, g.number(0)), factor)
        return as_form(g.node(node.op, *map(self.as_node, forms), value=node.value))


def folded(root: Node) -> Node:
    """Return the folded node that stands for a lowered one."""
    return ConstantFolder([root]).node_of(root)
