"""A model as C99."""

import re
from collections.abc import Iterable
from string import Template
from typing import Any

from .._estimators.fitted import model_of
from .._formula.graph import Node
from .._model.features import Column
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
/* A classifier exported by skdssgp. C99 or C++; link with -lm.
 *
 * x holds one row, in the order of ${p}_columns. A missing cell is NAN, and a text cell is the
 * code that ${p}_category gives. Dates and durations are seconds, dates from 1970-01-01 (in UTC
 * if they have a zone). Compile without -ffast-math, and with -ffp-contract=off, to get the same
 * scores as the estimator.
 *
 * Compile or include this file once. To use it as a header elsewhere, first define
 * ${p}_DECLARATIONS_ONLY.
 */
#ifndef ${p}_INCLUDED
#define ${p}_INCLUDED
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { ${p}_n_columns = $n_columns, ${p}_n_classes = $n_classes, ${p}_n_scores = $n_scores };
extern const char *const ${p}_columns[$n_columns];
extern const char *const ${p}_classes[$n_classes];

/* The code of a UTF-8 text in a text column: NAN for a missing cell or a null pointer, -1 if it is
 * unseen, and -3 if it could be more than one category. Both of those score as unseen. */
double ${p}_category(int column, const char *text);
/* Writes ${p}_n_scores scores: the logit of the second class, or with more classes one each. */
void ${p}_decision_function(const double *x, double *scores);
/* The place of the most probable class in ${p}_classes. */
int ${p}_predict(const double *x);
/* Writes ${p}_n_classes probabilities. */
void ${p}_predict_proba(const double *x, double *probabilities);

#ifndef ${p}_DECLARATIONS_ONLY
const char *const ${p}_columns[] = {$columns};
const char *const ${p}_classes[] = {$classes};

$tables
double ${p}_category(int column, const char *text) {
    if (!text) return NAN;
    switch (column) {
$cases    default: return -1;
    }
}

void ${p}_decision_function(const double *x, double *scores) {
$steps
    (void)x;
}

int ${p}_predict(const double *x) {
    double scores[${p}_n_classes] = {0};
    int k, best = 0;
    ${p}_decision_function(x, scores + ${p}_n_classes - ${p}_n_scores);
    for (k = 1; k < ${p}_n_classes; k++) best = scores[k] > scores[best] ? k : best;
    return best;
}

void ${p}_predict_proba(const double *x, double *probabilities) {
    double *p = probabilities, top = -INFINITY, total = 0;
    int k;
    p[0] = 0;
    ${p}_decision_function(x, p + ${p}_n_classes - ${p}_n_scores);
    for (k = 0; k < ${p}_n_classes; k++) top = fmax(top, p[k]);
    for (k = 0; k < ${p}_n_classes; k++) total += p[k] = exp(p[k] - top);
    for (k = 0; k < ${p}_n_classes; k++) p[k] /= total;
}
#endif

#ifdef __cplusplus
}
#endif
#endif
""")

_NUMBER_CODE = Template("""\
/* The code of a number among n sorted pairs of a key and a code, or -1. */
static double ${p}_find(double key, const double *pairs, int n) {
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (pairs[2 * middle] < key) low = middle + 1; else high = middle;
    }
    return low < n && pairs[2 * low] == key ? pairs[2 * low + 1] : -1;
}

/* The code of a number: among the first n pairs, or rounded to a float among the next m. */
static double ${p}_number_code(double x, const double *pairs, int n, int m) {
    double code = isnan(x) ? NAN : ${p}_find(x, pairs, n);
    return code == -1 && fabs(x) < 16777216 ? ${p}_find((float)x, pairs + 2 * n, m) : code;
}

/* The value of one of n categories; then come those for missing and unseen cells. */
static double ${p}_lookup(double code, const double *values, int n) {
    return values[isnan(code) ? n : code >= 0 && code < n && code == (int)code ? (int)code : n + 1];
}
""")

_TEXT_CODE = Template("""\
/* The code of a text: as it is, without its trailing spaces, or as the number that it spells. */
static double ${p}_text_code(const char *text, const char *const *texts, const double *codes,
                             const double *pairs, int n, int m) {
    size_t length = strlen(text);
    char *end;
    double x;
    int pass, i;
    for (pass = 0; pass < 2; pass++) {
        for (i = 0; texts[i]; i++)
            if (!strncmp(text, texts[i], length) && !texts[i][length])
                return codes[i] == -2 ? NAN : codes[i];
        while (length && text[length - 1] == ' ') length--;
    }
    x = strtod(text, &end);
    if (!length || end != text + length || strspn(text, " +-.0123456789eE") < length) return -1;
    return ${p}_number_code(x, pairs, n, m);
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
        self.cases: list[str] = []
        self._codes: dict[int, str] = {}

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
            return f"{self.prefix}_number_code(x[{k}], {numbers})"
        texts = self._table("char *const", _strings(index.texts) + ", 0")
        codes = self._numbers(index.texts.values())
        call = f"{self.prefix}_text_code(text, {texts}, {codes}, {numbers})"
        self.cases.append(f"    case {k}: return {call};\n")
        return f"x[{k}]"


def to_c(model: Any, *, prefix: str = "model") -> str:
    """Write source for C99 or C++ that needs only the standard library.

    Each function takes one row as ``const double *x``, with every column in its training place.
    A missing cell is ``NAN``, and a text cell is the code from ``model_category(column, text)``.
    Dates and durations are seconds, dates from 1970-01-01.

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
    steps, scores = assignments(own, _TEMPLATES, leaves)
    lines = [
        f"    const double {name} = {text};" + f" /* {comment} */" * bool(comment)
        for name, text, comment in steps
    ]
    helpers = [_NUMBER_CODE] * bool(leaves.tables) + [_TEXT_CODE] * bool(leaves.cases)
    lines += [f"    scores[{k}] = {score};" for k, score in enumerate(scores)]
    return _SOURCE.substitute(
        p=prefix,
        n_columns=len(own.columns),
        n_classes=len(own.classes),
        n_scores=len(scores),
        columns=_strings(column.name for column in own.columns),
        classes=_strings(map(str, own.classes)),
        tables="\n".join(["".join(leaves.tables), *(h.substitute(p=prefix) for h in helpers)]),
        cases="".join(leaves.cases),
        steps="\n".join(lines),
    )
