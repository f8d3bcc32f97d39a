"""A model as a Python module."""

import sys
from typing import Any

from .._estimators.wrappers.unwrapping import unwrap
from .._formula.graph import Node
from .._formula.lowering import offset_refusal
from .._model.categories import BOOLEAN_WORDS, MISSING_TEXTS, NUMBER_PATTERN, CategoryIndex
from .._model.features import Naming
from .._model.model import Model
from .._model.operators import ELEMENTARY
from .._model.temporal import DURATION_PATTERN
from ._python_template import CLASSIFIER, REGRESSOR, TEMPLATE
from ._steps import ARITHMETIC, assignments

_TEMPLATES = ARITHMETIC | {
    "min": "np.minimum({0}, {1})",
    "max": "np.maximum({0}, {1})",
    "abs": "np.abs({0})",
    "pow": "np.power({0}, {1})",
    **{name: f"np.{name}({{0}})" for name in ELEMENTARY},
    "above": "{0} > {1}",
    "choose": "np.where({0}, {1}, {2})",
    "refuse": "_unless_refused({0}, {1})",
    "nonzero": "np.where({0} != 0, {0}, 1.0)",
}


def _leaf(node: Node) -> str:
    feature = node.value
    cells = f"column({feature.column})"
    if node.op == "lookup":
        return f"np.array({list(feature.all_values)})[{cells}]"
    if node.op == "missing":
        return f"np.isnan({cells}) * 1.0"
    return f"_read({cells}, {feature.fill!r}, {feature.low!r}, {feature.high!r})"


def _tables(index: CategoryIndex) -> dict[str, Any]:
    """Return the arguments of the template's ``_code``. Infinity has no literal."""
    limits = index.float32_limit, index.float64_limit
    return {
        "texts": index.texts,
        "caseless": index.caseless,
        "booleans": index.booleans,
        "numbers": index.numbers,
        "fractions": index.fractions,
        "float_limits": tuple(min(limit, sys.float_info.max) for limit in limits),
    }


def _constants(model: Model) -> dict[str, Any]:
    """Return what the template needs to know of the columns."""
    names = tuple(column.name for column in model.columns)
    used = {k: model.columns[k] for k in model.used_columns}
    categorical = {k: column for k, column in used.items() if column.categories is not None}
    return {
        "COLUMNS": names,
        "NAMED": model.naming is Naming.NAMES,
        "LABELS": tuple(model.naming.labels(names)),
        "KINDS": {k: column.kind.value for k, column in used.items()},
        "CATEGORIES": {k: _tables(column.index) for k, column in categorical.items()},
        "EXAMPLES": {k: (column.categories or [None])[0] for k, column in categorical.items()},
        "REFUSAL": offset_refusal(model) if model.has_offset else "",
        "MISSING_TEXTS": MISSING_TEXTS,
        "BOOLEAN_WORDS": BOOLEAN_WORDS,
        "NUMBER_PATTERN": NUMBER_PATTERN,
        "DURATION_PATTERN": DURATION_PATTERN,
    }


def to_python(model: Any) -> str:
    """Write a Python module that needs only NumPy.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.

    Returns
    -------
    str
        ASCII source with ``predict(X)``, and for a classifier ``decision_function(X)`` and
        ``predict_proba(X)``, which take the same tables as the estimator.
    """
    estimator, fitted = unwrap(model)
    steps, scores = assignments(fitted, _TEMPLATES, _leaf)
    lines = [
        f"{name} = {text}  # {comment}" if comment else f"{name} = {text}"
        for name, text, comment in steps
    ]
    lines.append(f"return [{', '.join(scores)}]")
    constants = [f"{name} = {value!a}" for name, value in _constants(fitted).items()]
    if fitted.classes:
        constants.append(
            f"CLASSES = np.array({list(fitted.classes)!a}, {estimator.classes_.dtype.str!r})"
        )
        constants.append(f"THRESHOLD = {fitted.threshold!r}")
    return TEMPLATE.substitute(
        constants="\n".join(constants),
        steps="\n".join(f"    {line}" for line in lines),
        functions=CLASSIFIER if fitted.classes else REGRESSOR,
    )
