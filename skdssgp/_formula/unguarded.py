"""Lowering programs without their clipping, for texts that leave the guards out."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._model.features import CategoryFeature, Feature
from .graph import Graph, Node


class UnguardedGraph(Graph):
    """A graph that knows no ranges of columns, so that a text does not depend on the rows.

    Of the guards, only the ``nonzero`` of each divisor is left.
    """

    def node(self, op: str, *args: Node, value: Any = None, **bounds: Any) -> Node:
        is_constant = op == "number" or (args and all(arg.op == "number" for arg in args))
        if not is_constant:
            bounds = {}
        return super().node(op, *args, value=value, **bounds)

    def clip(self, a: Node, low: float, high: float) -> Node:
        return super().clip(a, low, high) if a.op == "number" else a

    def apply(self, name: str, a: Node) -> Node:
        if a.op == "number":
            return super().apply(name, a)
        while name in ("log", "sqrt") and a.op in ("nonzero", "abs"):
            (a,) = a.args
        return self.node(name, a)

    def pow(self, a: Node, exponent: Node) -> Node:
        if a.op == "nonzero":
            (a,) = a.args
        if a.op == "abs" and exponent.value % 1:
            (a,) = a.args
        return super().pow(a, exponent)


def without_neutral_cells(features: Iterable[Feature]) -> tuple[Feature, ...]:
    """Return features on which a condition is 1 or 0, even for an unseen category."""
    return tuple(replace(f, shares=()) if isinstance(f, CategoryFeature) else f for f in features)
