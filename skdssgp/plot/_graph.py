"""A model as a data-flow graph."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from .._estimators.fitted import model_of
from .._formula.graph import Node, reachable
from .._formula.readable import FoldedModel
from .._utils.validation import check_integer
from ._canvas import LITERAL, ShortNotation, axes, function_index, score_name, shortened

_SYMBOLS = {"product": "*", "ratio": "/", "sum": "+", "pow": "**"}
_SECOND_ARGUMENTS = {"ratio": "divisor", "pow": "exponent"}


def _is_simple(node: Node) -> bool:
    """Return whether the node is a small function of one column, which reads best as one box."""
    parts = reachable([node])
    return (
        len(parts) <= 4
        and len({n.value.column for n in parts if not n.args and n.op != "number"}) <= 1
    )


def _label(node: Node, notation: ShortNotation) -> str:
    if node.op == "sum" and node.value[-1]:
        return f"+ ({notation.coefficient(node.value[-1])})"
    if node.op == "test":
        sign, threshold = node.value
        return f"{sign} {notation.value(node.args[0], threshold)}"
    return _SYMBOLS.get(node.op, node.op)


def _edge_labels(node: Node, notation: ShortNotation) -> list[str]:
    if node.op == "sum":
        return [notation.coefficient(c) if c != 1 else "" for c in node.value[:-1]]
    return ["", _SECOND_ARGUMENTS.get(node.op, "")][: len(node.args)]


def _layout(edges: dict[Node, tuple[Node, ...]], root: Node) -> dict[Node, tuple[int, float]]:
    """Return each node's column, by its longest path to the root, and its height."""
    depths: dict[Node, int] = defaultdict(int)
    for node in sorted(edges, key=lambda node: -node.index):
        for arg in edges[node]:
            depths[arg] = max(depths[arg], depths[node] + 1)
    deepest = max(depths.values(), default=0)
    leaves = dict[Node, None]()
    waiting = [root]
    seen = set()
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += reversed(edges[node])
            leaves |= {} if edges[node] else {node: None}
    places = {leaf: (0, float(height)) for height, leaf in enumerate(leaves)}
    for column in range(1, deepest + 1):
        own = [node for node in edges if edges[node] and deepest - depths[node] == column]
        wanted = {node: float(np.mean([places[arg][1] for arg in edges[node]])) for node in own}
        floor = -np.inf
        for node in sorted(own, key=wanted.__getitem__):
            floor = max(wanted[node], floor + 0.9)
            places[node] = column, floor
    return places


def program_graph(model: Any, *, label: Any = None, max_nodes: int = 40, ax: Any = None) -> Any:
    """Draw how the columns flow through the model's formula.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted.
    label : class label, default=None
        With more than two classes, whose score to draw; by default the first one's.
    max_nodes : int, default=40
        About the most boxes to draw. The first terms, and the steps nearest the score, are kept.
    ax : matplotlib.axes.Axes, default=None
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    fitted = model_of(model)
    check_integer("max_nodes", max_nodes, 2)
    formula = FoldedModel(fitted)
    k = 0 if label is None else function_index(fitted, label)
    own = formula.sums[k]
    notation = ShortNotation.of(formula)
    terms = own.terms[: max_nodes * 2 // 5 + 1]
    weights = (*(term.coefficient for term in terms), own.intercept)
    root = Node(2**62, "sum", tuple(term.node for term in terms), weights, 0, 0)
    edges: dict[Node, tuple[Node, ...]] = {}
    queue = [root]
    for node in queue:
        is_open = node is root or (not _is_simple(node) and len(queue) < max_nodes)
        edges[node] = node.args if is_open else ()
        queue += [arg for arg in dict.fromkeys(edges[node]) if arg not in queue]
    places = _layout(edges, root)
    width, height = (max(place[i] for place in places.values()) for i in (0, 1))
    ax = axes(ax, (5 + 0.85 * width, 1.4 + 0.36 * height))

    def point(node: Node) -> tuple[float, float]:
        return places[node][0] + 0.6 * bool(places[node][0]), places[node][1]

    fan_out = Counter(arg for args in edges.values() for arg in args)
    for node, args in edges.items():
        end = point(node)
        for arg, text in zip(args, _edge_labels(node, notation), strict=False):
            start = point(arg)
            along = np.linspace(0, 1, 30)
            eased = along**4 * (5 - 4 * along)  # level at first, so that labels sit on their line
            xs = start[0] + (end[0] - start[0]) * along
            ys = start[1] + (end[1] - start[1]) * eased
            ax.plot(xs, ys, color="0.65", linewidth=1, zorder=1)
            # Edges that leave one box together are labelled once they have parted.
            near = 21 if fan_out[arg] > 1 else int(np.searchsorted(xs, start[0] + 0.5))
            ax.text(xs[near], ys[near], text, size="x-small", ha="center", va="bottom", color="0.2")
        if node is root:
            text, colour = f"{own.raw_name}\n{_label(node, notation)}", "#fdd9b5"
        else:
            text, colour = (
                (_label(node, notation), "white")
                if args
                else (notation.definition(node), "#d6e6f4")
            )
            text = formula.names[node] if node.op == "lookup" else text
        box = {"boxstyle": "round,pad=0.3", "facecolor": colour, "edgecolor": "0.4"}
        side = "center" if args else "right"
        ax.text(*end, shortened(text, 46), ha=side, va="center", size="small", bbox=box, **LITERAL)
    ax.set(xlim=(-3.8, width + 1.3), ylim=(height + 0.7, -0.7))
    ax.set_axis_off()
    shown = f", first {len(terms)} of {len(own.terms)} terms" if len(terms) < len(own.terms) else ""
    ax.set_title(f"Score for {score_name(fitted, k)}{shown}", **LITERAL)
    return ax
