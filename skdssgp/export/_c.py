"""A model as C99."""

import re
from collections.abc import Iterable
from typing import Any

from .._estimators.wrappers.unwrapping import unwrap
from .._formula.graph import Node
from .._model.categories import AMBIGUOUS
from .._model.features import Column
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
        escaped = re.sub(rb"[^\w .,:;<>=+()-]", lambda m: b"\\%03o" % m[0][0], text.encode())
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
        self._codes: dict[int, str] = {}

    def _table(self, kind: str, content: str) -> str:
        name = f"{self.prefix}_table{len(self.tables)}"
        self.tables.append(f"static const {kind} {name}[] = {{{content}}};\n")
        return name

    def __call__(self, node: Node) -> str:
        f = node.value
        x = f"x[{node.value.column}]"
        if node.op == "missing":
            return f"isnan({x}) ? 1.0 : 0.0"
        if node.op == "input":
            return f"fmin(fmax(isnan({x}) ? {f.fill!r} : {x}, {f.low!r}), {f.high!r})"
        column = self.model.columns[f.column]
        if f.column not in self._codes:
            self._codes[f.column] = self._code(f.column, column)
        values = self._numbers([*f.values, f.missing, f.unseen])
        return f"{self.prefix}_lookup({self._codes[f.column]}, {values}, {len(f.values)})"

    def _numbers(self, numbers: Iterable[float]) -> str:
        return self._table("double", ", ".join(repr(float(number)) for number in numbers))

    def _code(self, k: int, column: Column) -> str:
        """Return the expression for a cell's code, and teach ``category`` the column's texts."""
        index = column.index
        groups = sorted(index.float64_numbers.items()), sorted(index.fractions.items())
        pairs = self._numbers([*(x for group in groups for pair in group for x in pair), 0])
        numbers = f"{pairs}, {len(groups[0])}, {len(groups[1])}"
        if not column.is_text:
            code = f"{self.prefix}_number_code(x[{k}], {numbers})"
            if AMBIGUOUS in index.fractions.values():
                self.ambiguous.append(f"{code} == {AMBIGUOUS}")
            return code
        # C folds only the letters of ASCII.
        exact = index.in_other_cases(t for t in index.texts if not t.isascii()) | index.texts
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
    own = unwrap(model).model
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
        raise ValueError(
            f"prefix must be a C identifier that starts with a letter; got {prefix!r}."
        )
    leaves = _Leaves(own, prefix)
    steps, scores = assignments(own, _TEMPLATES, leaves)
    lines = [
        f"    const double {name} = {text};" + f" /* {comment} */" * bool(comment)
        for name, text, comment in steps
    ]
    helpers = [NUMBER_CODE] * bool(leaves.tables) + [TEXT_CODE] * bool(leaves.cases)
    if leaves.ambiguous:
        lines.append(f"    const int is_ambiguous = {' || '.join(leaves.ambiguous)};")
        scores = [f"is_ambiguous ? NAN : {score}" for score in scores]
    lines += [f"    scores[{k}] = {score};" for k, score in enumerate(scores)]
    fields = {
        "p": prefix,
        "n_columns": len(own.columns),
        "n_classes": len(own.classes),
        "threshold": repr(own.threshold),
        "n_scores": len(scores),
        "columns": _strings(column.name for column in own.columns),
        "classes": _strings(map(str, own.classes)),
        "tables": "\n".join(["".join(leaves.tables), *(h.substitute(p=prefix) for h in helpers)]),
        "cases": "".join(leaves.cases),
        "steps": "\n".join(lines),
    }
    parts = (part.substitute(fields) for part in (CLASSIFIER if own.classes else REGRESSOR))
    return SOURCE.substitute(fields, declarations=next(parts), definitions=next(parts))
