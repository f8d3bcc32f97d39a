"""The versions of this package and of what it computes with."""

import platform
import sys

__version__ = "0.1.0"
_LIBRARIES = {"scikit-learn": "sklearn", "NumPy": "numpy", "SciPy": "scipy", "numba": "numba"}


def versions() -> dict[str, str]:
    """Return each version by the name of what it belongs to."""
    libraries = {name: sys.modules[module].__version__ for name, module in _LIBRARIES.items()}
    return {"skdssgp": __version__, "Python": platform.python_version(), **libraries}
