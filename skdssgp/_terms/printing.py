"""Printing a term as text that parses back to the same function.

The text leaves out what holds for every term: how columns are filled and clipped, the guards of
division, powers, ``log`` and ``sqrt``, and what unseen categories count as in a condition.
"""

from collections.abc import Sequence

from .._formula.compact import CompactNotation, is_smooth
from .._formula.folding import ConstantFolder
from .._formula.graph import Node, reachable
from .._formula.lowering import lower_term
from .._formula.notation import ATOM, Notation
from .._formula.unguarded import UnguardedGraph, without_neutral_cells
from .._model.features import Column, Feature
from .._model.program import Program


class _TermNotation(Notation):
    digits = 15

    def _write(self, node: Node) -> tuple[str, int]:
        if node.op == "nonzero":
            return self._written[node.args[0]]
        if node.op == "lookup":
            return f"{{{', '.join(self.table(node.value))}{self.table_ending(node.value)}", ATOM
        return super()._write(node)


class _CompactTermNotation(_TermNotation, CompactNotation):
    """Writes a term that has no conditions, whose order of factors tells a reader nothing."""


def term_text(
    program: Program, features: Sequence[Feature], columns: Sequence[Column], literal: bool = False
) -> str:
    """Return the text of a program that reads only features.

    A ``literal`` text has the factors in their order, and coefficients as decimals.
    """
    root = lower_term(UnguardedGraph(), program, without_neutral_cells(features))
    folder = ConstantFolder([root])
    nodes = reachable([node := folder.as_node(folder.forms[root])])
    notation = _TermNotation if literal or not is_smooth(nodes) else _CompactTermNotation
    text = notation(columns, nodes, {}).definition(node)
    return text[1:-1] if node.op in ("test", "member") else text
