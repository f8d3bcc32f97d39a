"""Finding the file of a pyarrow dataset that is damaged, or whose columns differ."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from pyarrow import types
from pyarrow.dataset import FileSystemDataset, UnionDataset

from ..._utils.warnings import listing

_READ_ERRORS = OSError, UnicodeError, pa.ArrowException


def _files(dataset: Any) -> list[Any]:
    """Return the files of a dataset or of a union, with any that a filter leaves out."""
    if isinstance(dataset, UnionDataset):
        return [file for child in dataset.children for file in _files(child)]
    paths = dataset.files if isinstance(dataset, FileSystemDataset) else []
    return [dataset.format.make_fragment(path, dataset.filesystem) for path in paths]


def _scanned(dataset: Any, files: list[Any]) -> list[Any]:
    """Return the files that have rows under the dataset's filter. Only a scan can tell."""
    try:
        batches = dataset.scanner(columns=[]).scan_batches()
        paths = {tagged.fragment.path for tagged in batches if tagged.record_batch.num_rows}
    except _READ_ERRORS:
        return files
    return [file for file in files if file.path in paths]


def with_widest_floats(dataset: Any) -> Any:
    """Return the dataset with float64 in each column of floats that its files do not agree on.

    pyarrow would round them all to the type of the first file.
    """
    not_float32 = set[str]()
    for file in _files(dataset):
        # A damaged file is named by the scan, if that comes to it.
        with suppress(*_READ_ERRORS):
            for field in file.physical_schema:
                if field.type not in (pa.float32(), pa.null()):
                    not_float32.add(field.name)
    schema = dataset.schema
    widened = []
    for k, field in enumerate(dataset.schema):
        if field.type == pa.float32() and field.name in not_float32:
            schema = schema.set(k, field.with_type(pa.float64()))
            widened.append(field.name)
    if not widened:
        return dataset
    try:
        fragments = list(dataset.get_fragments())
        return FileSystemDataset(fragments, schema, dataset.format, dataset.filesystem)
    except (AttributeError, ValueError):
        # A union or a filtered dataset cannot be made anew.
        raise ValueError(
            f"Only some files have {listing(widened)} as float32, to which pyarrow would round the "
            "others. Open the dataset with a schema that has float64."
        ) from None


def _check_dataset(dataset: Any, files: Sequence[Any], read: Collection[str]) -> None:
    """Raise if the files differ in the columns that are ``read``, unless a schema was given."""
    _check_columns(files, () if _has_given_schema(dataset.schema, files) else read)


@contextmanager
def checked_files(dataset: Any, read: Collection[str]) -> Iterator[None]:
    """Check that the files agree in the columns that are ``read``, and name one that fails later.

    pyarrow itself fills a column that a file lacks with missing cells. That is taken as meant only
    if the dataset was given a schema.
    """
    files = _files(dataset)
    try:
        _check_dataset(dataset, files, read)
    except ValueError:
        # The file at fault may be one that the dataset's filter leaves out.
        files = _scanned(dataset, files)
        _check_dataset(dataset, files, read)
    try:
        yield
    except _READ_ERRORS as error:
        _name_culprit(files, error)
        raise


@contextmanager
def _reading(file: Any) -> Iterator[None]:
    """Turn a failure to read a file into an error that names it."""
    try:
        yield
    except _READ_ERRORS as error:
        raise ValueError(f"The file {file.path!r} is damaged, or cannot be read: {error}") from None


def _kind(dtype: Any) -> str:
    """Return a name for an Arrow type that ignores its width and encoding."""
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
            schema = file.physical_schema
        fields = (field for field in schema if not field.name.startswith("__index_level_"))
        yield file.path, {field.name: field.type for field in fields}


def _has_given_schema(schema: Any, files: Sequence[Any]) -> bool:
    """Return whether a dataset's schema is the user's, and not that of its first file."""
    schemas = _schemas(files)
    _, first = next(schemas, ("", {}))
    declared = {field.name: field.type for field in schema}
    # The other columns that the first file lacks are partition keys, which no file has.
    added = declared.keys() - first.keys()
    return not first.items() <= declared.items() or any(added & set(later) for _, later in schemas)


def _check_columns(files: Sequence[Any], read: Collection[str] | None, exact: bool = False) -> None:
    """Raise if a file differs from the first in the columns that are ``read``; None for all.

    pyarrow takes the types from the first file, so unless ``exact`` a later one may have any
    that loses nothing in them.
    """
    schemas = _schemas(files)
    first_path, first = next(schemas, ("", {}))
    is_all_read = read is None or set(first) <= set(read)
    for path, later in schemas:
        names = [n for n in first | later if is_all_read or n in (read or ())]
        if absent := [name for name in names if name not in later]:
            difference = f"it lacks {listing(absent)}"
        elif extra := [name for name in names if name not in first]:
            difference = f"it also has {listing(extra)}"
        elif changed := [n for n in names if not _agree(first[n], later[n], exact)]:
            difference = f"{changed[0]!r} is {later[changed[0]]} and not {first[changed[0]]}"
        else:
            continue
        raise ValueError(
            f"The columns of the file {path!r} differ from those of {first_path!r}: {difference}."
        )


def _agree(first: Any, later: Any, exact: bool) -> bool:
    """Return whether a later file's type for a column agrees with that of the first file."""
    kinds = _kind(first), _kind(later)
    if exact:
        return first == later or kinds == ("text", "text")
    return kinds[1] in (kinds[0], "null") or kinds == ("floats", "integers")


def _name_culprit(files: Sequence[Any], error: BaseException) -> None:
    """Raise an error that names a file, if one may have caused pyarrow's ``error``."""
    try:
        for file in files:
            with _reading(file):
                for batch in file.to_batches(batch_readahead=1):
                    batch.validate(full=True)
        _check_columns(files, None, exact=True)
    except ValueError as found:
        raise ValueError(f"{found} Reading the table failed with: {error!s:.300}") from error
