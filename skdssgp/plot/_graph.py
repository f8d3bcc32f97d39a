"""A model as a data-flow graph."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from .._estimators.fitted import model_of
from .._formula.graph import Node, columns_under, reachable
from .._formula.readable import FoldedModel
from .._utils.validation import check_integer
from ._canvas import LITERAL, ShortNotation, axes, function_index, score_name, shortened

_SYMBOLS = {"product": "*", "ratio": "/", "sum": "+", "pow": "**"}
_SECOND_ARGUMENTS = {"ratio": "divisor", "pow": "exponent"}
Edges = dict[Node, tuple[Node, ...]]
Point = tuple[float, float]


def _is_simple(node: Node) -> bool:
    """Return whether the node is a small function of one column, which reads best as one box."""
    return len(reachable([node])) <= 4 and len(columns_under(node)) <= 1


def _label(node: Node, notation: ShortNotation) -> str:
    if node.op == "sum" and node.value[-1]:
        return f"+ ({notation.coefficient(node.value[-1])})"
    if node.op == "test":
        sign, threshold = node.value
        return f"{sign} {notation.value(node.args[0], threshold)}"
    return _SYMBOLS.get(node.op, node.op)


def _edge_labels(node: Node, notation: ShortNotation) -> list[str]:
    if node.op == "sum":
        return [notation.coefficient(weight) if weight != 1 else "" for weight in node.value[:-1]]
    return ["", _SECOND_ARGUMENTS.get(node.op, "")][: len(node.args)]


def _edges(root: Node, max_nodes: int) -> Edges:
    """Return the arguments that are drawn of each node that is, breadth first from the root."""
    edges: Edges = {}
    queue = [root]
    for node in queue:
        is_open = node is root or (not _is_simple(node) and len(queue) < max_nodes)
        edges[node] = node.args if is_open else ()
        queue += [arg for arg in dict.fromkeys(edges[node]) if arg not in queue]
    return edges


def _draw_edge(ax: Any, start: Point, end: Point, text: str, *, is_shared: bool) -> None:
    """Draw a labelled curve. It ``is_shared`` if other edges leave the same box."""
    along = np.linspace(0, 1, 30)
    # The curve is level at first, so that its label sits on it.
    eased = along**4 * (5 - 4 * along)
    xs = start[0] + (end[0] - start[0]) * along
    ys = start[1] + (end[1] - start[1]) * eased
    ax.plot(xs, ys, color="0.65", linewidth=1, zorder=1)
    # Edges that leave one box together are labelled once they have parted.
    near = 21 if is_shared else np.searchsorted(xs, start[0] + 0.5)
    ax.text(xs[near], ys[near], text, size="x-small", ha="center", va="bottom", color="0.2")


def _layout(edges: Edges, root: Node) -> dict[Node, Point]:
    """Return each node's column, by its longest path to the root, and its height."""
    depths: dict[Node, int] = defaultdict(int)
    for node in sorted(edges, key=lambda node: -node.index):
        for arg in edges[node]:
            depths[arg] = max(depths[arg], depths[node] + 1)
    deepest = max(depths.values(), default=0)
    # The leaves stand in the first column, in the order in which a depth-first walk meets them.
    places: dict[Node, Point] = {}
    waiting = [root]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            waiting += reversed(edges[node])
            if not edges[node]:
                places[node] = 0, len(places)
    for column in range(1, deepest + 1):
        nodes = [node for node in edges if edges[node] and deepest - depths[node] == column]
        wanted = {node: float(np.mean([places[arg][1] for arg in edges[node]])) for node in nodes}
        floor = -np.inf
        for node in sorted(nodes, key=wanted.__getitem__):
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
    score = formula.sums[k]
    notation = ShortNotation.of(formula)
    terms = score.terms[: max_nodes * 2 // 5 + 1]
    weights = (*(term.coefficient for term in terms), score.intercept)
    # The root's index is above all others, since a node must come after its arguments.
    summed = tuple(term.node for term in terms)
    root = Node(index=2**62, op="sum", args=summed, value=weights, low=0, high=0)
    edges = _edges(root, max_nodes)
    places = _layout(edges, root)
    width, height = np.max(list(places.values()), axis=0)
    ax = axes(ax, (5 + 0.85 * width, 1.4 + 0.36 * height))
    # The edges from the leaves are longer, to have room for their labels.
    points = {node: (x + 0.6 if x else x, y) for node, (x, y) in places.items()}
    fan_out = Counter(arg for args in edges.values() for arg in args)
    for node, args in edges.items():
        for arg, text in zip(args, _edge_labels(node, notation), strict=False):
            _draw_edge(ax, points[arg], points[node], text, is_shared=fan_out[arg] > 1)
        if node is root:
            text = f"{score.raw_name}\n{_label(node, notation)}"
            colour = "#fdd9b5"
        elif args:
            text = _label(node, notation)
            colour = "white"
        else:
            text = formula.names[node] if node.op == "lookup" else notation.definition(node)
            colour = "#d6e6f4"
        text = shortened(text, 46)
        box = {"boxstyle": "round,pad=0.3", "facecolor": colour, "edgecolor": "0.4"}
        side = "center" if args else "right"
        ax.text(*points[node], text, ha=side, va="center", size="small", bbox=box, **LITERAL)
    ax.set(xlim=(-3.8, width + 1.3), ylim=(height + 0.7, -0.7))
    ax.set_axis_off()
    shown = (
        f", first {len(terms)} of {len(score.terms)} terms" if len(terms) < len(score.terms) else ""
    )
    ax.set_title(f"Score for {score_name(fitted, k)}{shown}", **LITERAL)
    return ax
