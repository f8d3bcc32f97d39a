"""The stored form of a fit: plain data, which both saved files and pickles hold."""

FORMAT_VERSION = 8


def check_version(version: object) -> int:
    """Return the format version, or raise if this release cannot read it."""
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {version!r:.40}, and this release of skdssgp reads up "
            f"to {FORMAT_VERSION}. If a newer release stored it, upgrade."
        )
    return version
