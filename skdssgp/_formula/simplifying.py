"""Rewriting a folded term in its simplest form, for people to read.

A condition is solved for what it compares, and the conditions or tables on one column become one.
Beside the folded nodes, the result has ``within``: 1 if its column is in the `Span` that is its
value, and else 0.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial, reduce

import numpy as np

from .._model.features import CategoryFeature, Column
from .._utils.decimals import significant
from .evaluation import evaluate_nodes, evaluate_sum
from .folding import ConstantFolder, LinearForm
from .graph import Node, columns_under, reachable
from .pieces import FIRST, LAST, Span, inverse, is_short, pieces

NEGATED = {">": "<=", "<=": ">", "<": ">=", ">=": "<"}
_MIRRORED = {">": "<", "<": ">", ">=": "<=", "<=": ">="}


def category_table(
    addends: Iterable[tuple[float, Node]], k: int, column: Column
) -> CategoryFeature:
    """Return a weighted sum of nodes that read only the categorical column ``k``, as one table."""
    cells = np.array([*range(len(column.categories or ())), np.nan, -1])
    total = evaluate_sum(addends, k, cells)
    *values, missing, unseen = (significant(value, 12) + 0.0 for value in total.tolist())
    return CategoryFeature(k, tuple(values), missing, unseen)


def _factors(node: Node) -> list[Node]:
    if node.op == "product" and node.args[0] is not node.args[1]:
        return [*_factors(node.args[0]), *_factors(node.args[1])]
    return [node]


def flattened(form: LinearForm) -> LinearForm:
    """Return a linear form in which no part is a sum."""
    total = LinearForm({}, form.constant)
    for node, factor in form.parts.items():
        own = LinearForm({node: 1.0})
        if node.op == "sum":
            own = flattened(
                LinearForm(dict(zip(node.args, node.value, strict=False)), node.value[-1])
            )
        total = total.plus(own.times(factor))
    return total


def _simplest_divisor(coefficients: Sequence[float]) -> float:
    """Return the divisor that leaves some coefficients shortest, and the first one positive."""

    def length(size: float) -> int:
        return sum(len(f"{abs(c) / size:.10g}") for c in coefficients if abs(c) != size)

    return math.copysign(min([*map(abs, coefficients), 1.0], key=length), coefficients[0])


class Simplifier:
    """Simplifies the nodes that a folder has made."""

    def __init__(self, folder: ConstantFolder, columns: Sequence[Column]) -> None:
        self._folder = folder
        self._graph = folder.graph
        self._columns = columns
        self._forms: dict[Node, LinearForm] = {}

    def form(self, node: Node) -> LinearForm:
        """Return the simplest form of a node."""
        if node.op == "number":
            return LinearForm({}, node.value)
        if not node.args or node in self._folder.neutral_conditions or not is_short(node):
            return LinearForm({node: 1.0})
        if node not in self._forms:
            self._forms[node] = self._of_one_column(node) or self._of_parts(node)
        return self._forms[node]

    def _of_one_column(self, node: Node) -> LinearForm | None:
        """Return a function of one column as a table, a gate or a hinge, if it is one."""
        leaves = [own for own in reachable([node]) if not own.args and own.op != "number"]
        if len(columns := columns_under(node)) != 1:
            return None
        (k,) = columns
        if self._columns[k].categories is not None:
            return self._table(node, k)
        if [leaf.op for leaf in leaves] == ["missing"]:
            present, missing = evaluate_sum([(1, node)], k, np.array([0, np.nan])).tolist()
            return (
                LinearForm({leaves[0]: 1.0}).times(missing - present).plus(LinearForm({}, present))
            )
        if any(leaf.op != "input" for leaf in leaves):
            return None
        x = leaves[0]
        found = pieces(node, leaves[0])
        if len(kept := [piece for piece in found if piece[1]]) != 1:
            return None if kept else LinearForm({})
        ((span, polynomial),) = kept
        if polynomial.keys() == {()}:
            return self._within(x, span).times(float(polynomial[()]))
        if len(found) == 2 and polynomial.keys() <= {(), (x,)}:
            slope = float(polynomial[x,])
            knot = found[0][0].high.value
            if significant(-float(polynomial.get((), 0)) / slope, 14) == significant(knot, 14):
                sign = 1.0 if span.high == LAST else -1.0
                excess = self._folder.as_node(LinearForm({x: sign}, -sign * knot))
                return LinearForm(
                    {self._graph.node("max", excess, self._graph.number(0)): sign * slope}
                )
        return None

    def _within(self, x: Node, span: Span) -> LinearForm:
        if span == (FIRST, LAST):
            return LinearForm({}, 1.0)
        return LinearForm({self._graph.node("within", x, value=span): 1.0})

    def _table(self, node: Node, k: int) -> LinearForm:
        f = category_table([(1.0, node)], k, self._columns[k])
        # A table with one value other than zero is that times a condition.
        scale = levels.pop() if len(levels := set(f.values) - {0}) == 1 else 1.0
        scaled = category_table([(1 / scale, node)], k, self._columns[k])
        return LinearForm({self._folder.as_node(self._folder.table(scaled)): scale})

    def _of_parts(self, node: Node) -> LinearForm:
        if len(factors := _factors(node)) > 1:
            return self._product(factors)
        forms = [self.form(arg) for arg in node.args]
        if node.op == "sum":
            parts = map(self._whole, forms, node.args)
            addends = map(LinearForm.times, parts, node.value)
            return reduce(LinearForm.plus, addends, LinearForm({}, node.value[-1]))
        if node.op == "test":
            new = self.comparison(forms[0], *node.value)
        else:
            new = self._graph.node(node.op, *map(self._folder.as_node, forms), value=node.value)
        if columns_under(new):
            return LinearForm({new: 1.0})
        return LinearForm({}, float(evaluate_nodes(reachable([new]), {})[new]))

    def _whole(self, form: LinearForm, node: Node) -> LinearForm:
        """Return the form of a part of a sum. One that had brackets of its own keeps them."""
        is_bracketed = node.op == "sum" and len(form.parts) + bool(form.constant) > 1
        return LinearForm({self._folder.as_node(form): 1.0}) if is_bracketed else form

    def _product(self, factors: list[Node]) -> LinearForm:
        """Return a product in which the factors on one column are together, and one if they can."""
        groups = defaultdict[frozenset[int], list[Node]](list)
        for factor in factors:
            groups[columns_under(factor)].append(factor)
        forms = []
        for group in groups.values():
            if len(group) > 1 and (whole := self._joined(group)):
                forms.append(whole)
                continue
            gates = [f for f in group if [node.op for node in self.form(f).parts] == ["within"]]
            if len(gates) > 1 and (whole := self._joined(gates)):
                forms.append(whole)
                group = [factor for factor in group if factor not in gates]
            forms += map(self.form, group)
        return reduce(self._folder.product, forms)

    def _joined(self, factors: list[Node]) -> LinearForm | None:
        return self._of_one_column(reduce(partial(self._graph.node, "product"), factors))

    def comparison(self, form: LinearForm, sign: str, threshold: float) -> Node:
        """Return a test without the scales, shifts and rising functions on its left side."""
        if form.parts:
            scale = _simplest_divisor([*flattened(form).parts.values()] or [1.0])
            # Rounded while columns are still centred, or a large centre would magnify the error.
            parts = {node: significant(own / scale, 10) for node, own in form.parts.items()}
            threshold -= form.constant
            threshold = threshold / scale if abs(scale) == 1 else significant(threshold / scale, 10)
            form = flattened(LinearForm(parts))
            sign = sign if scale > 0 else _MIRRORED[sign]
            threshold = significant(threshold - form.constant, 15) if form.constant else threshold
        node = self._folder.as_node(LinearForm(form.parts))
        if node.op in ("log", "sqrt", "exp") and math.isfinite(inverse(node.op, threshold)):
            return self.comparison(
                LinearForm({node.args[0]: 1.0}), sign, inverse(node.op, threshold)
            )
        if node.op in ("min", "max") and node.args[1].op == "number":
            is_above = (threshold, sign in (">", "<=")) > (node.args[1].value, False)
            if is_above == (node.op == "max"):
                return self.comparison(LinearForm({node.args[0]: 1.0}), sign, threshold)
        if node.op == "test" and 0 < threshold < 1:
            own, threshold = node.value
            node = node.args[0]
            sign = own if sign.startswith(">") else NEGATED[own]
        return self._graph.node("test", node, value=(sign, threshold + 0.0))
