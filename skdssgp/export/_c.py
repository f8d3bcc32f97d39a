"""A model as C99."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import Any

from .._estimators.wrappers.unwrapping import unwrap
from .._formula.graph import Node
from .._model.categories import AMBIGUOUS
from .._model.model import Model
from .._model.operators import ELEMENTARY
from ._c_template import CLASSIFIER, NUMBER_CODE, REGRESSOR, SOURCE, TEXT_CODE
from ._steps import ARITHMETIC, assignments

_TEMPLATES = ARITHMETIC | {
    "min": "fmin({0}, {1})",
    "max": "fmax({0}, {1})",
    "abs": "fabs({0})",
    "pow": "pow({0}, {1})",
    **{name: name + "({0})" for name in ELEMENTARY},
    "above": "{0} > {1}",
    "choose": "({0} ? {1} : {2})",
    "refuse": "({0} > 0.0 ? NAN : {1})",
    "nonzero": "({0} != 0.0 ? {0} : 1.0)",
}


def _strings(texts: Iterable[str]) -> str:
    """Return C string literals, with octal escapes so that no text can end a string or line."""
    literals = []
    for text in texts:
        if "\0" in text:
            raise ValueError(f"A C string cannot hold the NUL character in {text!r}.")
        escaped = re.sub(
            rb"[^\w .,:;<>=+()-]", lambda match: b"\\%03o" % match[0][0], text.encode()
        )
        literals.append(f'"{escaped.decode()}"')
    return ", ".join(literals)


class _Leaves:
    """Writes the leaves, and collects the tables that they need."""

    def __init__(self, model: Model, prefix: str) -> None:
        self.model = model
        self.prefix = prefix
        self.tables: list[str] = []
        self.cases: list[str] = []
        # The conditions that a cell could be more than one category.
        self.ambiguous: list[str] = []
        self._cached_code = cache(self._code)

    def _table(self, kind: str, content: str) -> str:
        name = f"{self.prefix}_table{len(self.tables)}"
        self.tables.append(f"static const {kind} {name}[] = {{{content}}};\n")
        return name

    def __call__(self, node: Node) -> str:
        feature = node.value
        x = f"x[{feature.column}]"
        if node.op == "missing":
            return f"isnan({x}) ? 1.0 : 0.0"
        if node.op == "input":
            filled = f"isnan({x}) ? {feature.fill!r} : {x}"
            return f"fmin(fmax({filled}, {feature.low!r}), {feature.high!r})"
        code = self._cached_code(feature.column)
        values = self._numbers(list(feature.all_values))
        return f"{self.prefix}_lookup({code}, {values}, {len(feature.values)})"

    def _numbers(self, numbers: Iterable[float]) -> str:
        return self._table("double", ", ".join(repr(float(number)) for number in numbers))

    def _code(self, k: int) -> str:
        """Return the expression for a cell's code, and teach ``category`` the column's texts."""
        column = self.model.columns[k]
        index = column.index
        pairs = sorted(index.float64_numbers.items()) + sorted(index.fractions.items())
        # The last zero keeps the array from being empty, which C forbids.
        table = self._numbers([*chain.from_iterable(pairs), 0])
        numbers = f"{table}, {len(index.float64_numbers)}, {len(index.fractions)}"
        if not column.is_text:
            code = f"{self.prefix}_number_code(x[{k}], {numbers})"
            if AMBIGUOUS in index.fractions.values():
                self.ambiguous.append(f"{code} == {AMBIGUOUS}")
            return code
        # C folds only the letters of ASCII.
        exact = (
            index.in_other_cases(text for text in index.texts if not text.isascii()) | index.texts
        )
        texts = self._table("char *const", _strings([*exact, *index.caseless]) + ", 0")
        codes = self._numbers([*exact.values(), *index.caseless.values()])
        call = f"{self.prefix}_text_code(text, {texts}, {codes}, {len(exact)}, {numbers})"
        self.ambiguous.append(f"x[{k}] == {AMBIGUOUS}")
        self.cases.append(f"    case {k}: return {call};\n")
        return f"x[{k}]"


def to_c(model: Any, *, prefix: str = "model") -> str:
    """Write source for C99 or C++ that needs only the standard library.

    Each function takes one row as ``const double *x``, with every column in its training place.
    A missing cell is ``NAN``, and a text cell is the code from ``model_category(column, text)``.
    Dates and durations are seconds, dates from 1970-01-01. A row that the estimator refuses,
    as for a missing offset, scores ``NAN`` and has the class -1.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, which may be :ref:`wrapped <wrapped>`.
    prefix : str, default="model"
        The start of every name, so that several models can be linked together.

    Returns
    -------
    str
        Source with ``model_decision_function(x, scores)``, ``model_predict_proba(x,
        probabilities)``, and ``model_predict(x)``, which returns a place in ``model_classes``. A
        regressor has only ``model_predict(x)``, which returns the value.
    """
    fitted = unwrap(model).model
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
        raise ValueError(
            f"prefix must be a C identifier that starts with a letter; got {prefix!r}."
        )
    leaves = _Leaves(fitted, prefix)
    steps, scores = assignments(fitted, _TEMPLATES, leaves)
    lines = []
    for name, text, comment in steps:
        remark = f" /* {comment} */" if comment else ""
        lines.append(f"    const double {name} = {text};{remark}")
    tables = ["".join(leaves.tables)]
    if leaves.tables:
        tables.append(NUMBER_CODE.substitute(p=prefix))
    if leaves.cases:
        tables.append(TEXT_CODE.substitute(p=prefix))
    if leaves.ambiguous:
        lines.append(f"    const int is_ambiguous = {' || '.join(leaves.ambiguous)};")
        scores = [f"is_ambiguous ? NAN : {score}" for score in scores]
    lines += [f"    scores[{k}] = {score};" for k, score in enumerate(scores)]
    fields = {
        "p": prefix,
        "n_columns": len(fitted.columns),
        "n_classes": len(fitted.classes),
        "threshold": repr(fitted.threshold),
        "n_scores": len(scores),
        "columns": _strings(column.name for column in fitted.columns),
        "classes": _strings(map(str, fitted.classes)),
        "tables": "\n".join(tables),
        "cases": "".join(leaves.cases),
        "steps": "\n".join(lines),
    }
    declarations, definitions = CLASSIFIER if fitted.classes else REGRESSOR
    return SOURCE.substitute(
        fields,
        declarations=declarations.substitute(fields),
        definitions=definitions.substitute(fields),
    )
