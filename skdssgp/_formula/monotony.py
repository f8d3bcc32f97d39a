"""Proving which way a term moves when its columns move, from the ranges of its nodes."""

from collections.abc import Mapping, Set

from .._model.operators import WAVES
from .graph import Node, reachable

_EITHER = frozenset({-1, 1})


def _signs(low: float, high: float) -> Set[int]:
    """Return the signs, other than zero, that a value in this range may have."""
    return {sign for sign in _EITHER if sign * low > 0 or sign * high > 0}


def _times(a: Set[int], b: Set[int]) -> Set[int]:
    return {x * y for x in a for y in b}


def _slopes(node: Node, moves: list[Set[int]]) -> Set[int]:
    """Return the ways in which a node may move, given those of its arguments."""
    a, b = node.args[0], node.args[-1]
    signs_of_a = _signs(a.low, a.high)
    match node.op:
        case "sub":
            return moves[0] | _times(moves[1], {-1})
        case "mul" | "div":
            moves_of_factor = moves[1]
            if node.op == "div":
                # A reciprocal falls, except where it jumps at zero.
                moves_of_factor = _times(moves[1], _EITHER if b.low < 0 < b.high else {-1})
            return _times(moves[0], _signs(b.low, b.high)) | _times(moves_of_factor, signs_of_a)
        case "choose":
            above, otherwise = node.args[1:]
            jump = _signs(above.low - otherwise.high, above.high - otherwise.low)
            return _times(moves[0], jump) | moves[1] | moves[2]
        case "abs":
            return _times(moves[0], signs_of_a)
        case "pow":
            rising = _times(moves[0], _signs(b.value, b.value))
            return _times(rising, signs_of_a) if b.value % 2 == 0 else rising
        case op if op == "nonzero" or op in WAVES:
            return _times(moves[0], _EITHER)
    return set().union(*moves)


def possible_slopes(root: Node, directions: Mapping[int, int]) -> Set[int]:
    """Return the ways, 1 or -1, in which a node may move while columns move in ``directions``.

    This holds for all values of the other columns. Missing cells stay missing.
    """
    slopes: dict[Node, Set[int]] = {}
    for node in reachable([root]):
        if node.args:
            slopes[node] = _slopes(node, [slopes[arg] for arg in node.args])
        elif node.op == "input" and node.value.column in directions:
            slopes[node] = {directions[node.value.column]}
        else:
            slopes[node] = set()
    return slopes[root]
