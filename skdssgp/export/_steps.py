"""Printing the exact graph as assignments, for the languages that have them."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .._formula.graph import Node, reachable
from .._formula.lowering import exported_roots
from .._formula.times import time_comment
from .._model.model import Model

ARITHMETIC = {
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0} * {1})",
    "div": "({0} / {1})",
}
# A longer expression gets a variable of its own, so that the lines stay readable.
_MAX_EXPRESSION = 60


class Assignment(NamedTuple):
    """A variable, its expression, and the dates that the expression's constants stand for."""

    name: str
    expression: str
    comment: str


def assignments(
    model: Model, templates: Mapping[str, str], leaf: Callable[[Node], str]
) -> tuple[list[Assignment], list[str]]:
    """Return the assignments that compute a model, and an expression for each of its scores."""
    roots = exported_roots(model)
    nodes = reachable(roots)
    uses = Counter(roots)
    for node in nodes:
        # A template may write an argument more than once.
        for place, arg in enumerate(node.args):
            uses[arg] += templates[node.op].count(f"{{{place}}}")
    steps: list[Assignment] = []
    written: dict[Node, str] = {}
    comments: dict[Node, str] = {}
    for node in nodes:
        if node.op == "number":
            written[node] = repr(node.value)
            continue
        text = templates[node.op].format(*map(written.get, node.args)) if node.args else leaf(node)
        dates = [*map(comments.get, node.args), time_comment(node, model.columns)]
        comment = "; ".join(filter(None, dates))
        needs_name = uses[node] > 1 or len(text) > _MAX_EXPRESSION or not node.args or comment
        # A condition is not a number, so no variable can hold it.
        if needs_name and node.op != "above":
            steps.append(Assignment(f"v{len(steps)}", text, comment))
            text = steps[-1].name
            comment = ""
        written[node] = text
        comments[node] = comment
    return steps, [written[root] for root in roots]
