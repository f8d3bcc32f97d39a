"""Finding the file that is damaged, or whose columns differ from those of the others."""

import glob
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from .._utils.warnings import listing


def parquet_files(patterns: Iterable[str]) -> list[Any]:
    """Return the local files that some paths, folders or globs stand for, as fragments."""
    if not find_spec("pyarrow"):
        return []
    from pyarrow import dataset, fs

    paths = []
    for pattern in map(os.path.expanduser, patterns):
        if os.path.isdir(pattern):
            found = glob.glob(os.path.join(glob.escape(pattern), "**"), recursive=True)
        else:
            found = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
        # Writers leave markers such as _SUCCESS beside the data.
        paths += sorted(p for p in found if os.path.isfile(p) and os.path.basename(p)[0] != "_")
    parquet, local = dataset.ParquetFileFormat(), fs.LocalFileSystem()
    return [parquet.make_fragment(os.path.abspath(path), local) for path in paths]


@contextmanager
def _reading(file: Any) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (OSError, UnicodeError, pyarrow.ArrowException) as error:
        raise ValueError(f"The file {file.path!r} is damaged, or cannot be read: {error}") from None


def _kind(dtype: Any) -> str:
    """Return what is equal for types that hold the same values, but for their width or coding."""
    from pyarrow import types

    if types.is_dictionary(dtype):
        return _kind(dtype.value_type)
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        return "text"
    if types.is_timestamp(dtype):
        return "times with a zone" if dtype.tz else "times without a zone"
    if types.is_integer(dtype):
        return "integers"
    return "floats" if types.is_floating(dtype) else str(dtype)


def _schemas(files: Sequence[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each file's path and the types of its columns, without those of a pandas index."""
    for file in files:
        with _reading(file):
            types = {field.name: field.type for field in file.physical_schema}
        yield file.path, {n: own for n, own in types.items() if not n.startswith("__index_level_")}


def check_columns(files: Sequence[Any], read: Collection[str] | None, exact: bool = False) -> None:
    """Raise if a file differs from the first in the columns that are ``read``; None for all.

    The libraries take the types from the first file, so unless ``exact`` a later one may have any
    that loses nothing in them.
    """
    schemas = _schemas(files)
    first_path, first = next(schemas, ("", {}))
    is_all_read = read is None or set(first) <= set(read)
    for path, types in schemas:
        names = [n for n in first | types if is_all_read or n in (read or ())]
        if absent := [name for name in names if name not in types]:
            difference = f"it lacks {listing(absent)}"
        elif extra := [name for name in names if name not in first]:
            difference = f"it also has {listing(extra)}"
        elif changed := [n for n in names if not _agree(first[n], types[n], exact)]:
            difference = f"{changed[0]!r} is {types[changed[0]]} and not {first[changed[0]]}"
        else:
            continue
        raise ValueError(
            f"The columns of the file {path!r} differ from those of {first_path!r}: {difference}."
        )


def _agree(first: Any, later: Any, exact: bool) -> bool:
    kinds = _kind(first), _kind(later)
    if exact:
        return first == later or kinds == ("text", "text")
    return kinds[1] in (kinds[0], "null") or kinds == ("floats", "integers")


def name_culprit(scans: Sequence[Sequence[Any]], error: BaseException) -> None:
    """Raise an error that names a file, if one may have caused a library's ``error``."""
    try:
        for files in scans:
            check_columns(files, None)
        for file in (file for files in scans for file in files):
            with _reading(file):
                for batch in file.to_batches(batch_readahead=1):
                    batch.validate(full=True)
        for files in scans:
            check_columns(files, None, exact=True)
    except ValueError as found:
        raise ValueError(f"{found} Reading the table failed with: {error!s:.300}") from error
