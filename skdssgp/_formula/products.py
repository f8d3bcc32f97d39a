"""Multiplying a term out, as far as that leaves factors that share no column."""

from typing import NamedTuple

from .._model.operators import LIMIT
from .graph import Graph, Node, columns_under

# Multiplying out can double the products with each instruction. Past this many, a node stays whole.
_MAX_PRODUCTS = 64


class Product(NamedTuple):
    """A coefficient times some factors, of which no two read the same column."""

    coefficient: float
    factors: tuple[Node, ...]


def _unsaturated(node: Node) -> Node:
    """Return a node without the clipping to `LIMIT` that follows each instruction."""
    while node.op in ("min", "max") and (node.args[1].equals(LIMIT) or node.args[1].equals(-LIMIT)):
        node = node.args[0]
    return node


class Expansion:
    """Writes the nodes of a lowered graph as sums of products."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._products = dict[Node, list[Product]]()

    def products(self, node: Node) -> list[Product]:
        """Return products whose sum is the node."""
        if node.op == "number":
            return [Product(node.value, ())]
        if node not in self._products:
            products = self._expanded(node) if len(columns_under(node)) > 1 else []
            is_split = len(products) > 1 or any(len(product.factors) > 1 for product in products)
            is_kept = is_split and len(products) <= _MAX_PRODUCTS
            self._products[node] = products if is_kept else [Product(1.0, (node,))]
        return self._products[node]

    def _expanded(self, whole: Node) -> list[Product]:
        """Return a sum, a product, a ratio or a gate multiplied out; of any other node nothing."""
        g = self._graph
        node = _unsaturated(whole)
        zero = g.number(0)
        one = g.number(1)
        match node.op, node.args:
            case "add", (a, b):
                return self.products(a) + self.products(b)
            case "sub", (a, b):
                added = self.products(a)
                return added + [Product(-weight, factors) for weight, factors in self.products(b)]
            # The factors of a square that can saturate would soon saturate on their own.
            case "mul", (a, b) if a is not b or node is whole:
                pass
            case "div", (a, divisor) if a is not one:
                b = g.div(one, divisor)
            case "choose", (Node(args=(x, threshold)), a, other) if other is zero and a is not one:
                b = g.above(x, threshold, one)
            case "choose", (Node(args=(x, threshold)), other, a) if other is zero and a is not one:
                b = g.below(x, threshold, one)
            case _:
                return []
        first, second = self.products(a), self.products(b)
        return [self._times(p, q) for p in first for q in second]

    def _times(self, a: Product, b: Product) -> Product:
        """Return the product of two, in which factors that share a column have become one."""
        g = self._graph
        factors = list(a.factors)
        for factor in b.factors:
            columns = columns_under(factor)
            for other in [node for node in factors if columns & columns_under(node)]:
                factors.remove(other)
                factor = g.clip(g.mul(other, factor), -LIMIT, LIMIT)
            factors.append(factor)
        return Product(a.coefficient * b.coefficient, tuple(factors))
