"""Importing the packages that only some functions need."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Return an optional module, or raise an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module}: pip install 'skdssgp[{extra}]'") from error
