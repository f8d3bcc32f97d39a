"""Special codes: the values of a numeric column that a term such as ``usage == -1`` singles out."""

from collections.abc import Sequence

from .._model.features import Feature, NumericFeature
from .._model.program import Program
from .folding import folded
from .graph import Graph, Node
from .lowering import lower_term


def special_code(program: Program, features: Sequence[Feature]) -> tuple[int, float] | None:
    """Return the column and the value that a term tests for equality; None for another term."""
    # Without clipping, since a code is often the least or the greatest value of its column.
    unclipped = [f.unclipped() if isinstance(f, NumericFeature) else f for f in features]
    # An equality is compiled as `(x >= code) * (x <= code)`.
    match folded(lower_term(Graph(), program, unclipped)):
        case Node(op="product", args=(Node(op="test") as first, Node(op="test") as second)):
            (x,) = first.args
            _, code = first.value
            is_equality = {first.value, second.value} == {(">=", code), ("<=", code)}
            if is_equality and x.op == "input" and second.args == first.args:
                return x.value.column, code
    return None
