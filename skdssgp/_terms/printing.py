"""Printing a term as text that parses back to the same function.

The text leaves out what holds for every term: how columns are filled and clipped, the guards of
division, powers, ``log`` and ``sqrt``, and what unseen categories count as in a condition.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._formula.folding import ConstantFolder
from .._formula.graph import Graph, Node, reachable
from .._formula.lowering import lower_term
from .._formula.notation import ATOM, Notation
from .._model.features import CategoryFeature, Column, Feature
from .._model.program import Program


class _UnguardedGraph(Graph):
    """A graph that knows no ranges of columns, so that a text does not depend on the rows."""

    def node(self, op: str, *args: Node, value: Any = None, **bounds: Any) -> Node:
        is_constant = op == "number" or (args and all(arg.op == "number" for arg in args))
        return super().node(op, *args, value=value, **bounds if is_constant else {})

    def clip(self, a: Node, low: float, high: float) -> Node:
        return super().clip(a, low, high) if a.op == "number" else a

    def _increasing(self, op: str, a: Node) -> Node:
        if a.op == "number":
            return super()._increasing(op, a)
        while op in ("log", "sqrt") and a.op in ("nonzero", "abs"):
            (a,) = a.args
        return self.node(op, a)

    def pow(self, a: Node, exponent: Node) -> Node:
        if a.op == "nonzero":
            (a,) = a.args
        if a.op == "abs" and exponent.value % 1:
            (a,) = a.args
        return super().pow(a, exponent)


class _TermNotation(Notation):
    digits = 15

    def _write(self, node: Node) -> tuple[str, int]:
        if node.op == "nonzero":
            return self._written[node.args[0]]
        if node.op == "lookup":
            return f"{{{', '.join(self.table(node.value))}{self.table_ending(node.value)}", ATOM
        return super()._write(node)


def term_text(program: Program, features: Sequence[Feature], columns: Sequence[Column]) -> str:
    """Return the text of a program that reads only features."""
    plain = [replace(f, shares=()) if isinstance(f, CategoryFeature) else f for f in features]
    root = lower_term(_UnguardedGraph(), program, plain)
    folder = ConstantFolder([root])
    node = folder.as_node(folder.forms[root])
    text = _TermNotation(columns, reachable([node]), {}).definition(node)
    return text[1:-1] if node.op in ("test", "member") else text
