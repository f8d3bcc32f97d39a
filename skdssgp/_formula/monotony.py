"""Proving which way a term moves when its columns move, from the ranges of its nodes."""

from collections.abc import Mapping, Set

from .._model.operators import WAVES
from .graph import Node, reachable

_EITHER = frozenset({-1, 1})


def _signs(low: float, high: float) -> Set[int]:
    """Return the signs, other than zero, that a value in this range may have."""
    return {sign for sign, is_possible in ((-1, low < 0), (1, high > 0)) if is_possible}


def _times(a: Set[int], b: Set[int]) -> Set[int]:
    return {x * y for x in a for y in b}


def _slopes(node: Node, moves: list[Set[int]]) -> Set[int]:
    """Return the ways in which a node may move, given those of its arguments."""
    a, b = node.args[0], node.args[-1]
    match node.op:
        case "sub":
            return moves[0] | _times(moves[1], {-1})
        case "mul" | "div":
            of_b = moves[1] if node.op == "mul" else _times(moves[1], {-1})
            if node.op == "div" and b.low < 0 < b.high:
                of_b = _times(of_b, _EITHER)
            return _times(moves[0], _signs(b.low, b.high)) | _times(of_b, _signs(a.low, a.high))
        case "choose":
            above, otherwise = node.args[1:]
            jump = _signs(above.low - otherwise.high, above.high - otherwise.low)
            return _times(moves[0], jump) | moves[1] | moves[2]
        case "abs":
            return _times(moves[0], _signs(a.low, a.high))
        case "pow":
            rising = _times(moves[0], _signs(b.value, b.value))
            return _times(rising, _signs(a.low, a.high)) if b.value % 2 == 0 else rising
        case op if op == "nonzero" or op in WAVES:
            return _times(moves[0], _EITHER)
    return set().union(*moves)


def possible_slopes(root: Node, directions: Mapping[int, int]) -> Set[int]:
    """Return the ways, 1 or -1, in which a node may move while some columns move their own ways.

    This holds for all values of the other columns. Missing cells stay missing.
    """
    slopes: dict[Node, Set[int]] = {}
    for node in reachable([root]):
        if node.args:
            slopes[node] = _slopes(node, [slopes[arg] for arg in node.args])
        else:
            is_moving = node.op == "input" and node.value.column in directions
            slopes[node] = {directions[node.value.column]} if is_moving else set()
    return slopes[root]
