"""Dividing a boosted model's scores among its columns, as nodes that Python and SQL both run.

A term is a product of factors, each on its own columns. A factor's part is its Shapley value, when
a factor that is left out stands at its mean over the training rows. The columns of one factor, as
in a condition on a ratio, have equal shares of that.
"""

import math
from collections.abc import Iterator
from functools import cache, reduce

import numpy as np

from .._model.features import NumericFeature
from .._model.model import Model
from .._model.operators import LIMIT
from .._utils.typing import Floats
from .evaluation import evaluate_nodes
from .graph import Graph, Node, columns_under, reachable
from .lowering import lower


def _background(model: Model) -> dict[int, Floats]:
    """Return cells that are spread as in training, or for an old model one typical cell each."""
    features = (f for function in model.functions for f in function.features)
    fills = {f.column: f.fill for f in features if isinstance(f, NumericFeature)}
    cells = {}
    for k in model.used_columns:
        own = (model.quantiles and model.quantiles[k]) or (fills.get(k, -1.0),)
        # Shuffled, so that the columns are independent. RandomState's numbers never change.
        cells[k] = np.random.RandomState(k).permutation(np.array(own, float))
    return cells


def _unsaturated(node: Node) -> Node:
    while node.op in ("min", "max") and (node.args[1].equals(LIMIT) or node.args[1].equals(-LIMIT)):
        node = node.args[0]
    return node


def _factors(g: Graph, node: Node) -> Iterator[Node]:
    """Yield nodes whose product is this one, as far as they read different columns."""
    node, zero, one = _unsaturated(node), g.number(0), g.number(1)
    if len(columns_under(node)) < 2:
        yield node
    elif node.op in ("mul", "div") and node.args[0] is not node.args[1] and node.args[0] is not one:
        yield from _factors(g, node.args[0])
        yield from _factors(g, node.args[1] if node.op == "mul" else g.div(one, node.args[1]))
    elif node.op == "choose" and zero in node.args[1:] and one not in node.args[1:]:
        (x, threshold), sides = node.args[0].args, node.args[1:]
        yield from _factors(g, sides[sides[0] is zero])
        yield g.choose(x, threshold.value, *(zero if side is zero else one for side in sides))
    else:
        yield node


def _addends(node: Node, sign: float) -> Iterator[tuple[Node, float]]:
    if (node := _unsaturated(node)).op in ("add", "sub") and len(columns_under(node)) > 1:
        yield from _addends(node.args[0], sign)
        yield from _addends(node.args[1], sign if node.op == "add" else -sign)
    else:
        yield node, sign


class Attribution:
    """For each decision function, its ``bases`` value and its ``parts``: a node for each column."""

    def __init__(self, model: Model, graph: Graph | None = None) -> None:
        self.model, self.graph, self.background = model, graph or Graph(), _background(model)
        g, split = self.graph, cache(self._split)
        self._lowered = lower(model, g)
        self.bases, self.parts = list[float](), list[dict[int, Node]]()
        for function, lowered in zip(model.functions, self._lowered, strict=True):
            base, parts = function.intercept, dict.fromkeys(model.used_columns, g.number(0))
            for weight, output in zip(function.weights, lowered.outputs, strict=True):
                for product, signed in _addends(output, weight):
                    mean, shares = split(product)
                    base += signed * mean
                    for column, fraction, node in shares:
                        parts[column] = g.add(
                            parts[column], g.mul(g.number(signed * fraction), node)
                        )
            self.bases.append(base)
            self.parts.append(parts)

    def _mean(self, node: Node) -> Node:
        return self.graph.number(np.mean(evaluate_nodes(reachable([node]), self.background)[node]))

    def _split(self, product: Node) -> tuple[float, list[tuple[int, float, Node]]]:
        """Return a product at its factors' means, and each column's fraction of a factor's part."""
        g, factors = self.graph, dict[frozenset[int], Node]()
        for factor in _factors(g, product):
            columns = columns_under(factor)
            factors[columns] = g.mul(factors.get(columns, g.number(1)), factor)
        means = {columns: self._mean(factor) for columns, factor in factors.items()}
        changes = {columns: g.sub(factor, means[columns]) for columns, factor in factors.items()}
        # The Shapley value is an integral along the line from the means to the row. That is a
        # polynomial, for which Gauss's rule is exact.
        points, weights = np.polynomial.legendre.leggauss((len(factors) + 1) // 2)
        lines = [
            {c: g.add(means[c], g.mul(g.number((point + 1) / 2), changes[c])) for c in factors}
            for point in points
        ]
        shares = []
        for columns in factors:
            others = (
                reduce(g.mul, (line[c] for c in factors if c != columns), g.number(weight / 2))
                for line, weight in zip(lines, weights, strict=True)
            )
            part = g.mul(changes[columns], reduce(g.add, others))
            shares += [(column, 1 / len(columns), part) for column in sorted(columns)]
        return math.prod(mean.value for mean in means.values()), shares

    def predicted_parts(self) -> dict[int, Node]:
        """Return the parts of the only score, or with more classes of the predicted one's."""
        g, best, parts = self.graph, self._lowered[0].score, self.parts[0]
        for lowered, own in zip(self._lowered[1:], self.parts[1:], strict=True):
            lead, best = g.sub(lowered.score, best), g.max(lowered.score, best)
            parts = {k: g.choose(lead, 0.0, own[k], parts[k]) for k in parts}
        return parts
