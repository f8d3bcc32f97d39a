"""Making a `Table` of the user's data, to learn from or to predict on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model.features import Column, Kind, Naming
from .._utils.sampling import subsample_indices
from .._utils.typing import Floats, Indices
from .cells import Cells, Distinct
from .columns import LearntColumn, learn_column, warn_of_dropped, with_order
from .encoding import category_codes, encode
from .sources import Source, label_text
from .table import Table
from .unseen import UnseenCategories

_CHECKED_ROWS = 4096


class CategoryEvidence(NamedTuple):
    """What keeps a category that few of the rows have.

    Rows may have ``repeats``. If they are a sample, the whole table has ``common`` values in some
    columns. And the user's formulas have ``named`` some. Rows that have lost their types may come
    with the ``ordered`` categories of some columns.
    """

    repeats: Indices | None = None
    common: Mapping[int, list[Any]] | None = None
    named: frozenset[str] = frozenset()
    ordered: Mapping[int, list[Any]] | None = None


_NO_EVIDENCE = CategoryEvidence()


def declared_categorical(source: Source, categorical_features: Any) -> set[int]:
    """Return the columns in ``categorical_features``, and those of categorical dtype."""
    width = len(source.names)
    declared = {k for k in range(width) if source.has_category_type(k)}
    if categorical_features is None or (
        isinstance(categorical_features, str) and categorical_features == "from_dtype"
    ):
        return declared
    if isinstance(categorical_features, str) or not isinstance(categorical_features, Iterable):
        raise ValueError(
            "categorical_features must be None, 'from_dtype' or a list of column names, indices or "
            f"booleans; got {categorical_features!r}."
        )
    given = list(categorical_features)
    if given and all(isinstance(item, bool | np.bool_) for item in given):
        if len(given) != width:
            raise ValueError(f"categorical_features has {len(given)} flags for {width} columns.")
        return declared | set(np.flatnonzero(given).tolist())
    for item in given:
        if isinstance(item, int | np.integer) and -width <= item < width:
            declared.add(int(item) % width)
        elif source.naming is Naming.NAMES and label_text(item) in source.names:
            declared.add(source.names.index(label_text(item)))
        else:
            raise ValueError(f"categorical_features has {item!r}, which is not a column of X.")
    return declared


def read_training_table(
    source: Source,
    categorical_features: Any,
    rows: Indices | None = None,
    evidence: CategoryEvidence = _NO_EVIDENCE,
) -> Table:
    """Return the table for a fit, with its columns learnt from the given ``rows`` alone."""

    def learn(k: int, cells: Cells) -> LearntColumn:
        if isinstance(cells, Distinct) and evidence.repeats is not None:
            cells = cells._replace(codes=cells.codes.repeat(evidence.repeats))
        if isinstance(cells, Distinct) and evidence.common and k in evidence.common:
            cells = cells.with_common(evidence.common[k])
        if not isinstance(cells, Distinct) or not (levels := ordered.get(k)):
            return learn_column(names[k], cells, k in declared, evidence.named)
        return with_order(learn_column(names[k], cells.with_common(levels), True), levels)

    declared = declared_categorical(source, categorical_features)
    names = source.names
    ordered = evidence.ordered or {k: source.ordered_categories(k) for k in declared}
    learnt = {}
    uncoded = set()
    if source.is_numeric_matrix:
        for k in sorted(declared):
            cells: Any = source.cells(k, rows, exact=True)
            learnt[k] = learn(k, cells)
            if category_codes(learnt[k].column, cells.values).tolist() != cells.values:
                uncoded.add(k)
        matrix = source.data
        kind = Kind.BOOLEAN if source.data.dtype == bool else Kind.NUMBER
    else:
        matrix = np.empty((source.n_rows, len(names)))
        kind = Kind.NUMBER
        for k in range(len(names)):
            cells = source.cells(k, rows, exact=k in declared)
            learnt[k] = learn(k, cells)
            matrix[slice(None) if rows is None else rows, k] = encode(learnt[k].column, cells)
    warn_of_dropped(list(learnt.values()))
    columns = (
        learnt[k].column if k in learnt else Column(n, kind=kind) for k, n in enumerate(names)
    )
    return Table(matrix, tuple(columns), source.naming, rows, uncoded=frozenset(uncoded))


class TableReader:
    """Makes tables for a fitted model, on which only the ``used`` columns may be read.

    It may read many batches of one table, and then warns once of what they held.
    """

    def __init__(self, columns: tuple[Column, ...], used: Sequence[int]) -> None:
        self._columns = columns
        self._used = used
        self._unseen = {k: UnseenCategories() for k in used if columns[k].categories is not None}

    def read(self, source: Source) -> Table:
        columns = self._columns
        used = self._used
        if source.is_numeric_matrix and not any(columns[k].kind.is_temporal for k in used):
            # The matrix may not fit in memory, so it is coded as it is read, and checked on a
            # sample.
            for k in self._unseen:
                self._read_column(source, k, subsample_indices(source.n_rows, _CHECKED_ROWS))
            return Table(source.data, columns, source.naming, uncoded=frozenset(self._unseen))
        matrix = np.empty((source.n_rows, len(used)), order="F")
        places = np.zeros(len(columns), np.int64)
        for place, k in enumerate(used):
            matrix[:, place] = self._read_column(source, k)
            places[k] = place
        return Table(matrix, columns, source.naming, places=places)

    def warn(self) -> None:
        """Warn of the unseen categories in all that was read."""
        for k, unseen in self._unseen.items():
            unseen.warn(self._columns[k])

    def _read_column(self, source: Source, k: int, rows: Indices | None = None) -> Floats:
        cells: Any = source.cells(k, rows, exact=k in self._unseen)
        encoded = encode(self._columns[k], cells)
        if k in self._unseen:
            self._unseen[k].count(cells, encoded)
        return encoded


def read_table(source: Source, columns: tuple[Column, ...], used: Sequence[int]) -> Table:
    """Return a whole source as `TableReader` reads it."""
    reader = TableReader(columns, used)
    table = reader.read(source)
    reader.warn()
    return table
