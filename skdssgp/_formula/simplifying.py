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
from .evaluation import evaluate, evaluate_sum
from .folding import MIRRORED, NEGATED, ConstantFolder, LinearForm, as_form
from .graph import Node, columns_under, leaves
from .pieces import FIRST, INVERTIBLE, LAST, inverse, is_short, pieces


def category_table(
    addends: Iterable[tuple[float, Node]], k: int, column: Column
) -> CategoryFeature:
    """Return a weighted sum of nodes that read only the categorical column ``k``, as one table."""
    cells = np.array([*range(len(column.categories or ())), np.nan, -1])
    total = evaluate_sum(addends, k, cells)
    *values, missing, unseen = (significant(value, 12) + 0.0 for value in total.tolist())
    return CategoryFeature(k, tuple(values), missing, unseen)


def _factors(node: Node) -> list[Node]:
    """Return the factors of a product. A square counts as one factor."""
    if node.op == "product" and node.args[0] is not node.args[1]:
        return [*_factors(node.args[0]), *_factors(node.args[1])]
    return [node]


def flattened(form: LinearForm) -> LinearForm:
    """Return a linear form in which no part is a sum."""
    total = LinearForm({}, form.constant)
    for node, weight in form.parts.items():
        part = flattened(LinearForm.of_sum(node)) if node.op == "sum" else as_form(node)
        total = total.plus(part.times(weight))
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
            return as_form(node)
        if node not in self._forms:
            self._forms[node] = self._of_one_column(node) or self._of_parts(node)
        return self._forms[node]

    def _of_one_column(self, node: Node) -> LinearForm | None:
        """Return a function of one column as a table, a gate or a hinge, if it is one."""
        columns = columns_under(node)
        if len(columns) != 1:
            return None
        (k,) = columns
        if self._columns[k].categories is not None:
            return self._table(node, k)
        read = leaves([node])
        if all(leaf.op == "input" for leaf in read):
            return self._gate_or_hinge(node, read[0])
        if len(read) > 1:
            return None
        # All that the node reads is whether its column is missing.
        present, missing = evaluate_sum([(1, node)], k, np.array([0, np.nan])).tolist()
        return as_form(read[0]).times(missing - present).plus(LinearForm({}, present))

    def _gate_or_hinge(self, node: Node, x: Node) -> LinearForm | None:
        """Return a function of the input ``x`` that is zero but on one range, if it is simple."""
        g = self._graph
        found = pieces(node, x)
        nonzero = [(span, polynomial) for span, polynomial in found if polynomial]
        if len(nonzero) != 1:
            return None if nonzero else LinearForm({})
        ((span, polynomial),) = nonzero
        constant = float(polynomial.get((), 0))
        if polynomial.keys() == {()}:
            if span == (FIRST, LAST):
                return LinearForm({}, constant)
            return as_form(g.node("within", x, value=span)).times(constant)
        if len(found) == 2 and polynomial.keys() <= {(), (x,)}:
            slope = float(polynomial[x,])
            sign, knot = (1.0, span.low.value) if span.high == LAST else (-1.0, span.high.value)
            if significant(-constant / slope, 14) == significant(knot, 14):
                hinge = g.node("max", self._folder.shifted(x, knot, sign), g.number(0))
                return as_form(hinge, sign * slope)
        return None

    def _table(self, node: Node, k: int) -> LinearForm:
        # A table with one value other than zero is that times a condition.
        levels = set(category_table([(1.0, node)], k, self._columns[k]).values) - {0}
        scale = levels.pop() if len(levels) == 1 else 1.0
        scaled = category_table([(1 / scale, node)], k, self._columns[k])
        return as_form(self._folder.as_node(self._folder.table(scaled)), scale)

    def _of_parts(self, node: Node) -> LinearForm:
        """Return a node whose arguments have been simplified."""
        factors = _factors(node)
        if len(factors) > 1:
            return self._product(factors)
        forms = [self.form(arg) for arg in node.args]
        if node.op == "sum":
            total = LinearForm({}, node.value[-1])
            for form, arg, weight in zip(forms, node.args, node.value, strict=False):
                # A part that had brackets of its own keeps them.
                if arg.op == "sum" and (len(form.parts) > 1 or (form.parts and form.constant)):
                    form = as_form(self._folder.as_node(form))
                total = total.plus(form.times(weight))
            return total
        if node.op == "test":
            new = self.comparison(forms[0], *node.value)
        else:
            new = self._graph.node(node.op, *map(self._folder.as_node, forms), value=node.value)
        return as_form(new) if columns_under(new) else LinearForm({}, float(evaluate(new, {})))

    def _product(self, factors: list[Node]) -> LinearForm:
        """Return a product whose factors on one column stand together, merged where they can be."""
        groups = defaultdict[frozenset[int], list[Node]](list)
        for factor in factors:
            groups[columns_under(factor)].append(factor)
        forms = []
        for group in groups.values():
            if merged := self._merged(group):
                forms.append(merged)
                continue
            gates = list(filter(self._is_gate, group))
            if merged := self._merged(gates):
                forms.append(merged)
                group = [factor for factor in group if factor not in gates]
            forms += map(self.form, group)
        return reduce(self._folder.product, forms)

    def _is_gate(self, node: Node) -> bool:
        return [part.op for part in self.form(node).parts] == ["within"]

    def _merged(self, factors: list[Node]) -> LinearForm | None:
        """Return a product of several factors as one table, gate or hinge, if it is one."""
        if len(factors) < 2:
            return None
        return self._of_one_column(reduce(partial(self._graph.node, "product"), factors))

    def comparison(self, form: LinearForm, sign: str, threshold: float) -> Node:
        """Return a test without the scales, shifts and rising functions on its left side."""
        if form.parts:
            scale = _simplest_divisor([*flattened(form).parts.values()] or [1.0])
            # Rounded while columns are still centred, or a large centre would magnify the error.
            parts = {node: significant(weight / scale, 10) for node, weight in form.parts.items()}
            threshold = (threshold - form.constant) / scale
            if abs(scale) != 1:
                threshold = significant(threshold, 10)
            if scale < 0:
                sign = MIRRORED[sign]
            form = flattened(LinearForm(parts))
            if form.constant:
                threshold = significant(threshold - form.constant, 15)
        node = self._folder.as_node(LinearForm(form.parts))
        match node.op, node.args:
            case op, (x,) if op in INVERTIBLE and math.isfinite(inverse(op, threshold)):
                return self.comparison(as_form(x), sign, inverse(op, threshold))
            case "min" | "max", (x, Node(op="number", value=limit)):
                # A limit makes no difference to a cut on the side of it that is left unchanged.
                cuts_above = threshold > limit or (threshold == limit and sign in (">", "<="))
                if cuts_above == (node.op == "max"):
                    return self.comparison(as_form(x), sign, threshold)
            case "test", (x,) if 0 < threshold < 1:
                inner_sign, threshold = node.value
                sign = inner_sign if sign.startswith(">") else NEGATED[inner_sign]
                node = x
        return self._graph.node("test", node, value=(sign, threshold + 0.0))
