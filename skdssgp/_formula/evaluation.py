"""Evaluating the nodes of a folded formula on one row."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._model.arithmetic import ArrayArithmetic
from .graph import ELEMENTARY, Node

# The nodes that are plain functions of their arguments. They take numbers or arrays.
FUNCTION_NODES: dict[str, Any] = {
    "product": operator.mul,
    "ratio": operator.truediv,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "nonzero": ArrayArithmetic.nonzero,
    **{name: getattr(np, name) for name in ELEMENTARY},
}
_SIGNS = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}


def _value(node: Node, args: list[float], cells: Mapping[int, float]) -> float:
    f = node.value
    if node.op in FUNCTION_NODES:
        return float(FUNCTION_NODES[node.op](*args))
    if node.op == "sum":
        return sum(map(operator.mul, f, args)) + f[-1]
    if node.op == "test":
        return float(_SIGNS[f[0]](args[0], f[1]))
    if node.op == "number":
        return f
    cell = cells[f.column]
    is_missing = math.isnan(cell)
    if node.op == "input":
        return min(max(f.fill if is_missing else cell, f.low), f.high)
    if node.op == "lookup":
        return f.missing if is_missing else (*f.values, f.unseen)[int(cell)]
    if node.op == "member":
        return float((f.missing if is_missing else cell in f.codes) != f.negated)
    return float(is_missing)


def evaluate_nodes(nodes: Iterable[Node], cells: Mapping[int, float]) -> dict[Node, float]:
    """Return the value of each node, given in order of evaluation, for a row's cells by column."""
    values: dict[Node, float] = {}
    for node in nodes:
        values[node] = _value(node, [values[arg] for arg in node.args], cells)
    return values
