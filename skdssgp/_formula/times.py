"""Finding the constants of a graph that are dates or durations."""

import math
from collections.abc import Sequence

from .._model.features import Column, Kind
from .._model.temporal import time_text
from .graph import Node


def time_kind(node: Node, columns: Sequence[Column]) -> Kind | None:
    """Return the kind of a node that is a column of dates or durations; else None."""
    kind = columns[node.value.column].kind if node.op == "input" else Kind.NUMBER
    return kind if kind.is_temporal else None


def time_shift(node: Node, columns: Sequence[Column]) -> float | None:
    """Return ``t`` for a folded sum ``x - t`` or ``t - x`` of such a column; else None."""
    if len(node.args) == 1 and abs(node.value[0]) == 1 and time_kind(node.args[0], columns):
        return -node.value[1] * node.value[0]
    return None


def time_comment(node: Node, columns: Sequence[Column]) -> str:
    """Return the dates or durations that a lowered node's constants stand for, if any."""
    if kind := time_kind(node, columns):
        feature = node.value
        low, high, fill = (time_text(x, kind) for x in (feature.low, feature.high, feature.fill))
        limits = f"from {low} to {high}, " if feature.is_clipped else ""
        return f"{limits}{fill} if missing"
    if node.op not in ("above", "sub"):
        return ""
    x, constant = sorted(node.args, key=lambda arg: arg.op == "number")
    if constant.op != "number":
        return ""
    seconds = constant.value
    # Undo the column's scaling.
    while x.op in ("sub", "div") and x.args[1].op == "number":
        number = x.args[1].value
        seconds = seconds + number if x.op == "sub" else seconds * number
        x = x.args[0]
    kind = time_kind(x, columns)
    return time_text(round(seconds, 5), kind) if kind and math.isfinite(seconds) else ""
