"""An expression graph in which equal nodes are shared, and each node knows its range.

These operations need a word:

- ``number``: a constant, which is its value.
- ``input``, ``missing`` and ``lookup``: the leaves that read a column. Their value is a feature.
  An ``input`` is its column filled and clipped, but not yet scaled.
- ``above``: a condition, which only ``choose`` reads.
- ``nonzero``: its argument, or 1 where that is zero.
- ``refuse``: its second argument, or an error where its first is above zero.
- ``average``: the mean of a factor over the `FactorSample` that is its value. Its arguments are
  the operands that are held fixed.
- ``pow``: its first argument to the power of its second, a number.
- ``tanh``: if its value is `LAYER`, it squashes the output of a program.
"""

import math
import operator
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from .._model.features import CategoryFeature, MissingFeature, NumericFeature
from .._model.operators import ELEMENTARY

LAYER = "layer"
# The least float above zero.
_LEAST = math.ulp(0.0)
# Libraries round functions such as exp differently, so their ranges are wider by this share.
_SLACK = 1e-14


@dataclass(frozen=True, eq=False)
class Node:
    """One operation, whose result lies from ``low`` to ``high``. Nodes are numbered as made."""

    index: int
    op: str
    args: tuple["Node", ...] = field(repr=False)
    value: Any
    low: float
    high: float

    def equals(self, number: float) -> bool:
        return self.op == "number" and self.value == number

    def __float__(self) -> float:
        """Return the value of a ``number``."""
        return float(self.value)


def reachable(roots: Iterable[Node], given: Container[Node] = ()) -> list[Node]:
    """Return the nodes that compute the roots from any ``given`` ones, each after its arguments."""
    found = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in found and node not in given:
            found.add(node)
            waiting += node.args
    return sorted(found, key=lambda node: node.index)


def leaves(
    roots: Iterable[Node], ops: Container[str] = ("input", "missing", "lookup", "member")
) -> list[Node]:
    """Return the nodes under the roots that read a column, by one of these operations."""
    return [node for node in reachable(roots) if node.op in ops]


def columns_under(root: Node) -> frozenset[int]:
    """Return the columns that a node reads."""
    return frozenset(leaf.value.column for leaf in leaves([root]))


class Graph:
    """Makes nodes, and simplifies them only where no bit of the result can change."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def node(
        self,
        op: str,
        *args: Node,
        value: Any = None,
        low: float = -math.inf,
        high: float = math.inf,
    ) -> Node:
        """Return the node with this operation and these arguments, making it if it is new."""
        if low == high and op != "number":
            return self.number(low)
        new = Node(len(self._nodes), op, args, value, float(low), float(high))
        return self._nodes.setdefault((op, args, value), new)

    def number(self, value: float) -> Node:
        value = float(value) + 0.0
        return self.node("number", value=value, low=value, high=value)

    def input(self, feature: NumericFeature) -> Node:
        return self.node("input", value=feature, low=feature.low, high=feature.high)

    def missing(self, column: int) -> Node:
        return self.node("missing", value=MissingFeature(column), low=0.0, high=1.0)

    def lookup(self, table: CategoryFeature) -> Node:
        values = table.all_values
        return self.node("lookup", value=table, low=min(values), high=max(values))

    def _monotone(self, op: str, function: Any, a: Node, b: Node) -> Node:
        """Return a node whose range is found at the corners of its arguments' ranges."""
        corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        low = max(min(corners), 0.0) if op == "mul" and a is b else min(corners)
        return self.node(op, a, b, low=low, high=max(corners))

    def add(self, a: Node, b: Node) -> Node:
        if a.equals(0):
            return b
        return a if b.equals(0) else self._monotone("add", operator.add, a, b)

    def sum(self, addends: Iterable[Node]) -> Node:
        return reduce(self.add, addends, self.number(0))

    def sub(self, a: Node, b: Node) -> Node:
        if a is b:
            return self.number(0)
        return a if b.equals(0) else self._monotone("sub", operator.sub, a, b)

    def negated(self, a: Node) -> Node:
        return self.sub(self.number(0), a)

    def mul(self, a: Node, b: Node) -> Node:
        if a.equals(1):
            return b
        return a if b.equals(1) else self._monotone("mul", operator.mul, a, b)

    def div(self, a: Node, b: Node) -> Node:
        """Return ``a / b``. If ``b`` could be zero, it must have passed through `nonzero`."""
        if b.equals(1):
            return a
        if b.low > 0 or b.high < 0:
            return self._monotone("div", operator.truediv, a, b)
        return self.number(0) if a.equals(0) else self.node("div", a, b)

    def nonzero(self, a: Node) -> Node:
        """Return ``a``, or 1 where it is zero."""
        if a.low > 0 or a.high < 0:
            return a
        if a.equals(0):
            return self.number(1)
        return self.node("nonzero", a, low=a.low or _LEAST, high=max(a.high, 1.0))

    def min(self, a: Node, b: Node) -> Node:
        if a is b or a.high <= b.low:
            return a
        return b if b.high <= a.low else self._monotone("min", min, a, b)

    def max(self, a: Node, b: Node) -> Node:
        if a is b or a.low >= b.high:
            return a
        return b if b.low >= a.high else self._monotone("max", max, a, b)

    def clip(self, a: Node, low: float, high: float) -> Node:
        return self.min(self.max(a, self.number(low)), self.number(high))

    def abs(self, a: Node) -> Node:
        if a.low >= 0:
            return a
        return self.node("abs", a, low=max(-a.high, 0.0), high=max(-a.low, a.high))

    def _bounded(self, op: str, a: Node, value: Any = None) -> Node:
        """Return a function of ``a`` whose values are from -1 to 1."""
        if a.op == "number":
            return self.number(getattr(math, op)(a.value))
        return self.node(op, a, value=value, low=-1.0, high=1.0)

    def squash(self, output: Node) -> Node:
        """Return ``tanh(output / 2)``, which is what a later program reads of an earlier one."""
        return self._bounded("tanh", self.mul(output, self.number(0.5)), LAYER)

    def _inexact(self, op: str, *args: Node, low: float, high: float) -> Node:
        """Return a function that libraries round differently, with room for that in its range."""
        slack = 0.0 if args[0].op == "number" else _SLACK
        low *= 1 - math.copysign(slack, low)
        high *= 1 + math.copysign(slack, high)
        return self.node(op, *args, low=low, high=high)

    def pow(self, a: Node, exponent: Node) -> Node:
        """Return a constant power of ``a``, which must have passed the guards of `Op.POWER`."""
        power = exponent.value
        if power == 0:
            return self.number(1)
        if power == 1:
            return a
        # The extremes are at the ends of the range of the base, or else next to zero.
        bases = [a.low, a.high]
        if a.low < 0 < a.high:
            if power > 0:
                bases.append(0.0)
            else:
                bases += _LEAST, -_LEAST if power % 2 == 1 else 1.0
        with np.errstate(over="ignore", under="ignore"):
            ends = np.power(bases, power).tolist()
        return self._inexact("pow", a, exponent, low=min(ends), high=max(ends))

    def apply(self, name: str, a: Node) -> Node:
        """Return the `ELEMENTARY` function of this name, of an argument that passed its guard."""
        if ELEMENTARY[name].is_wave:
            return self._bounded(name, a)
        function = getattr(math, name)
        return self._inexact(name, a, low=function(a.low), high=function(a.high))

    def choose(self, a: Node, threshold: float, above: Node, otherwise: Node) -> Node:
        """Return ``above if a > threshold else otherwise``."""
        if a.low > threshold or above is otherwise:
            return above
        if a.high <= threshold:
            return otherwise
        condition = self.node("above", a, self.number(threshold))
        low, high = min(above.low, otherwise.low), max(above.high, otherwise.high)
        return self.node("choose", condition, above, otherwise, low=low, high=high)

    def above(self, a: Node, threshold: Node, value: Node) -> Node:
        """Return ``value if a > threshold else 0``, for a constant threshold."""
        return self.choose(a, threshold.value, value, self.number(0))

    def below(self, a: Node, threshold: Node, value: Node) -> Node:
        """Return ``value if a <= threshold else 0``, for a constant threshold."""
        return self.choose(a, threshold.value, self.number(0), value)

    def excess(self, a: Node, b: Node) -> Node:
        """Return ``max(a - b, 0)``."""
        return self.max(self.sub(a, b), self.number(0))
