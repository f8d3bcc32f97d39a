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

# A numeric matrix may not fit in memory, so only this many rows are checked for unseen categories.
_CHECKED_ROWS = 4096


class CategoryEvidence(NamedTuple):
    """Reasons to keep a category although few of the rows have it.

    ``repeats`` is how often each row of a frequency table counts. If the rows are a sample,
    ``common`` has, by column, the values that are common in the whole table. ``named`` has those
    in the user's formulas. ``ordered`` has, by column, the ordered categories of rows that have
    lost their dtypes.
    """

    repeats: Indices | None = None
    common: Mapping[int, list[Any]] | None = None
    named: frozenset[str] = frozenset()
    ordered: Mapping[int, list[Any]] | None = None


_NO_EVIDENCE = CategoryEvidence()


def declared_categorical(source: Source, categorical_features: Any) -> set[int]:
    """Return the columns in ``categorical_features``, and those of categorical dtype."""
    n_columns = len(source.names)
    declared = {k for k in range(n_columns) if source.has_category_type(k)}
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
        if len(given) != n_columns:
            raise ValueError(
                f"categorical_features has {len(given)} flags for {n_columns} columns."
            )
        return declared | set(np.flatnonzero(given).tolist())
    for item in given:
        if isinstance(item, int | np.integer) and -n_columns <= item < n_columns:
            declared.add(int(item) % n_columns)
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
    declared = declared_categorical(source, categorical_features)
    ordered = evidence.ordered or {k: source.ordered_categories(k) for k in declared}

    def learn(k: int, cells: Cells) -> LearntColumn:
        name = source.names[k]
        if isinstance(cells, Distinct):
            if evidence.repeats is not None:
                cells = cells._replace(codes=cells.codes.repeat(evidence.repeats))
            if evidence.common and k in evidence.common:
                cells = cells.with_common(evidence.common[k])
            if levels := ordered.get(k):
                cells = cells.with_common(levels)
                return with_order(learn_column(name, cells, declared=True), levels)
        return learn_column(name, cells, k in declared, evidence.named)

    uncoded = set()
    if source.is_numeric_matrix:
        # The matrix is used as it is, so only its categorical columns are read.
        matrix = source.data
        kind = Kind.BOOLEAN if matrix.dtype == bool else Kind.NUMBER
        learnt = [LearntColumn(Column(name, kind=kind)) for name in source.names]
        for k in sorted(declared):
            distinct = source.distinct(k, rows)
            learnt[k] = learn(k, distinct)
            if category_codes(learnt[k].column, distinct.values).tolist() != distinct.values:
                uncoded.add(k)
    else:
        matrix = np.empty((source.n_rows, len(source.names)))
        learnt = []
        for k in range(len(source.names)):
            cells = source.cells(k, rows, exact=k in declared)
            learnt.append(learn(k, cells))
            matrix[slice(None) if rows is None else rows, k] = encode(learnt[k].column, cells)
    warn_of_dropped(learnt)
    columns = tuple(column for column, _ in learnt)
    return Table(matrix, columns, source.naming, rows=rows, uncoded=frozenset(uncoded))


class TableReader:
    """Makes tables for a fitted model, on which only the ``used`` columns may be read.

    It may read many batches of one table, and then warns once of what they held.
    """

    def __init__(self, columns: tuple[Column, ...], used: Sequence[int]) -> None:
        self._columns = columns
        self._used = used
        self._unseen = {k: UnseenCategories() for k in used if columns[k].categories is not None}

    def read(self, source: Source) -> Table:
        """Return the table of a source whose columns have been matched to the model's."""
        columns = self._columns
        used = self._used
        if source.is_numeric_matrix and not any(columns[k].kind.is_temporal for k in used):
            # The matrix is not copied, and the table codes its categories as they are read.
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
