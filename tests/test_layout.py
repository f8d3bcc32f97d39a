"""The architecture, and the documentation of public names."""

import ast
import inspect
from pathlib import Path

import pytest

import skdssgp

# A module imports only from the lines above its own, and from its own package.
LAYERS = """
    _isa _decimals _features _validation _optional _control _blas
    _program _table
    _model _kernels _targets subsets _journal
    _inputs _preprocessing _problem _progress _door _reservoir _formula
    _prediction _workspace _alphabet _dask
    _evolver _champion _front _pool
    _run _calibration _fitted
    _records
    _cascade _boosting _storage
    _estimators
    _persistence export plot metrics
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


def test_modules_import_only_from_above():
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for top, *rest in imports(path):
            assert top != "skdssgp" or rest[0] == own or LEVELS[rest[0]] < LEVELS[own], (path, rest)
            assert top not in ("numba", "llvmlite") or own == "_kernels", path
            assert top != "sklearn" or not any(part.startswith("_") for part in rest), path


@pytest.mark.parametrize(
    "module", [skdssgp, skdssgp.subsets, skdssgp.export, skdssgp.plot, skdssgp.metrics]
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
