"""What the exports assume of compilers, databases and runtimes."""

import shutil
import sqlite3
import subprocess

import numpy as np
import pandas as pd
import pytest

from skdssgp import BoostedGPClassifier, export
from skdssgp._model.operators import Instruction, Op
from tests.export import consumers
from tests.export.cases import A, assert_agrees, case, holding
from tests.helpers import linear, quick


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_c_export_links_from_cpp(language, tmp_path):
    (tmp_path / "model.h").write_text(export.to_c(case("BoostedGPClassifier-2")[0]))
    (tmp_path / "main.cpp").write_text(
        '#define model_DECLARATIONS_ONLY\n#include "model.h"\n#include <cstdio>\n'
        'int main() { double x[] = {70, 1, model_category(2, "red"), 20, 1};\n'
        'std::printf("%s %s", model_columns[0], model_classes[model_predict(x)]); }\n'
    )
    for command in (
        ["gcc", "-Wall", "-Werror", "-x", language, "-c", "model.h", "-o", "model.o"],
        ["g++", "-Wall", "-Werror", "main.cpp", "model.o", "-o", "main"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "main") == b"age mid"


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE[:-1])
@pytest.mark.parametrize("size", [1e-50, 1e-200])
def test_columns_of_tiny_numbers(consumer, size):
    X, y = linear(200, 2)
    X = pd.DataFrame((X + 3) * size, columns=["a", "b"])
    assert_agrees(consumer, quick(BoostedGPClassifier).fit(X, y), X)


def test_onnx_keeps_a_factor_that_is_one_as_a_float32():
    X = pd.DataFrame({"a": [1e6, -3e9]})
    assert_agrees(consumers.onnx_runtime, holding([[Instruction(Op.ADD, 0, A)]], X, (1 + 1e-9,)), X)


@pytest.mark.parametrize("consumer", consumers.EXECUTABLE)
@pytest.mark.filterwarnings("ignore:Rare categories")
def test_an_identifier_column(consumer):
    X = pd.DataFrame({"key": [f"u{i}" for i in range(200)], "a": np.arange(200.0)})
    assert_agrees(consumer, quick(BoostedGPClassifier).fit(X, X.a > 99), X)


LONG = "é" * 32


@pytest.mark.parametrize(
    ("names", "labels", "refused"),
    [
        (["v", "V"], ["a", "b"], {"sqlite", "duckdb"}),
        (["v", "w"], ["a", "A"], {"duckdb"}),
        ([LONG + "1", LONG + "2"], ["a", "b"], {"postgresql"}),
        (["v", "w"], ["x" * 57 + "1", "x" * 57 + "2"], {"postgresql"}),
        (["é", "É"], ["x" * 56 + "1", "x" * 56 + "2"], set()),
    ],
)
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql"])
@pytest.mark.filterwarnings("ignore:y has labels that differ only")
@pytest.mark.slow
def test_names_that_an_engine_takes_for_one(names, labels, refused, dialect):
    X, y = linear(100, 2)
    X = pd.DataFrame(X, columns=names)
    model = quick(BoostedGPClassifier).fit(X, np.array(labels)[y])
    if dialect in refused:
        with pytest.raises(ValueError, match=f"would be one in {dialect}"):
            export.to_sql(model, dialect=dialect)
    else:
        consumer = {"duckdb": consumers.duck}.get(dialect) or getattr(consumers, dialect)
        assert_agrees(consumer, model, X)


def test_sqlite_says_what_it_needs_and_refuses_text_among_numbers():
    X = pd.DataFrame({"a": np.arange(100.0)})
    model = quick(BoostedGPClassifier).fit(X, X.a > 50)
    assert "math and JSON functions" in export.to_sql(model).splitlines()[0]
    assert_agrees(consumers.sqlite, model, pd.DataFrame({"a": ["70.5", " 3", "", "1e2"]}))
    with pytest.raises(sqlite3.Error, match=r"Column '+a'+ must hold numbers; got 70,5"):
        consumers.sqlite(model, pd.DataFrame({"a": ["70,5"]}))
