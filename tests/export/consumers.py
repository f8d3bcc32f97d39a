"""Runs each export in the program that it is for, giving (labels, probabilities, scores).

A regressor gives only (predictions,).
"""

import ctypes
import math
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest
import sympy
from sklearn.base import is_regressor

from skdssgp import export


def cells(series):
    return [None if pd.isna(cell) else cell for cell in series.tolist()]


def is_text(series):
    return any(isinstance(cell, str) for cell in cells(series))


def python(model, X):
    module = {}
    exec(export.to_python(model), module)
    if is_regressor(model):
        return (module["predict"](X),)
    return module["predict"](X), module["predict_proba"](X), module["decision_function"](X)


def c(model, X):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "model.c"), Path(folder, "model.so")
        source.write_text(export.to_c(model))
        flags = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1", "-shared", "-fPIC"
        subprocess.run(["gcc", *flags, source, "-o", binary, "-lm"], check=True)
        library = ctypes.CDLL(binary)
    library.model_category.restype = ctypes.c_double
    columns = [
        [library.model_category(k, None if v is None else v.encode()) for v in cells(X[name])]
        if is_text(X[name])
        else X[name].astype(float)
        for k, name in enumerate(X)
    ]
    rows = np.ascontiguousarray(np.column_stack(columns))
    if is_regressor(model):
        library.model_predict.restype = ctypes.c_double
        return ([library.model_predict(row.ctypes) for row in rows],)
    n_classes = len(model.classes_)
    probabilities, scores = (
        np.empty((len(X), n_classes)),
        np.empty((len(X), 1 if n_classes == 2 else n_classes)),
    )
    for row, p, score in zip(rows, probabilities, scores, strict=True):
        library.model_predict_proba(row.ctypes, p.ctypes)
        library.model_decision_function(row.ctypes, score.ctypes)
    labels = model.classes_[[library.model_predict(row.ctypes) for row in rows]]
    return labels, probabilities, scores[:, 0] if n_classes == 2 else scores


def onnx_runtime(model, X):
    proto = export.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    if not hasattr(model, "feature_names_in_"):
        return session.run(None, {"X": X.to_numpy(float)})
    columns = (
        np.array([v or "" for v in cells(X[n])], object) if is_text(X[n]) else X[n].to_numpy(float)
        for n in X
    )
    return session.run(
        None, {name: column[:, None] for name, column in zip(X, columns, strict=True)}
    )


def _sql(connection, dialect, mark, model, X, reasons, detail):
    def declaration(name):
        present = [cell for cell in cells(X[name]) if cell is not None] or [0.0]
        kinds = {str: "TEXT", bool: "BOOLEAN", int: "INTEGER", float: "DOUBLE PRECISION"}
        return '"{}" {}'.format(name.replace('"', '""'), kinds[type(present[0])])

    connection.execute(
        f'CREATE TEMP TABLE "my ""data" (id INTEGER, {", ".join(map(declaration, X))})'
    )
    rows = list(zip(range(len(X)), *(cells(X[name]) for name in X), strict=True))
    values = ", ".join([f"({', '.join([mark] * len(rows[0]))})"] * len(rows))
    connection.execute(
        f'INSERT INTO "my ""data" VALUES {values}', [cell for row in rows for cell in row]
    )
    cursor = connection.execute(
        export.to_sql(
            model, 'my "data', dialect, keep_columns=["id"], reasons=reasons, detail=detail
        )
    )
    result = pd.DataFrame(
        sorted(cursor.fetchall()), columns=[column[0] for column in cursor.description]
    )
    assert result["id"].tolist() == list(range(len(X)))
    if reasons:
        return [cells(row) for _, row in result.filter(like="reason_").iterrows()]
    if is_regressor(model):
        return (result["prediction"],)
    return (
        result["prediction"],
        result[[f"proba_{label}" for label in model.classes_]],
        result.get("score"),
    )


def sqlite(model, X, reasons=0, detail=False):
    with closing(sqlite3.connect(":memory:")) as connection:
        return _sql(connection, "sqlite", "?", model, X, reasons, detail)


def duck(model, X, reasons=0, detail=False):
    with duckdb.connect() as connection:
        return _sql(connection, "duckdb", "?", model, X, reasons, detail)


def postgresql(model, X, reasons=0, detail=False):
    if "SKDSSGP_TEST_POSTGRES" not in os.environ:
        pytest.skip("no PostgreSQL server: set SKDSSGP_TEST_POSTGRES to a connection string")
    with psycopg.connect(os.environ["SKDSSGP_TEST_POSTGRES"]) as connection:
        return _sql(connection, "postgresql", "%s", model, X, reasons, detail)


def _stacked(values, model, n_rows):
    names = (
        ["score"]
        if is_regressor(model) or len(model.classes_) == 2
        else [f"score_{k}" for k in range(len(model.classes_))]
    )
    return np.column_stack([np.broadcast_to(values[name], n_rows) for name in names]).squeeze()


def sympy_scores(model, X):
    values = {}
    for name in X:
        labels = ["missing" if v is None else repr(v) for v in cells(X[name])]
        values |= {f"{name}={label}": np.array(labels) == label for label in labels}
        values[name] = None if is_text(X[name]) else X[name].to_numpy(float)
    for equation in export.to_sympy(model, steps=True):
        symbols = list(equation.rhs.free_symbols)
        function = sympy.lambdify(symbols, equation.rhs, "numpy", dummify=True)
        values[equation.lhs.name] = function(*(1.0 * values.get(s.name, 0) for s in symbols))
    return _stacked(values, model, len(X))


def text_scores(model, X):
    """Follows the text as a reader would, by running its statements as Python."""
    text = export.to_text(model)
    body, _, neutral = re.sub(r" *# .*", "", text.split("\n\n", 1)[1]).partition("its mean:")
    formulas, _, parts = body.partition("\nwhere\n")
    for test, lines in re.findall(r"(?s)\n    if (.*?}):((?:\n        [^\n]*)+)", neutral):
        for condition, mean in re.findall(r" {8}(.*) is (.*)", lines):
            named = re.escape(condition) + r"(?!\w| =)"
            value = f"({mean} if {' '.join(test.split())} else {condition})"
            formulas, parts = (re.sub(named, lambda _, v=value: v, s) for s in (formulas, parts))
    body = f"{formulas}\n{parts}".replace("\n    ", " ")
    pairs = re.findall(r"^(\w+) = (.*)", body, re.MULTILINE)
    statements = {name: compile(source, name, "eval") for name, source in pairs}
    readings = re.findall(
        r"^    (\w+): (?:clipped to \[(.*), (.*)\], )?(\S+) if missing", text, re.MULTILINE
    )

    def calibrate(raw, points):
        first, *_, last = points
        beyond = raw - np.clip(raw, first, last)
        return np.interp(raw, list(points), list(points.values())) + beyond / (
            abs(beyond) + last - first
        )

    class Missing:
        def __call__(self, cell):
            return cell is self or isinstance(cell, Filled)

        def __lt__(self, edge):  # a card fills in no cell, and a missing one is in no range
            return False

        __le__ = __gt__ = __ge__ = __lt__

    class Filled(float):
        pass

    class Names(dict):
        def __missing__(self, name):
            self[name] = eval(statements[name], {}, self)
            return self[name]

    missing, results = Missing(), []
    functions = {
        "calibrate": calibrate,
        **{name: getattr(math, name) for name in ("tanh", "log", "sqrt", "exp", "sin", "cos")},
        "missing": missing,
        "nonzero": lambda v: v or 1,
    }
    for row in zip(*(cells(X[name]) for name in X), strict=True):
        names = Names(
            functions | {name: missing if v is None else v for name, v in zip(X, row, strict=True)}
        )
        for name, low, high, fill in readings:
            cell = names[name]
            names[name] = (
                Filled(fill)
                if cell is missing
                else min(max(cell, float(low or -1e38)), float(high or 1e38))
            )
        results.append(_stacked(names, model, 1))
    return np.array(results)


SQL = [sqlite, duck, postgresql]
EXECUTABLE = [python, c, onnx_runtime, *SQL]
