"""Printing the exact graph as assignments, for the languages that have them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from .._formula.graph import Node, reachable

ARITHMETIC = {
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0} * {1})",
    "div": "({0} / {1})",
}
_LINE = 60


def assignments(
    roots: Sequence[Node], templates: Mapping[str, str], leaf: Callable[[Node], str]
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return pairs of a variable and its expression, and an expression for each root."""
    nodes = reachable(roots)
    uses = Counter([*roots, *(arg for node in nodes for arg in _mentions(node, templates))])
    steps: list[tuple[str, str]] = []
    written: dict[Node, str] = {}
    for node in nodes:
        if node.op == "number":
            written[node] = repr(node.value)
            continue
        text = templates[node.op].format(*map(written.get, node.args)) if node.args else leaf(node)
        if node.op != "above" and (uses[node] > 1 or len(text) > _LINE or not node.args):
            steps.append((f"v{len(steps)}", text))
            text = steps[-1][0]
        written[node] = text
    return steps, [written[root] for root in roots]


def _mentions(node: Node, templates: Mapping[str, str]) -> Iterator[Node]:
    for place, arg in enumerate(node.args):
        yield from [arg] * templates[node.op].count(f"{{{place}}}")
