"""The stored form of a fit: plain data, which both saved files and pickles hold."""

from .reading import read_boosting_state, read_cascade_state
from .values import StoredValue
from .writing import write_state

FORMAT_VERSION = 1


def check_version(version: object) -> None:
    """Raise unless this release can read the format version."""
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {version!r:.40}, and this release of skdssgp reads up "
            f"to {FORMAT_VERSION}. If a newer release stored it, upgrade."
        )


__all__ = [
    "FORMAT_VERSION",
    "StoredValue",
    "check_version",
    "read_boosting_state",
    "read_cascade_state",
    "write_state",
]
