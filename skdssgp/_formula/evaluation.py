"""Evaluating the nodes of a formula, lowered or folded, on arrays of cells."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arithmetic import ArrayArithmetic
from .._model.operators import ELEMENTARY
from .._utils.typing import Floats
from .graph import Node, reachable

# The nodes that are plain functions of their arguments. They take numbers or arrays.
FUNCTION_NODES: dict[str, Any] = {
    "product": operator.mul,
    "ratio": operator.truediv,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "nonzero": ArrayArithmetic.nonzero,
    **{name: getattr(np, name) for name in ELEMENTARY},
}
_FUNCTIONS: dict[str, Any] = FUNCTION_NODES | {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "above": np.greater,
    "choose": np.where,
}
_COMPARISONS = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}
# The rows that are averaged at once, so that their values on a sample stay in the cache.
_BLOCK = 128


@dataclass(frozen=True, eq=False)
class FactorSample:
    """The ``nodes`` that compute a factor, and the values of its ``operands`` on sample rows.

    The last node is the factor, and each operand reads one column.
    """

    nodes: list[Node]
    operands: dict[Node, Floats]


def _average(sample: FactorSample, fixed: Mapping[Node, Floats]) -> Floats:
    """Return for each row the factor's mean over the sample, with some operands ``fixed``."""
    means = np.empty(len(next(iter(fixed.values()))))
    for start in range(0, len(means), _BLOCK):
        rows = slice(start, start + _BLOCK)
        values = sample.operands | {node: value[rows, None] for node, value in fixed.items()}
        for node in sample.nodes:
            values[node] = _value(node, [values[arg] for arg in node.args], {})
        means[rows] = values[sample.nodes[-1]].mean(axis=1)
    return means


def _value(node: Node, args: list[Any], cells: Mapping[int, Any]) -> Any:
    """Return the value of a node, given those of its arguments and the cells of each column."""
    if node.op in _FUNCTIONS:
        return _FUNCTIONS[node.op](*args)
    value = node.value
    match node.op:
        case "number":
            return value
        case "sum":
            return sum(map(operator.mul, value, args)) + value[-1]
        case "test":
            sign, threshold = value
            return 1.0 * _COMPARISONS[sign](args[0], threshold)
        case "within":
            return 1.0 * ((args[0] > value.low.last) & (args[0] <= value.high.last))
        case "average":
            return _average(value, dict(zip(node.args, args, strict=True)))
    column = cells[value.column]
    is_missing = np.isnan(column)
    match node.op:
        case "input":
            return np.clip(np.where(is_missing, value.fill, column), value.low, value.high)
        case "lookup":
            codes = np.where(is_missing, -2, column).astype(np.intp)
            return np.array(value.all_values)[codes]
        case "member":
            is_listed = np.where(is_missing, value.missing, np.isin(column, value.codes))
            return 1.0 * (is_listed != value.negated)
    return 1.0 * is_missing


def evaluate_nodes(nodes: Iterable[Node], cells: Mapping[int, Any]) -> dict[Node, Any]:
    """Return the value of each node, given in order of evaluation, for the cells of each column."""
    values: dict[Node, Any] = {}
    with np.errstate(under="ignore", over="ignore"):  # a later node clips what overflows
        for node in nodes:
            values[node] = _value(node, [values[arg] for arg in node.args], cells)
    return values


def evaluate(node: Node, cells: Mapping[int, Any]) -> Any:
    """Return the value of one node for the cells of each column."""
    return evaluate_nodes(reachable([node]), cells)[node]


def evaluate_sum(addends: Iterable[tuple[float, Node]], column: int, cells: Floats) -> Floats:
    """Return a weighted sum of nodes that read only one column, on some of its cells."""
    total = np.zeros(len(cells))
    for weight, node in addends:
        total += weight * evaluate(node, {column: cells})
    return total
