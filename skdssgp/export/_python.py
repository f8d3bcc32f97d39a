"""A model as a Python module."""

from importlib.resources import files
from typing import Any

from .._estimators.fitted import model_of
from .._formula.graph import Node
from .._formula.lowering import lower
from .._model.operators import DIVISION_GUARD
from ._steps import ARITHMETIC, assignments

_TEMPLATES = ARITHMETIC | {
    "min": "np.minimum({0}, {1})",
    "max": "np.maximum({0}, {1})",
    "abs": "np.abs({0})",
    "tanh": "np.tanh({0})",
    "above": "{0} > {1}",
    "choose": "np.where({0}, {1}, {2})",
    "nonzero": f"np.where(np.abs({{0}}) > {DIVISION_GUARD!r}, {{0}}, 1.0)",
}


def to_python(model: Any) -> str:
    """Write a Python module that needs only NumPy.

    Parameters
    ----------
    model : classifier of this package
        It must be fitted.

    Returns
    -------
    str
        ASCII source with the functions ``decision_function(X)``, ``predict_proba(X)`` and
        ``predict(X)``, which take the same tables as the estimator.
    """
    own = model_of(model)

    def leaf(node: Node) -> str:
        f = node.value
        if node.op == "lookup":
            values = dict(zip(own.columns[f.column].categories or (), f.values, strict=True))
            return f"_lookup(column({f.column}), {values!a}, {f.missing!r}, {f.unseen!r})"
        numbers = f"_numbers(column, {f.column})"
        if node.op == "missing":
            return f"np.isnan({numbers}) * 1.0"
        return f"_read({numbers}, {f.fill!r}, {f.low!r}, {f.high!r})"

    steps, scores = assignments([lowered.score for lowered in lower(own)], _TEMPLATES, leaf)
    lines = [
        f"COLUMNS = {tuple(column.name for column in own.columns)!a}",
        f"NAMED = {own.named}",
        f"CLASSES = np.array({list(own.classes)!a}, {model.classes_.dtype.str!r})",
        "\n\ndef _scores(column):",
        *(f"    {name} = {text}" for name, text in steps),
        f"    return [{', '.join(scores)}]",
    ]
    template = (files(__package__) / "_standalone.py").read_text().replace("  # noqa: F821", "")
    before, _, rest = template.partition("# BEGIN MODEL\n")
    return before + "\n".join(lines) + rest.partition("# END MODEL")[2]
