"""Finding the values of a column at which its effect jumps, however the condition is written."""

import numpy as np

from ..._formula.evaluation import evaluate_nodes
from ..._formula.graph import Node, reachable
from ..._model.bins import Edge
from ..._utils.typing import Floats, Indices

# The bits of a float other than its sign.
_MAGNITUDE = 2**63 - 1
# Scaling a column moves a threshold by at most about this many floats.
_ROUNDING = 2


def _ranks(values: Floats) -> Indices:
    """Return each float's place among all floats, counted from zero."""
    bits = values.view(np.int64)
    return np.sign(bits) * (bits & _MAGNITUDE)


def _floats(ranks: Indices) -> Floats:
    """Return the floats that have these `_ranks`."""
    return np.copysign(np.abs(ranks).view(np.float64), ranks)


def _edge_after(rank: int) -> Edge:
    """Return the edge between a float and the next, at the shortest decimal within rounding."""
    # Of equally short decimals the nearest wins, so the shifts go 0, 1, -1, 2 and so on.
    shifts = sorted(range(-_ROUNDING, _ROUNDING + 2), key=lambda shift: abs(shift - 0.4))
    values = _floats(rank + np.array(shifts)).tolist()
    options = (Edge(value, shift <= 0) for value, shift in zip(values, shifts, strict=True))
    return min(options, key=lambda edge: len(repr(edge.value)))


def find_steps(effect: Node, column: int, values: Floats) -> set[Edge]:
    """Return the edges at which a condition of an effect on one numeric column changes.

    Each is found by bisection between two neighbours among the ``values`` and the ends of the
    column's range.
    """
    conditions = [node for node in reachable([effect]) if node.op == "above"]
    if not conditions:
        return set()
    nodes = reachable(conditions)

    def truths(ranks: Indices) -> Floats:
        results = evaluate_nodes(nodes, {column: _floats(ranks)})
        return np.array([results[condition] for condition in conditions])

    ends = [end for node in nodes if node.op == "input" for end in (node.low, node.high)]
    # A condition on a distance from zero holds on both sides of it.
    grid = _ranks(np.unique([*values, *ends, 0.0]))
    on_grid = truths(grid)
    changing, gaps = np.nonzero(on_grid[:, 1:] != on_grid[:, :-1])
    lows = grid[gaps]
    highs = grid[gaps + 1]
    before = on_grid[changing, gaps]
    while (lows + 1 < highs).any():
        middles = lows + (highs - lows) // 2
        is_before = truths(middles)[changing, np.arange(len(gaps))] == before
        lows, highs = np.where(is_before, middles, lows), np.where(is_before, highs, middles)
    return set(map(_edge_after, lows.tolist()))
