"""The packages that only some functions need."""

import importlib
import re
import sys

import pytest

from skdssgp import BoostedGPClassifier, export, plot
from skdssgp._utils.optional import MINIMUM_VERSIONS
from tests.data.streams.tables import OPENERS, events, write

FRAME = events(300)[0]


@pytest.fixture(scope="module")
def model():
    return BoostedGPClassifier(terms=["amount"], max_rounds=0).fit(FRAME, "fraud")


@pytest.mark.parametrize(
    ("library", "package", "version"),
    [
        ("polars", "polars", "1.9.0"),
        ("pyarrow", "pyarrow", "18.1.0"),
        ("duckdb", "duckdb", "1.3.2"),
        ("duckdb", "pyarrow", "9.0.0"),
        ("dask", "dask", "2025.9.1+3.g8c7a"),
    ],
)
def test_a_lazy_table_of_an_old_library_is_refused(
    library, package, version, model, tmp_path, monkeypatch
):
    table = OPENERS[library](write(tmp_path, FRAME))
    monkeypatch.setattr(f"{package}.__version__", version)
    message = f"needs {package} {MINIMUM_VERSIONS[package]} or later, but {version} is"
    with pytest.raises(ImportError, match=re.escape(message)):
        model.predict(table)


@pytest.mark.parametrize(
    ("function", "package", "extra"),
    [
        (export.to_onnx, "onnx", "onnx"),
        (export.to_sympy, "sympy", "sympy"),
        (plot.program_graph, "matplotlib", "plot"),
    ],
)
def test_an_old_or_absent_extra_is_named(function, package, extra, model, monkeypatch):
    monkeypatch.setattr(importlib.import_module(package), "__version__", "1.2")
    with pytest.raises(ImportError, match=f"needs {package} .* or later, but 1.2 is"):
        function(model)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"skdssgp\[{extra}\]"):
        function(model)
