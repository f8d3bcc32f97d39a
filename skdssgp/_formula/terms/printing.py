"""Printing a term as text that parses back to the same function.

The text leaves out what holds for every term: how columns are filled and clipped, the guards of
division, powers, ``log`` and ``sqrt``, and what unseen categories count as in a condition.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from ..._model.features import Column, Feature
from ..._model.model import DecisionFunction
from ..._model.operators import Instruction, Op
from ..._model.program import Program
from ..compact import CompactNotation, is_smooth
from ..folding import folded
from ..graph import Node, reachable
from ..lowering import lower_term
from ..notation import ATOM, Notation, Written
from ..readable import NameAllocator
from ..unguarded import UnguardedGraph, without_neutral_cells

# The most nodes in a part that is written out each time that it is used.
_MAX_REPEATED = 12


class _TermNotation(Notation):
    digits = 15

    def _write(self, node: Node) -> Written:
        if node.op == "nonzero":
            return self._written[node.args[0]]
        if node.op == "lookup":
            return "{" + ", ".join(self.table(node.value)) + self.table_ending(node.value), ATOM
        return super()._write(node)


class _CompactTermNotation(_TermNotation, CompactNotation):
    """Writes a term that has no conditions, whose order of factors tells a reader nothing."""


def _folded(program: Program, features: Sequence[Feature]) -> Node:
    return folded(lower_term(UnguardedGraph(), program, without_neutral_cells(features)))


def _text(root: Node, columns: Sequence[Column], names: Mapping[Node, str], literal: bool) -> str:
    """Return a node's text, after the definitions of the parts that have ``names``."""
    nodes = reachable([root])
    kind = _TermNotation if literal or not is_smooth(nodes) else _CompactTermNotation
    notation = kind(columns, nodes, names)

    def definition(node: Node) -> str:
        text = notation.definition(node)
        # A condition that stands alone needs no brackets.
        return text[1:-1] if node.op in ("test", "member") else text

    named = [f"{name} = {definition(node)}" for node, name in names.items()]
    return "; ".join([*named, definition(root)])


def term_text(
    program: Program, features: Sequence[Feature], columns: Sequence[Column], literal: bool = False
) -> str:
    """Return the text of a program that reads only features.

    A ``literal`` text has the factors in their order, and coefficients as decimals.
    """
    return _text(_folded(program, features), columns, {}, literal)


def program_text(program: Program, features: Sequence[Feature], columns: Sequence[Column]) -> str:
    """Return `term_text`, with any long part that is used twice defined first: ``t1 = ...; ...``.

    Written out in full, the text of a long program could double with every few instructions.
    """
    root = _folded(program, features)
    namer = NameAllocator(column.name for column in columns)
    nodes = reachable([root])
    uses = Counter(arg for node in nodes for arg in set(node.args))
    names = dict[Node, str]()
    sizes = dict[Node, int]()
    for node in nodes:
        sizes[node] = 1 + sum(1 if arg in names else sizes[arg] for arg in node.args)
        if uses[node] > 1 and sizes[node] > _MAX_REPEATED:
            names[node] = namer.numbered("t")
    return _text(root, columns, names, literal=bool(names))


def function_text(function: DecisionFunction, columns: Sequence[Column]) -> str:
    """Return the text of a function of at most one program, with its weight and its intercept."""
    code = [step for program in function.programs for step in program.instructions]
    for op, number in (Op.MUL, sum(function.weights)), (Op.ADD, function.intercept):
        code += [
            Instruction(Op.LOAD, target=1, constant=number),
            Instruction(op, target=0, source=1),
        ]
    return term_text(Program.of(code), function.features, columns)
