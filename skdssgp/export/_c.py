"""A model as C99."""

import re
from collections.abc import Iterable
from string import Template
from typing import Any

from .._estimators.fitted import model_of
from .._formula.graph import Node
from .._formula.lowering import lower
from .._model.model import Model
from .._model.operators import DIVISION_GUARD
from ._steps import ARITHMETIC, assignments

_TEMPLATES = ARITHMETIC | {
    "min": "fmin({0}, {1})",
    "max": "fmax({0}, {1})",
    "abs": "fabs({0})",
    "tanh": "tanh({0})",
    "above": "{0} > {1}",
    "choose": "({0} ? {1} : {2})",
    "nonzero": f"(fabs({{0}}) > {DIVISION_GUARD!r} ? {{0}} : 1.0)",
}

_SOURCE = Template("""\
/* A classifier exported by skdssgp. C99; link with -lm.
 *
 * x holds one row, in the order of ${p}_columns. A missing cell is NAN, and a text cell is the
 * code that ${p}_category gives. Compile without -ffast-math, and with -ffp-contract=off, to get
 * the same scores as the estimator.
 */
#include <math.h>

enum { ${p}_n_columns = $n_columns, ${p}_n_classes = $n_classes, ${p}_n_scores = $n_scores };
const char *const ${p}_columns[] = {$columns};
const char *const ${p}_classes[] = {$classes};

$tables
/* The code of a UTF-8 text in a column: -1 if it is unknown, and NAN for a null pointer. */
double ${p}_category(int column, const char *text) {
    const char *const *known = 0;
    int i, j;
    switch (column) {
$cases    default: break;
    }
    if (!text) return NAN;
    for (i = 0; known && known[i]; i++) {
        for (j = 0; text[j] && text[j] == known[i][j]; j++) {}
        if (text[j] == known[i][j]) return i;
    }
    return -1;
}

/* Writes ${p}_n_scores scores: the logit of the second class, or with more classes one each. */
void ${p}_decision_function(const double *x, double *scores) {
$steps
    (void)x;
}

/* The place of the most probable class in ${p}_classes. */
int ${p}_predict(const double *x) {
    double scores[${p}_n_classes] = {0};
    int k, best = 0;
    ${p}_decision_function(x, scores + ${p}_n_classes - ${p}_n_scores);
    for (k = 1; k < ${p}_n_classes; k++) best = scores[k] > scores[best] ? k : best;
    return best;
}

/* Writes ${p}_n_classes probabilities. */
void ${p}_predict_proba(const double *x, double *probabilities) {
    double *p = probabilities, top = -INFINITY, total = 0;
    int k;
    p[0] = 0;
    ${p}_decision_function(x, p + ${p}_n_classes - ${p}_n_scores);
    for (k = 0; k < ${p}_n_classes; k++) top = fmax(top, p[k]);
    for (k = 0; k < ${p}_n_classes; k++) total += p[k] = exp(p[k] - top);
    for (k = 0; k < ${p}_n_classes; k++) p[k] /= total;
}
""")

_LOOKUP = Template("""\
/* The value of the key among n sorted ones; then come those for missing and unseen cells. */
static double ${p}_lookup(double key, const double *keys, const double *values, int n) {
    int low = 0, high = n;
    if (isnan(key)) return values[n];
    while (low < high) {
        int middle = (low + high) / 2;
        if (keys[middle] < key) low = middle + 1; else high = middle;
    }
    return values[low < n && keys[low] == key ? low : n + 1];
}
""")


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
        self.model, self.prefix = model, prefix
        self.tables: list[str] = []
        self.cases: dict[int, str] = {}

    def _table(self, kind: str, content: str) -> str:
        name = f"{self.prefix}_table{len(self.tables)}"
        self.tables.append(f"static const {kind} {name}[] = {{{content}}};\n")
        return name

    def __call__(self, node: Node) -> str:
        f, x = node.value, f"x[{node.value.column}]"
        if node.op == "missing":
            return f"isnan({x}) ? 1.0 : 0.0"
        if node.op == "input":
            return f"fmin(fmax(isnan({x}) ? {f.fill!r} : {x}, {f.low!r}), {f.high!r})"
        column = self.model.columns[f.column]
        keys: Any = column.categories
        if column.is_text:
            if f.column not in self.cases:
                texts = self._table("char *const", _strings(keys) + ", 0")
                self.cases[f.column] = f"    case {f.column}: known = {texts}; break;\n"
            keys = range(len(keys))
        arrays = (keys or [0]), (*f.values, f.missing, f.unseen)
        names = ", ".join(self._table("double", ", ".join(map(repr, own))) for own in arrays)
        return f"{self.prefix}_lookup({x}, {names}, {len(keys)})"


def to_c(model: Any, *, prefix: str = "model") -> str:
    """Write C99 source that needs only libm.

    Each function takes one row as ``const double *x``, with every column in its training place.
    A missing cell is ``NAN``, and a text cell is the code from ``model_category(column, text)``.

    Parameters
    ----------
    model : classifier of this package
        It must be fitted.
    prefix : str, default="model"
        The start of every name, so that several models can be linked together.

    Returns
    -------
    str
        Source with ``model_decision_function(x, scores)``, ``model_predict_proba(x,
        probabilities)``, and ``model_predict(x)``, which returns a place in ``model_classes``.
    """
    own = model_of(model)
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
        raise ValueError(
            f"prefix must be a C identifier that starts with a letter; got {prefix!r}."
        )
    leaves = _Leaves(own, prefix)
    steps, scores = assignments([lowered.score for lowered in lower(own)], _TEMPLATES, leaves)
    lines = [f"    const double {name} = {text};" for name, text in steps]
    lines += [f"    scores[{k}] = {score};" for k, score in enumerate(scores)]
    return _SOURCE.substitute(
        p=prefix,
        n_columns=len(own.columns),
        n_classes=len(own.classes),
        n_scores=len(scores),
        columns=_strings(column.name for column in own.columns),
        classes=_strings(map(str, own.classes)),
        tables="".join([*leaves.tables, "\n", _LOOKUP.substitute(p=prefix)])
        if leaves.tables
        else "",
        cases="".join(leaves.cases.values()),
        steps="\n".join(lines),
    )
