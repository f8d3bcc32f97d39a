"""Warnings that point at the user's line."""

import inspect
import warnings
from collections.abc import Sequence

# The packages through which a call of the user's may have come.
_LIBRARIES = {"skdssgp", "sklearn", "imblearn", "joblib", "contextlib"}


def warn(message: str) -> None:
    """Issue a `UserWarning` from the nearest caller that is not library code."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


def listing(items: Sequence[object], limit: int = 10) -> str:
    """Return the first items for a message, and the number of the others."""
    shown = ", ".join(f"{item!r:.80}" for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"
