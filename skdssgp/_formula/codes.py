"""Special codes: the values of a numeric column that a term such as ``usage == -1`` singles out."""

from collections.abc import Sequence

from .._model.features import Feature, NumericFeature
from .._model.program import Program
from .folding import ConstantFolder
from .graph import Graph
from .lowering import lower_term


def special_code(program: Program, features: Sequence[Feature]) -> tuple[int, float] | None:
    """Return the column and the value that a term tests for equality; None for another term."""
    # Without clipping, since a code is often the least or the greatest value of its column.
    plain = [f.unclipped() if isinstance(f, NumericFeature) else f for f in features]
    root = lower_term(Graph(), program, plain)
    folder = ConstantFolder([root])
    node = folder.as_node(folder.forms[root])
    if node.op != "product" or any(test.op != "test" for test in node.args):
        return None
    first, second = node.args
    (cell,), value = first.args, first.value[1]
    is_equality = {first.value, second.value} == {(">=", value), ("<=", value)}
    return (
        (cell.value.column, value)
        if is_equality and cell.op == "input" and second.args == (cell,)
        else None
    )
