"""Importing the packages that only some functions need."""

import importlib
import sys
from typing import Any


def require(module: str, extra: str) -> Any:
    """Return an optional module, or raise an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module}: pip install 'skdssgp[{extra}]'") from error


def is_instance(value: Any, module: str, name: str) -> bool:
    """Return whether a value is of a class of an optional module, without importing that."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
