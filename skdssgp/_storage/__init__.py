"""A fit as plain data, which is what both saved files and pickles hold."""

from .reading import read_fit
from .values import Value
from .writing import write_fit

FORMAT_VERSION = 1


def check_version(version: object) -> None:
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {version!r:.40}, and this release of skdssgp reads up "
            f"to {FORMAT_VERSION}. If a newer release stored it, upgrade."
        )


__all__ = ["FORMAT_VERSION", "Value", "check_version", "read_fit", "write_fit"]
