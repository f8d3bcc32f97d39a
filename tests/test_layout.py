"""The architecture, and the documentation of public names."""

import ast
import inspect
import tomllib
from pathlib import Path

import pytest

import skdssgp
from skdssgp._utils.optional import MINIMUM_VERSIONS

# A folder imports only from itself and from the lines above its own.
LAYERS = """
    _utils
    _model
    _data _kernels
    _formula _glm subsets
    _training
    _evolution
    _symbolic
    _additive
    _estimators
    explain metrics monitor
    plot
    export
"""
LEVELS = {name: level for level, line in enumerate(LAYERS.splitlines()) for name in line.split()}
ROOT = Path(skdssgp.__file__).parent


def imports(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                parts = [*(node.module or "").split("."), alias.name]
                base = ["skdssgp", *package[: len(package) + 1 - node.level]] if node.level else []
                yield [part for part in base + parts if part]
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_folders_import_only_from_above():
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for top, *rest in imports(path):
            assert top != "skdssgp" or rest[0] == own or LEVELS[rest[0]] < LEVELS[own], (path, rest)
            assert top not in ("numba", "llvmlite") or own == "_kernels", path
            assert top != "sklearn" or not any(part.startswith("_") for part in rest), path


@pytest.mark.parametrize(
    "module",
    [
        skdssgp,
        skdssgp.subsets,
        skdssgp.explain,
        skdssgp.export,
        skdssgp.plot,
        skdssgp.metrics,
        skdssgp.monitor,
    ],
)
def test_every_public_parameter_is_documented(module):
    for item in (getattr(module, name) for name in module.__all__):
        if callable(item):
            headings = [
                line.split(" : ")[0] for line in inspect.getdoc(item).splitlines() if " : " in line
            ]
            assert set(inspect.signature(item).parameters) <= set(
                ", ".join(headings).split(", ")
            ), item


def test_every_module_is_in_a_folder_that_the_tests_mirror():
    assert {path.stem for path in ROOT.glob("*.py")} == {"__init__", "metrics"}
    folders = {path.parent.name.lstrip("_") for path in ROOT.glob("*/__init__.py")}
    assert folders == {path.parent.name for path in Path(__file__).parent.glob("*/test_*.py")}


def test_the_extras_and_the_manual_state_the_minimum_versions():
    extras = tomllib.loads((ROOT.parent / "pyproject.toml").read_text())["project"]
    manual = (ROOT.parent / "doc" / "getting_started.rst").read_text().lower()
    for extra in "plot", "sympy", "onnx", "parquet":
        package, minimum = extras["optional-dependencies"][extra][0].split(">=")
        assert MINIMUM_VERSIONS[package] == minimum
    for package, minimum in MINIMUM_VERSIONS.items():
        assert [package, minimum] in (line.split()[:2] for line in manual.splitlines())
