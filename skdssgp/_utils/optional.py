"""Importing the packages that only some functions need."""

import importlib
import re
import sys
from typing import Any

# The oldest releases that are supported. `.ci/run` installs these, and runs tests on them.
MINIMUM_VERSIONS = {
    "dask": "2025.12",
    "duckdb": "1.4",
    "matplotlib": "3.8.4",
    "onnx": "1.16",
    # Before this release, a query that fails while it is read in batches just ends early.
    "polars": "1.37",
    "pyarrow": "21",
    "sympy": "1.12.1",
}


def require(module: str, extra: str) -> Any:
    """Return an optional module, or raise an error that says how to install or upgrade it."""
    package = module.partition(".")[0]
    try:
        importlib.import_module(package)
        check_version(package)
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs {module}: pip install 'skdssgp[{extra}]'") from error


def check_version(package: str) -> None:
    """Raise if an imported package is older than the oldest release that is supported."""
    minimum = MINIMUM_VERSIONS[package]
    if is_older(package, minimum):
        raise ImportError(
            f"This needs {package} {minimum} or later, but {sys.modules[package].__version__} is "
            f"installed: pip install '{package}>={minimum}'"
        )


def is_older(package: str, version: str) -> bool:
    """Return whether an imported package is older than a version."""
    return _version_numbers(sys.modules[package].__version__) < _version_numbers(version)


def _version_numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def is_instance(value: Any, module: str, name: str) -> bool:
    """Return whether a value is of a class of an optional module, without importing that."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
